"""The scale-space kernel on persistence diagrams."""

from typing import Any, Self

from jaxtyping import Array, Float

from jaxsets.core.parameters import Parameter, positive
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import DIAGRAM
from jaxsets.core.sets.summaries import typical_lifetime
from jaxsets.ops.grid import Bumps
from jaxsets.pairwise import Kernel
from jaxsets.persistence.diffusion import HeatTerm, heat_bumps, heat_product, weighted


class ScaleSpace(Kernel):
    """`persistence.scale_space` as a kernel. By default heat spreads over half a typical bar.

    >>> round(float(ScaleSpace(sigma=0.5)([[0.0, 1.0]], [[0.0, 1.0]])), 4)
    0.0313
    """

    sigma: Parameter = positive()
    weight: Any = None
    domain = DIAGRAM
    threaded = True

    def choose(self, sets: PointSet) -> Self:
        return self.fill(sigma=lambda: (typical_lifetime(sets) / 2) ** 2 / 8)

    def embed(self, x: PointSet) -> PointSet:
        return weighted(x, self.weight)

    def compare(self, a: PointSet, b: PointSet) -> Float[Array, ""]:
        return heat_product(a, b, self.sigma)

    def bumps(self, x: PointSet) -> Bumps:
        return heat_bumps(self.embed(x), self.sigma)

    def term(self, dimension: int) -> HeatTerm:
        return HeatTerm(self.sigma)
