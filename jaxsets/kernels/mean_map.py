"""The mean-map kernel on clouds."""

from typing import Self

from jaxsets.clouds.mean_maps import Weight, mean_embedding
from jaxsets.core.parameters import Parameter, positive, static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD
from jaxsets.core.sets.summaries import typical_distance
from jaxsets.ops.pair_sums import RadialSum
from jaxsets.ops.profiles import profile
from jaxsets.pairwise import Kernel, Pairwise


class MeanEmbedding(Pairwise):
    """What `MeanMap` and `MMD` share."""

    lengthscale: Parameter = positive()
    base: str = static("gaussian")
    weight: Weight | None = None
    domain = CLOUD

    def validate(self) -> None:
        profile(self.base)

    def choose(self, sets: PointSet) -> Self:
        return self.fill(lengthscale=lambda: typical_distance(sets) / 4)


class MeanMap(MeanEmbedding, Kernel):
    r"""`clouds.mean_map` as a kernel: the inner product of kernel mean embeddings.

    .. math:: k(X, Y) = \sum_{i, j} a_i b_j \, \phi(|x_i - y_j| / l)

    The masses a and b each sum to 1, and the Gaussian base is :math:`\phi(r) = e^{-r^2 / 2}`. See
    Smola et al. (2007).

    Args:
        lengthscale: l, one positive number or ``[d]`` of them. By default `initialize` takes a
            quarter of the median distance between points.
        base: The radial kernel, one of ``"gaussian"`` (the default), ``"matern12"``,
            ``"matern32"``, ``"matern52"`` and ``"inverse_multiquadric"``.
        weight: A function from ``[n, d]`` points to ``[n]`` positive numbers, which multiply the
            masses before they are normalised. By default there is none.

    >>> round(float(MeanMap(lengthscale=1)([[0.0, 0.0]], [[1.0, 0.0]])), 4)
    0.6065
    """

    def structure(self) -> RadialSum:
        return mean_embedding(self.lengthscale, self.base, self.weight)
