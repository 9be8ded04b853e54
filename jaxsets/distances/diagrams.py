"""Distances on diagrams. With a third column of dimensions, bars meet only within theirs."""

import math
from functools import partial
from typing import Self

from jaxsets.core.parameters import Parameter, count_or_array, positive, static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import ESSENTIAL_DIAGRAM, GRADED_DIAGRAM, WHOLE_GRADED_DIAGRAM
from jaxsets.core.sets.summaries import typical_lifetime
from jaxsets.ops.directions import direction_count
from jaxsets.ops.grading import graded
from jaxsets.pairwise import Direct, Distance, HostSolver
from jaxsets.persistence.arguments import check_arguments, check_finite_order
from jaxsets.persistence.entropic import entropic_distance
from jaxsets.persistence.information import fisher_information
from jaxsets.persistence.landscapes import barcode, barcode_distance, pair_cost
from jaxsets.persistence.sliced import sliced_distance, slices
from jaxsets.persistence.sliced_solver import Sorter
from jaxsets.persistence.solvers import matcher
from jaxsets.persistence.transport import matching_cost


class DiagramDistance(Distance):
    """The base of distances on diagrams. `compare` is not squared, as a square could overflow."""

    domain = WHOLE_GRADED_DIAGRAM
    compare_is_squared = False
    alternative = "Laplace(DiagramSlicedWasserstein()) or RBF(Induced(ScaleSpace()))"


class DiagramWasserstein(DiagramDistance):
    r"""`persistence.wasserstein` as a distance. It gives no positive definite kernel.

    .. math:: W_p(F, G) = \min_\gamma \Big( \sum_u |u - \gamma(u)|^p \Big)^{1/p}

    Args:
        p: The order, from 1 (the default) to inf.
        ground: The order of the norm in the plane, from 1 to inf (the default).

    >>> float(DiagramWasserstein(p=1)([[1, 2], [0, 8]], [[1, 8]]))
    1.5
    """

    p: float = static(1)
    ground: float = static(math.inf)
    domain = ESSENTIAL_DIAGRAM

    def validate(self) -> None:
        check_arguments(p=self.p, ground=self.ground)

    def structure(self) -> HostSolver:
        return _matched(self.p, self.ground)


class Bottleneck(DiagramDistance):
    r"""`persistence.bottleneck` as a distance. It gives no positive definite kernel.

    .. math:: W_\infty(F, G) = \min_\gamma \max_u |u - \gamma(u)|

    Args:
        ground: The order of the norm in the plane, from 1 to inf (the default).

    >>> float(Bottleneck()([[1, 2], [0, 8]], [[1, 8]]))
    1.0
    """

    ground: float = static(math.inf)
    domain = ESSENTIAL_DIAGRAM

    def validate(self) -> None:
        check_arguments(ground=self.ground)

    def structure(self) -> HostSolver:
        return _matched(math.inf, self.ground)


class EntropicDiagramWasserstein(DiagramDistance):
    r"""`persistence.entropic_wasserstein` as a distance. It gives no positive definite kernel.

    .. math:: \Big( C(F, G) - \tfrac12 C(F, F) - \tfrac12 C(G, G) \Big)^{1/p}

    C is the entropy-regularised cost of a matching. This approximates `DiagramWasserstein` without
    leaving the device.

    Args:
        p: The order, a finite number from 1 up, by default 1.
        ground: The order of the norm in the plane, from 1 to inf (the default).
        epsilon: The relative strength of the regularisation, by default 0.02.
        steps: The number of Sinkhorn iterations, by default 200.

    >>> round(float(EntropicDiagramWasserstein()([[1, 2], [0, 8]], [[1, 8]])), 2)
    1.5
    """

    p: float = static(1)
    ground: float = static(math.inf)
    epsilon: Parameter = positive(0.02)
    steps: int = static(200)

    def validate(self) -> None:
        check_finite_order(p=self.p, ground=self.ground, steps=self.steps)

    def structure(self) -> Direct:
        plain = Direct(
            lambda f, g: entropic_distance(f, g, self.p, self.ground, self.epsilon, self.steps),
            pair_cost=lambda n, m, d: 4 * (n + m) ** 2,
            thread_safe=True,
        )
        return graded(plain, self.p)


class DiagramSlicedWasserstein(DiagramDistance):
    r"""`persistence.sliced_wasserstein` as a distance. `Laplace` of it is a kernel, `RBF` is not.

    .. math:: \frac1M \sum_\theta \big| \mathrm{sort}\,\theta^T (F \cup \Delta G)
              - \mathrm{sort}\,\theta^T (G \cup \Delta F) \big|_1

    :math:`\Delta` projects bars on the diagonal. See Carrière, Cuturi and Oudot (2017).

    Args:
        directions: A number of evenly spaced angles, by default 50, or an ``[M, 2]`` array, whose
            rows are scaled to length 1. They are never fitted.

    >>> round(float(DiagramSlicedWasserstein(directions=4)([[0, 2]], [])), 4)
    0.8536
    """

    directions: Parameter = count_or_array(50, fitted=False)
    negative_type = True

    def validate(self) -> None:
        check_arguments(directions=self.directions)

    def structure(self) -> HostSolver:
        plain = HostSolver(
            sliced_distance,
            partial(slices, directions=self.directions),
            solver=partial(Sorter, self.directions),
            calls_host=False,
            pair_cost=lambda n, m, d: 4 * (n + m) * direction_count(self.directions),
            thread_safe=True,
        )
        return graded(plain, 1)


class LandscapeDistance(DiagramDistance):
    r"""`persistence.landscape_distance` as a distance (Bubenik, 2015).

    .. math:: d(F, G) = \Big( \sum_k \int |\lambda_k(t) - \mu_k(t)|^p\, dt \Big)^{1/p}

    Args:
        p: The order, from 1 to inf, by default 2. The distance is Hilbertian at 2, and of negative
            type up to it.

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

    def structure(self) -> Direct:
        distance = partial(barcode_distance, p=self.p)
        return graded(Direct(distance, barcode, pair_cost=pair_cost, thread_safe=True), self.p)


class FisherDistance(DiagramDistance):
    r"""`persistence.fisher` as a distance. It gives no positive definite kernel.

    .. math:: d(F, G) = \arccos \sum_x \sqrt{r(x) s(x)}

    r and s are the smoothed diagrams, scaled to sum to 1. See Le and Yamada (2018).

    Args:
        bandwidth: The standard deviation of the smoothing, one positive number. By default
            `initialize` takes half a typical lifetime.

    >>> round(float(FisherDistance(bandwidth=1)([[0, 2]], [])), 4)
    0.4804
    """

    bandwidth: Parameter = positive()
    domain = GRADED_DIAGRAM

    def choose(self, sets: PointSet) -> Self:
        return self.fill(bandwidth=lambda: typical_lifetime(sets) / 2)

    def structure(self) -> Direct:
        return graded(fisher_information(self.bandwidth), 1)


def _matched(p: float, ground: float) -> HostSolver:
    cost = partial(matching_cost, p=p, ground=ground)
    return HostSolver(cost, solver=partial(matcher, p, ground), thread_safe=True)
