"""The maximum mean discrepancy."""

from jaxsets.kernels.mean_map import MeanEmbedding, MeanMap
from jaxsets.pairwise import Composite, Distance
from jaxsets.pairwise.composite import induced_by


class MMD(MeanEmbedding, Distance):
    r"""`clouds.mmd` as a distance (Gretton et al., 2012). It is Hilbertian.

    .. math:: \mathrm{MMD}(X, Y)^2 = k(X, X) + k(Y, Y) - 2 k(X, Y)

    k is the `kernels.MeanMap` with the same fields.

    Args:
        lengthscale: One positive number or ``[d]`` of them. By default `initialize` takes a quarter
            of the median distance between points.
        base: The radial kernel, one of ``"gaussian"`` (the default), ``"matern12"``,
            ``"matern32"``, ``"matern52"`` and ``"inverse_multiquadric"``.
        weight: A function from ``[n, d]`` points to ``[n]`` positive numbers, which multiply the
            masses before they are normalised. By default there is none.

    >>> round(float(MMD(lengthscale=1)([[0.0, 0.0]], [[1.0, 0.0]])), 4)
    0.8871
    """

    hilbertian = True

    def structure(self) -> Composite:
        return induced_by(MeanMap.unchecked(self, "lengthscale", "base", "weight"))
