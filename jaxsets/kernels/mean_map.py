"""The mean-map kernel on clouds."""

from typing import Any, Self

from jaxtyping import Array, Float

from jaxsets.clouds.mean_maps import mean_bumps, mean_product, probability
from jaxsets.pairwise import Kernel, Pairwise
from jaxsets.parameters import Parameter, positive, static
from jaxsets.primitives.grid import Bumps
from jaxsets.primitives.profiles import profile
from jaxsets.sets import PointSet
from jaxsets.sets.domains import CLOUD
from jaxsets.sets.summaries import typical_distance


class MeanEmbedding(Pairwise):
    """What `MeanMap` and `MMD` share."""

    lengthscale: Parameter = positive()
    base: str = static("gaussian")
    weight: Any = None
    domain = CLOUD
    threaded = True

    def validate(self) -> None:
        profile(self.base)

    def choose(self, sets: PointSet) -> Self:
        return self.fill(lengthscale=lambda: typical_distance(sets) / 4)

    def bumps(self, x: PointSet) -> Bumps | None:
        if self.base != "gaussian":
            return None
        return mean_bumps(probability(x, self.weight), self.lengthscale)


class MeanMap(MeanEmbedding, Kernel):
    """`clouds.mean_map` as a kernel. The default lengthscale is a quarter of the median distance.

    >>> round(float(MeanMap(lengthscale=1)([[0.0, 0.0]], [[1.0, 0.0]])), 4)
    0.6065
    """

    def embed(self, x: PointSet) -> PointSet:
        return probability(x, self.weight)

    def compare(self, a: PointSet, b: PointSet) -> Float[Array, ""]:
        return mean_product(a, b, self.lengthscale, self.base)
