"""Wasserstein distances on the line, and their mean over slices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxsets.clouds.mean_maps import probability
from jaxsets.clouds.quantiles import Quantiles, mean_square, norm, quantiles
from jaxsets.core.numerics import Values, dot, known, nan_where, on_cpu, safe_sqrt
from jaxsets.core.parameters import check_positive
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.ops.calls import set_function
from jaxsets.ops.directions import (
    check_directions,
    check_slices,
    concrete_unit_vectors,
    direction_count,
    unit_vectors,
)
from jaxsets.ops.solvers import Solver
from jaxsets.ops.structures import HostSolver


class Slices(NamedTuple):
    """A cloud's quantile functions along some directions, relative to one of its points."""

    anchor: Float[Array, "d"]
    quantiles: Quantiles


class Cells(NamedTuple):
    """Intervals of quantile levels on which the quantile functions are constant.

    Each starts at ``numerator / denominator``.
    """

    numerators: Int[np.ndarray, "cells"]
    denominators: Int[np.ndarray, "cells"]
    widths: Float[np.ndarray, "cells"]

    def ranks(self, count: ArrayLike) -> Int[Values, "cells"]:
        """Which of so many sorted points, of equal weight, is the quantile on each cell."""
        return self.numerators * count // self.denominators


def cells_of(counts: Sequence[int]) -> Cells:
    """The common refinement of the quantile steps of uniform clouds of these sizes."""
    numerators = np.concatenate([np.arange(count) for count in counts])
    denominators = np.repeat(counts, counts)
    levels, first = np.unique(numerators / denominators, return_index=True)
    return Cells(numerators[first], denominators[first], np.diff(levels, append=1.0))


def has_equal_weights(sets: PointSet) -> bool:
    """Whether, within each concrete cloud, all points weigh the same."""
    weights = np.asarray(sets.weights)
    return not ((weights != 0) & (weights != weights.max(-1, keepdims=True))).any()


def check_order(p: float = 2, *, finite: bool = False) -> None:
    """Refuse a known order that gives no distance."""
    if isinstance(p, int) and p >= 1:
        return
    value = known(p)
    if np.ndim(p) or not (value is None or (value >= 1 and not (finite and value == np.inf))):
        raise ValueError(f"p must be a {'finite ' * finite}number of at least 1, not {p}.")


def check_slicing(
    directions: int | ArrayLike = 50, p: float = 2, weights: ArrayLike | None = None
) -> None:
    """Refuse known arguments of `sliced_wasserstein` that are out of range."""
    check_directions(directions)
    check_order(p)
    if weights is not None:
        check_positive("weights", weights)


def is_quadratic(p: float | Array) -> bool:
    """Whether the order is known to be 2."""
    return not isinstance(p, jax.Array) and p == 2


def central_point(x: PointSet) -> Float[Array, "d"]:
    """The point nearest to the mean, without a gradient: an origin that is robust to outliers."""
    x = jax.lax.stop_gradient(x)
    offsets = x.points - x.points[jnp.argmax(x.mask)]
    distances = jnp.abs(offsets - dot(probability(x).weights, offsets)).sum(1)
    return x.points[jnp.argmin(jnp.where(x.mask, distances, jnp.inf))]


def slices(x: PointSet, units: Float[Array, "M d"]) -> Slices:
    """The quantile functions of the cloud's projections on the unit vectors."""
    # Projecting points far from the origin loses digits, so centre them, except in 1-D.
    anchor = central_point(x) if x.dimension > 1 else jnp.zeros(1, x.dtype)
    offsets = jnp.where(x.mask[:, None], x.points - anchor, 0)
    return Slices(anchor, quantiles(dot(units, offsets.T), x.weights))


@dataclass(frozen=True, eq=False, kw_only=True)
class Sliced(HostSolver):
    """The structure of `sliced_wasserstein`. For p = 2 it has a route of its own."""

    directions: int | ArrayLike
    p: float
    weights: ArrayLike | None

    def units_and_shares(self, points: Array) -> tuple[Float[Array, "M d"], Float[Array, "M"]]:
        """The directions for such points, and the share of each in the mean."""
        units = unit_vectors(self.directions, points.shape[-1], points.dtype)
        return units, direction_shares(self.weights, units)


def sliced(directions: int | ArrayLike, p: float, weights: ArrayLike | None) -> Sliced:
    """The structure that gives the sliced distance, or its square if `is_quadratic`."""

    def each(x: PointSet) -> Slices:
        return slices(x, structure.units_and_shares(x.points)[0])

    def pair(a: Slices, b: Slices) -> Float[Array, ""]:
        units, shares = structure.units_and_shares(a.anchor)
        shifts = dot(units, a.anchor - b.anchor)
        if is_quadratic(p):
            return mean_square(a.quantiles, b.quantiles, shifts, shares)
        return norm(a.quantiles, b.quantiles, shifts, shares, p)

    structure = Sliced(
        pair,
        each,
        solver=partial(QuantileSorter, directions, p, weights),
        calls_host=False,
        pair_cost=lambda n, m, d: direction_count(directions) * (n + m),
        thread_safe=True,
        directions=directions,
        p=p,
        weights=weights,
    )
    return structure


def direction_shares(weights: ArrayLike | None, units: Array) -> Float[Array, "M"]:
    """The weights of the directions, scaled to sum to 1."""
    if weights is None:
        return jnp.full(len(units), 1 / len(units), units.dtype)
    weights = jnp.asarray(weights)
    if weights.shape != (len(units),):
        raise ValueError(f"weights have shape {weights.shape}, for {len(units)} directions.")
    return nan_where(weights / weights.sum(), (weights <= 0).any())


def _distance(
    x: PointSet, y: PointSet, directions: int | ArrayLike, weights: ArrayLike | None, p: float
) -> Float[Array, ""]:
    value = sliced(directions, p, weights)(x, y)
    value = zero_if_equal(value, fingerprint(x), fingerprint(y))
    return safe_sqrt(value) if is_quadratic(p) else nan_where(value, jnp.less(p, 1))


class QuantileSorter(Solver):
    """The sliced distance of one pair of uniform clouds in NumPy, which sorts faster than XLA.

    It is used on a CPU only. ``directions=None`` means that the clouds are on a line.
    """

    def __init__(
        self,
        directions: int | ArrayLike | None = 50,
        p: float = 2,
        weights: ArrayLike | None = None,
    ) -> None:
        self.directions, self.p, self.weights = directions, float(p), weights

    def accepts(self, sets: Sequence[PointSet]) -> bool:
        if self.weights is not None or any(x.batch_shape for x in sets) or not on_cpu():
            return False
        return self._units(sets[0].dimension) is not None and all(map(has_equal_weights, sets))

    def prepare(self, points: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return points

    def value(self, a: np.ndarray, b: np.ndarray) -> float:
        units, p = self._units(a.shape[1]), self.p
        assert units is not None
        check_slices(len(units), len(a) + len(b))
        # Projecting points far from the origin loses digits, so centre them, except in 1-D.
        origin = a[0] if a.shape[1] > 1 else 0
        cells = cells_of([len(a), len(b)])
        first, second = (
            np.sort(units @ (x - origin).T).take(cells.ranks(len(x)), 1) for x in (a, b)
        )
        gaps = np.abs(first - second)
        unit = 1.0 if p <= 2 else float(gaps.max()) or 1.0
        mean = ((gaps / unit) ** p @ cells.widths).mean()
        return mean and unit * mean ** (1 / p)

    def _units(self, dimension: int) -> np.ndarray | None:
        if self.directions is None:
            return np.ones((1, 1)) if dimension == 1 else None
        return concrete_unit_vectors(self.directions, dimension)


@set_function(CLOUD, static=("p",), check=check_order, solver=partial(QuantileSorter, None))
def wasserstein_1d(x: PointSet, y: PointSet, p: float = 2) -> Float[Array, ""]:
    r"""The exact Wasserstein distance between clouds on a line, for any sizes and weights.

    .. math:: W_p(X, Y)^p = \int_0^1 |F^{-1}(t) - G^{-1}(t)|^p \, dt

    F and G are the clouds' distribution functions.

    Args:
        x, y: Clouds of shape ``[n, 1]`` and ``[m, 1]``, or batches of them.
        p: The order, from 1 to inf, by default 2.

    Returns:
        The distance, of shape ``[*batch]``.

    >>> round(float(wasserstein_1d([[0.0], [1.0]], [[3.0]], p=1)), 4)
    2.5
    """
    if x.dimension != 1:
        raise ValueError(
            f"wasserstein_1d takes [n, 1] points, but these have {x.dimension} coordinates. "
            "Use sliced_wasserstein or wasserstein."
        )
    return _distance(x, y, 1, None, p)


@set_function(CLOUD, static=("directions", "p"), check=check_slicing, solver=QuantileSorter)
def sliced_wasserstein(
    x: PointSet,
    y: PointSet,
    directions: int | Float[ArrayLike, "M d"] = 50,
    p: float = 2,
    weights: Float[ArrayLike, "M"] | None = None,
) -> Float[Array, ""]:
    r"""The Wasserstein distance of the clouds' projections, averaged over directions.

    .. math:: SW_p(X, Y)^p = \sum_{k=1}^M s_k \, W_p(\theta_k \cdot X, \theta_k \cdot Y)^p

    The shares s sum to 1, and nothing is random. See Rabin et al. (2011).

    Args:
        x, y: Clouds of shape ``[n, d]`` and ``[m, d]``, or batches of them.
        directions: A number of evenly spread directions, by default 50, which must be static under
            ``jit``; or an ``[M, d]`` array, whose rows are scaled to length 1.
        p: The order, from 1 to inf, by default 2.
        weights: ``[M]`` positive numbers in proportion to the shares. By default all are equal.

    Returns:
        The distance, of shape ``[*batch]``.

    >>> round(float(sliced_wasserstein([[0.0, 0.0]], [[1.0, 1.0]])), 4)
    1.0
    """
    return _distance(x, y, directions, weights, p)
