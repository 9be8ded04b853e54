"""The mean-map kernel on clouds."""

from typing import Any, Self

import numpy as np
from jaxtyping import Array, Float

from jaxsets.clouds.mean_maps import check_lengthscale, mean_bumps, mean_product, probability
from jaxsets.core.parameters import Parameter, positive, static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD
from jaxsets.core.sets.summaries import typical_distance
from jaxsets.ops.grid import Bumps
from jaxsets.ops.profiles import profile
from jaxsets.ops.radial import Radial
from jaxsets.pairwise import Kernel, Pairwise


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
        return mean_bumps(self.atoms(x), self.lengthscale)

    def term(self, dimension: int) -> Radial:
        check_lengthscale(self.lengthscale, dimension)
        return Radial(np.asarray(self.lengthscale, float).squeeze() ** -2, self.base)

    def atoms(self, x: PointSet) -> PointSet:
        return probability(x, self.weight)


class MeanMap(MeanEmbedding, Kernel):
    """`clouds.mean_map` as a kernel. The default lengthscale is a quarter of the median distance.

    >>> round(float(MeanMap(lengthscale=1)([[0.0, 0.0]], [[1.0, 0.0]])), 4)
    0.6065
    """

    def embed(self, x: PointSet) -> PointSet:
        return self.atoms(x)

    def compare(self, a: PointSet, b: PointSet) -> Float[Array, ""]:
        return mean_product(a, b, self.lengthscale, self.base)
