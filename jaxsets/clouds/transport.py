"""Exact optimal transport between weighted clouds, by POT's network simplex."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Float

from jaxsets.clouds.mean_maps import probability
from jaxsets.clouds.sliced import check_order, is_quadratic
from jaxsets.core.extras import require
from jaxsets.core.numerics import nan_where, safe_divide, safe_power, safe_sqrt
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.ops.calls import set_function
from jaxsets.ops.host_calls import solved_flows, solved_value
from jaxsets.ops.solvers import LEAST_SIZE, THREADED_PAIRS, Flows, Solver

# The solver resolves about 1e-15 of the largest cost. Beside an outlier, or with a large p, the
# costs that matter can be smaller, so those beyond this multiple of them are clipped.
COST_RANGE = 1e4
MAX_ROUNDS = 64
MAX_PIVOTS = 2**31 - 1
OPTIMAL = 1
# Beyond this many points, POT's solver is the faster one for a permutation too.
MOST_PERMUTED = 600
# Pairs of clouds with up to this many edges are solved together, about so many edges at a time.
MOST_JOINED, EDGES_PER_CALL = 2**10, 2**13
# A flow below this share of both its source's and its target's mass is rounding error.
SLIVER = 1e-12


class CloudSolver(Solver):
    """What the solvers for clouds share."""

    # They hold a few float64 matrices of this many entries: 10,000 x 10,000 points fit.
    limit = 2**27
    bytes_per_pair = 48
    advice = "Use sliced_wasserstein or mmd."


class Cloud(NamedTuple):
    """A cloud whose largest mass is 1."""

    points: Float[np.ndarray, "n d"]
    masses: Float[np.ndarray, "n"]
    total: float


class Transport(CloudSolver):
    """The cheapest plan when moving a unit of mass costs the p-th power of the distance."""

    threaded_from = LEAST_SIZE, THREADED_PAIRS

    def __init__(self, p: float = 2) -> None:
        self.p, self.emd = p, require("ot", "transport").emd

    @property
    def in_range(self) -> bool:
        return bool(1 <= self.p < math.inf)

    def prepare(self, points: np.ndarray, weights: np.ndarray | None) -> Cloud:
        if weights is None:
            return Cloud(points, np.ones(len(points)), len(points))
        masses = weights / weights.max()
        return Cloud(points, masses, float(masses.sum()))

    def value(self, a: Cloud, b: Cloud) -> float:
        if len(a.points) < len(b.points):
            a, b = b, a  # The solver is a little quicker this way round.
        squares = scipy.spatial.distance.cdist(a.points, b.points, "sqeuclidean")
        largest = float(squares.max()) or 1.0
        mean = self._mean_cost(a, b, _costs(squares, largest, float(self.p)))
        return self._distance(a, b, mean, largest)

    def values(self, a: Cloud, others: list[Cloud]) -> list[float]:
        counts = np.array([len(b.points) for b in others])
        starts, points = counts.cumsum() - counts, np.concatenate([b.points for b in others])
        squares = scipy.spatial.distance.cdist(points, a.points, "sqeuclidean")
        largest = np.maximum.reduceat(squares.ravel(), starts * len(a.points))
        largest[largest == 0] = 1
        costs = _costs(squares, largest.repeat(counts)[:, None], float(self.p))
        uniform = a.total == len(a.points) and all(b.total == len(b.points) for b in others)
        if uniform and counts[-1] * len(a.points) <= MOST_JOINED and np.isfinite(largest).all():
            parts = np.array_split(np.arange(len(others)), -(-costs.size // EDGES_PER_CALL))
            blocks = np.split(costs, [starts[part[0]] for part in parts[1:]])
            means = np.concatenate(list(map(self._mean_costs, blocks, (counts[k] for k in parts))))
        else:
            means = map(self._mean_cost, others, itertools.repeat(a), np.split(costs, starts[1:]))
        return list(map(self._distance, others, itertools.repeat(a), means, largest.tolist()))

    def _mean_cost(self, a: Cloud, b: Cloud, costs: np.ndarray) -> float:
        """That of the cheapest plan, or 0 if none was found."""
        n, m = costs.shape
        if a.total == b.total == n == m <= MOST_PERMUTED and np.isfinite(costs.max()):
            # Between equal masses the plan is a permutation, which SciPy finds sooner.
            return costs[scipy.optimize.linear_sum_assignment(costs)].mean()
        left, right, total = _balanced(a, b)
        log = self._simplex(left, right, costs)[1]
        return log["cost"] / total if log["result_code"] == OPTIMAL else 0

    def _mean_costs(self, costs: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """`_mean_cost` from several uniform clouds, with these counts of rows, to one.

        They are solved as one problem without edges between the pairs. A call for each small pair
        would spend as long in Python as in the solver, and there threads cannot share the work.
        """
        (n, m), owners = costs.shape, np.arange(len(counts)).repeat(counts)
        edges = np.arange(n).repeat(m), (m * owners[:, None] + np.arange(m)).ravel()
        graph = scipy.sparse.coo_array((costs.ravel(), edges))
        # Whole masses balance each pair exactly.
        plan, log = self._simplex(np.full(n, float(m)), counts.repeat(m).astype(float), graph)
        paid = np.bincount(owners[plan.row], plan.data * costs[plan.row, plan.col % m], len(counts))
        return (log["result_code"] == OPTIMAL) * paid / (counts * m)

    def _distance(self, a: Cloud, b: Cloud, mean: float, largest: float) -> float:
        """From the mean cost, as a share of that of the ``largest`` squared distance."""
        p = float(self.p)
        if mean * COST_RANGE >= 1:
            return math.sqrt(largest) * mean ** (1 / p)
        if (moves := self.flows(a, b)) is None:
            return math.nan
        paid = ((a.points[moves.rows] - b.points[moves.columns]) ** 2).sum(1)
        longest = paid.max()
        return longest and math.sqrt(longest) * (moves.flows @ _costs(paid, longest, p)) ** (1 / p)

    def flows(self, a: Cloud, b: Cloud) -> Flows | None:
        """The potentials are in units of the largest cost that is paid."""
        p, squares = float(self.p), scipy.spatial.distance.cdist(a.points, b.points, "sqeuclidean")
        cap = largest = float(squares.max(initial=0)) or 1.0
        if not (squares.size and largest < math.inf):
            return None
        (left, right, total), reach = _balanced(a, b), COST_RANGE ** (2 / p)
        for _ in range(MAX_ROUNDS):
            costs = _costs(squares if cap == largest else np.minimum(squares, cap), cap, p)
            flows, log = self._simplex(left, right, costs)
            if log["result_code"] != OPTIMAL:
                break
            u, v = log["u"], log["v"]
            i, j = (flows > np.minimum(SLIVER * left[:, None], SLIVER * right)).nonzero()
            longest = float(squares[i, j].max())
            if longest > cap:
                # The plan uses an edge whose cost was clipped.
                cap = min(cap * reach, largest)
            elif 0 < longest * reach**2 < cap:
                cap = longest * reach
            else:
                unit = longest and (cap / longest) ** (p / 2)
                return Flows(i, j, flows[i, j] / total, ((u - u[0]) * unit, (v - v[0]) * unit))
        return None

    def _simplex(
        self, left: np.ndarray, right: np.ndarray, costs: np.ndarray | scipy.sparse.coo_array
    ) -> tuple[Any, dict]:
        options = {"log": True, "center_dual": False, "check_marginals": False}
        return self.emd(left, right, costs, MAX_PIVOTS, **options)


def _costs(squares: np.ndarray, unit: float | np.ndarray, p: float) -> np.ndarray:
    return squares / unit if p == 2 else (squares / unit) ** (p / 2)


def _balanced(a: Cloud, b: Cloud) -> tuple[np.ndarray, np.ndarray, float]:
    """Both clouds' masses, scaled to the same total in a way that is exact for uniform clouds."""
    total, exponent = math.frexp(a.total * b.total)
    return (
        a.masses * math.ldexp(b.total, -exponent),
        b.masses * math.ldexp(a.total, -exponent),
        total,
    )


def transport_cost(x: PointSet, y: PointSet, p: float) -> Float[Array, ""]:
    """The Wasserstein distance, or its square if `is_quadratic`."""
    quadratic = is_quadratic(p)
    from_moves = functools.partial(_cost_of_moves, quadratic)
    return solved_value(Transport, from_moves, x, y, p, power=2 if quadratic else 1)


def _cost_of_moves(quadratic: bool, x: PointSet, y: PointSet, p: Array) -> Float[Array, ""]:
    rows, columns, flows, potentials = solved_flows(Transport, x, y, p)
    squares = (jnp.where(flows[:, None] > 0, x.points[rows] - y.points[columns], 0) ** 2).sum(1)
    longest = jax.lax.stop_gradient(squares.max())
    # The potentials only supply the derivatives in the masses.
    masses = jnp.concatenate([probability(x).weights, probability(y).weights])
    total = (jnp.concatenate(potentials) * (masses - jax.lax.stop_gradient(masses))).sum()
    if quadratic:
        value = longest * total + (flows * squares).sum()
    else:
        total += (flows * safe_power(safe_divide(squares, longest), p / 2)).sum()
        value = jnp.sqrt(longest) * safe_power(total, 1 / p)
    return nan_where(value, ~flows.any())


@set_function(
    CLOUD,
    static=("p",),
    check=functools.partial(check_order, finite=True),
    solver=Transport,
)
def wasserstein(x: PointSet, y: PointSet, p: float = 2) -> Float[Array, ""]:
    r"""The exact Wasserstein distance. It calls POT on the host: install ``jaxsets[transport]``.

    .. math:: W_p(X, Y)^p = \min_\pi \sum_{i, j} \pi_{ij} |x_i - y_j|^p

    The transport plans have the clouds' masses as their row and column sums. Derivatives in the
    points hold the optimal plan fixed, and those in the weights come from the dual potentials.

    Args:
        x, y: Clouds of shape ``[n, d]`` and ``[m, d]``, or batches of them.
        p: The order, a finite number from 1 up, by default 2.

    Returns:
        The distance, of shape ``[*batch]``.

    >>> round(float(wasserstein([[0.0, 0.0], [6.0, 0.0]], [[3.0, 4.0]])), 4)
    5.0
    """
    value = zero_if_equal(transport_cost(x, y, p), fingerprint(x), fingerprint(y))
    return safe_sqrt(value) if is_quadratic(p) else value
