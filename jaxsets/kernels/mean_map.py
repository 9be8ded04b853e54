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
    """`clouds.mean_map` as a kernel. The default lengthscale is a quarter of the median distance.

    >>> round(float(MeanMap(lengthscale=1)([[0.0, 0.0]], [[1.0, 0.0]])), 4)
    0.6065
    """

    def structure(self) -> RadialSum:
        return mean_embedding(self.lengthscale, self.base, self.weight)
