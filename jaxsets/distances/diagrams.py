"""Distances on diagrams."""

import math
from typing import Any

from jaxtyping import Array, Float

from jaxsets.core.numerics import is_traced
from jaxsets.core.parameters import Parameter, count_or_array, positive, static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import ESSENTIAL_DIAGRAM, WHOLE_DIAGRAM
from jaxsets.kernels.diagrams import FisherEmbedding
from jaxsets.pairwise import Distance
from jaxsets.persistence.arguments import check_arguments, check_finite_order
from jaxsets.persistence.entropic import entropic_distance
from jaxsets.persistence.landscapes import Barcode, barcode, barcode_distance, pair_cost
from jaxsets.persistence.sliced import Slices, Sorter, sliced_distance, slices
from jaxsets.persistence.solvers import Matcher
from jaxsets.persistence.transport import matching_cost


class DiagramDistance(Distance):
    """`compare` gives these distances themselves, for a power of a long bar could overflow."""

    domain = WHOLE_DIAGRAM
    power = 1
    threaded = True
    alternative = "Laplace(DiagramSlicedWasserstein()) or RBF(Induced(ScaleSpace()))"


class DiagramWasserstein(DiagramDistance):
    """`persistence.wasserstein` as a distance.

    >>> float(DiagramWasserstein(p=1)([[1, 2], [0, 8]], [[1, 8]]))
    1.5
    """

    p: float = static(1)
    ground: float = static(math.inf)
    domain = ESSENTIAL_DIAGRAM

    def validate(self) -> None:
        check_arguments(p=self.p, ground=self.ground)

    def solver(self) -> Matcher:
        return Matcher(self.p, self.ground)

    def compare(self, a: PointSet, b: PointSet) -> Float[Array, ""]:
        return matching_cost(a, b, self.p, self.ground)


class Bottleneck(DiagramDistance):
    """`persistence.bottleneck` as a distance.

    >>> float(Bottleneck()([[1, 2], [0, 8]], [[1, 8]]))
    1.0
    """

    ground: float = static(math.inf)
    domain = ESSENTIAL_DIAGRAM

    def validate(self) -> None:
        check_arguments(ground=self.ground)

    def solver(self) -> Matcher:
        return Matcher(math.inf, self.ground)

    def compare(self, a: PointSet, b: PointSet) -> Float[Array, ""]:
        return matching_cost(a, b, math.inf, self.ground)


class EntropicDiagramWasserstein(DiagramDistance):
    """`persistence.entropic_wasserstein`, the approximation for devices, as a distance.

    >>> round(float(EntropicDiagramWasserstein()([[1, 2], [0, 8]], [[1, 8]])), 2)
    1.5
    """

    p: float = static(1)
    ground: float = static(math.inf)
    epsilon: Parameter = positive(0.02)
    steps: int = static(200)

    def validate(self) -> None:
        check_finite_order(p=self.p, ground=self.ground, steps=self.steps)

    def cost(self, n: int, m: int, d: int) -> int:
        return 4 * (n + m) ** 2

    def compare(self, a: PointSet, b: PointSet) -> Float[Array, ""]:
        return entropic_distance(a, b, self.p, self.ground, self.epsilon, self.steps)


class DiagramSlicedWasserstein(DiagramDistance):
    """`persistence.sliced_wasserstein` as a distance. `Laplace` of it is a kernel, `RBF` is not.

    >>> round(float(DiagramSlicedWasserstein(directions=4)([[0, 2]], [])), 4)
    0.8536
    """

    directions: Any = count_or_array(50, fitted=False)
    negative_type = True
    on_host = False

    def validate(self) -> None:
        check_arguments(directions=self.directions)

    def cost(self, n: int, m: int, d: int) -> int:
        count = len(self.directions) if hasattr(self.directions, "__len__") else self.directions
        return 4 * (n + m) * count

    def solver(self) -> Sorter | None:
        return None if is_traced(self.directions) else Sorter(self.directions)

    def embed(self, x: PointSet) -> Slices:
        return slices(x, self.directions)

    def compare(self, a: Slices, b: Slices) -> Float[Array, ""]:
        return sliced_distance(a, b)


class LandscapeDistance(DiagramDistance):
    """`persistence.landscape_distance` as a distance: Hilbertian at p = 2, of negative type below.

    >>> round(float(LandscapeDistance(p=1)([[-3, 3]], [])), 4)
    9.0
    """

    p: float = static(2)
    alternative = "RBF(LandscapeDistance(p=2))"

    def validate(self) -> None:
        check_arguments(p=self.p)

    @property
    def hilbertian(self) -> bool:
        return self.p == 2

    @property
    def negative_type(self) -> bool:
        return self.p <= 2

    def cost(self, n: int, m: int, d: int) -> int:
        return pair_cost(n, m)

    def embed(self, x: PointSet) -> Barcode:
        return barcode(x)

    def compare(self, a: Barcode, b: Barcode) -> Float[Array, ""]:
        return barcode_distance(a, b, self.p)


class FisherDistance(FisherEmbedding, DiagramDistance):
    """`persistence.fisher` as a distance, with the bandwidth of `kernels.Fisher`.

    >>> round(float(FisherDistance(bandwidth=1)([[0, 2]], [])), 4)
    0.4804
    """
