"""Wasserstein distances on the line, and their mean over slices."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxsets.clouds.mean_maps import probability
from jaxsets.clouds.quantiles import Quantiles, mean_square, norm, quantiles
from jaxsets.core.numerics import dot, known, nan_where, on_cpu, round_up_size, safe_sqrt
from jaxsets.core.parameters import check_positive
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.ops.calls import set_function
from jaxsets.ops.directions import (
    check_directions,
    check_slices,
    concrete_unit_vectors,
    unit_vectors,
)
from jaxsets.ops.solvers import Shortcut, unpadded

# A product of two counts must fit 32 bits.
MAX_SHARED_COUNT = 2**15


class Slices(NamedTuple):
    """A cloud's quantile functions along some directions, measured from its own anchor."""

    anchor: Float[Array, "d"]
    quantiles: Quantiles


class Cells(NamedTuple):
    """Intervals of levels, from ``numerator / denominator`` on, that no cloud of a batch splits."""

    numerators: Int[np.ndarray, "cells"]
    denominators: Int[np.ndarray, "cells"]
    widths: Float[np.ndarray, "cells"]
    origin: Float[np.ndarray, "d"]


def check_order(p: Any = 2, *, finite: bool = False) -> None:
    """Refuse a known order that gives no distance."""
    if isinstance(p, int) and p >= 1:
        return
    value = known(p)
    if np.ndim(p) or not (value is None or (value >= 1 and not (finite and value == np.inf))):
        raise ValueError(f"p must be a {'finite ' * finite}number of at least 1, not {p}.")


def check_slicing(directions: Any = 50, p: Any = 2, weights: Any = None) -> None:
    """Refuse known arguments of `sliced_wasserstein` that are out of range."""
    check_directions(directions)
    check_order(p)
    if weights is not None:
        check_positive("weights", weights)


def is_quadratic(p: Any) -> bool:
    """Whether the order is known to be 2."""
    return not isinstance(p, jax.Array) and p == 2


def central_point(x: PointSet) -> Float[Array, "d"]:
    """The point nearest to the mean, as a constant. No outlier drags it away from the others."""
    x = jax.lax.stop_gradient(x)
    offsets = x.points - x.points[jnp.argmax(x.mask)]
    distances = jnp.abs(offsets - dot(probability(x).weights, offsets)).sum(1)
    return x.points[jnp.argmin(jnp.where(x.mask, distances, jnp.inf))]


def slices(x: PointSet, units: Float[Array, "M d"]) -> Slices:
    """Project and sort."""
    # Projecting map coordinates would round them. On a line there is nothing to round.
    anchor = central_point(x) if x.dimension > 1 else jnp.zeros(1, x.dtype)
    offsets = jnp.where(x.mask[:, None], x.points - anchor, 0)
    return Slices(anchor, quantiles(dot(units, offsets.T), x.weights))


def compare_slices(a: Slices, b: Slices, units: Array, shares: Array, p: Any) -> Float[Array, ""]:
    """The sliced distance, or its square if `is_quadratic`."""
    shifts = dot(units, a.anchor - b.anchor)
    if is_quadratic(p):
        return mean_square(a.quantiles, b.quantiles, shifts, shares)
    return norm(a.quantiles, b.quantiles, shifts, shares, p)


def shared_cells(batches: Sequence[PointSet], limit: float) -> Cells | None:
    """At most ``limit`` cells for NumPy batches, if each cloud's points weigh the same."""
    for sets in batches:
        if (sets.mask & (sets.weights != sets.weights.max(1, keepdims=True))).any():
            return None
    counts = np.unique(np.concatenate([sets.count for sets in batches]))
    if not 0 < counts[0] <= counts[-1] <= min(limit, MAX_SHARED_COUNT):
        return None
    if (origin := _common_origin(batches)) is None:
        return None
    numerators = np.concatenate([np.arange(count) for count in counts])
    denominators = np.repeat(counts, counts)
    levels, first = np.unique(numerators / denominators, return_index=True)
    if len(levels) > limit:
        return None
    spare = (0, round_up_size(len(levels)) - len(levels))
    first, widths = np.pad(first, spare), np.pad(np.diff(levels, append=1), spare)
    return Cells(numerators[first], denominators[first], widths, origin)


def _common_origin(batches: Sequence[PointSet]) -> np.ndarray | None:
    """A point from which the clouds' means keep their digits, if there is one."""
    firsts, reaches = [], []
    for sets in batches:
        first = sets.points[np.arange(len(sets)), sets.mask.argmax(1)]
        offsets = np.where(sets.mask[..., None], sets.points, first[:, None]) - first[:, None]
        firsts.append(first)
        reaches.append(np.abs(offsets).reshape(len(sets), -1).max(1))
    points = np.concatenate(firsts)
    origin = np.median(points, 0)
    room = 32 if points.dtype == np.float32 else 2**17
    near = np.abs(points - origin).max() <= room * np.median(np.concatenate(reaches))
    return origin if near else None


def cell_features(x: PointSet, cells: Cells, units: Array, shares: Array) -> tuple[Array, Array]:
    """The shape and the position of a cloud, as vectors whose squared distances sum to SW_2^2."""
    anchor, (values, _) = slices(x, units)
    means = (values * (jnp.arange(x.capacity) < x.count)).sum(1) / x.count.astype(x.dtype)
    scales = safe_sqrt(shares)
    centred = (scales[:, None] * (values - means[:, None])).T
    rows = centred[cells.numerators * x.count // cells.denominators]
    shape = jnp.sqrt(cells.widths).astype(x.dtype)[:, None] * rows
    return shape.ravel(), scales * (dot(units, anchor - cells.origin.astype(x.dtype)) + means)


def direction_shares(weights: ArrayLike | None, units: Array) -> Float[Array, "M"]:
    """The weights of the directions, scaled to sum to 1."""
    if weights is None:
        return jnp.full(len(units), 1 / len(units), units.dtype)
    weights = jnp.asarray(weights)
    if weights.shape != (len(units),):
        raise ValueError(f"weights have shape {weights.shape}, for {len(units)} directions.")
    return nan_where(weights / weights.sum(), (weights <= 0).any())


def _distance(x: PointSet, y: PointSet, units: Array, weights: Any, p: Any) -> Float[Array, ""]:
    a, b = slices(x, units), slices(y, units)
    value = compare_slices(a, b, units, direction_shares(weights, units), p)
    value = zero_if_equal(value, fingerprint(x), fingerprint(y))
    return safe_sqrt(value) if is_quadratic(p) else nan_where(value, jnp.less(p, 1))


def _sliced_in_numpy(
    x: PointSet, y: PointSet, directions: Any = 50, p: Any = 2, weights: Any = None
) -> float | None:
    """`sliced_wasserstein` on a CPU, for concrete clouds whose points weigh the same."""
    (a, left), (b, right) = unpadded(x), unpadded(y)
    units = concrete_unit_vectors(directions, x.dimension)
    weighted = left is not None or right is not None or weights is not None
    if weighted or units is None or not on_cpu():
        return None
    n, m, p = len(a), len(b), float(p)
    check_slices(len(units), n + m)
    first, second = (a.T, b.T) if x.dimension == 1 else (units @ (z - a[0]).T for z in (a, b))
    first, second = np.sort(first), np.sort(second)
    if n == m:
        gaps, widths = first - second, np.full(n, float(m))
    else:
        # The cells' edges, in units of 1 / (n m).
        edges = np.concatenate([np.arange(0, n * m, m), np.arange(0, n * m + 1, n)])
        edges.sort()
        gaps = first.take(edges[:-1] // m, 1) - second.take(edges[:-1] // n, 1)
        widths = edges[1:] - edges[:-1]
    unit = 1.0 if p <= 2 else float(np.abs(gaps).max()) or 1.0
    powers = gaps * gaps if p == 2 else np.abs(gaps / unit) ** p
    mean = sum((powers @ widths).tolist()) / (n * m * len(gaps))
    return mean and unit * mean ** (1 / p)


def sorting_shortcut(**arguments: Any) -> Shortcut:
    """The `Shortcut` of `sliced_wasserstein` with these arguments."""
    return partial(_sliced_in_numpy, **arguments)


def _line_shortcut(p: Any = 2) -> Shortcut:
    return lambda x, y: _sliced_in_numpy(x, y, 1, p) if x.dimension == 1 else None


@set_function(CLOUD, static=("p",), check=check_order, shortcut=_line_shortcut)
def wasserstein_1d(x: PointSet, y: PointSet, p: float = 2) -> Float[Array, ""]:
    r"""The exact Wasserstein distance between ``[n, 1]`` clouds, for any sizes and weights.

    .. math:: W_p^p = \int_0^1 |F^{-1}(t) - G^{-1}(t)|^p \, dt

    >>> round(float(wasserstein_1d([[0.0], [1.0]], [[3.0]], p=1)), 4)
    2.5
    """
    if x.dimension != 1:
        raise ValueError(
            f"wasserstein_1d takes [n, 1] points, but these have {x.dimension} coordinates. "
            "Use sliced_wasserstein or wasserstein."
        )
    return _distance(x, y, jnp.ones((1, 1), x.dtype), None, p)


@set_function(CLOUD, static=("directions", "p"), check=check_slicing, shortcut=sorting_shortcut)
def sliced_wasserstein(
    x: PointSet,
    y: PointSet,
    directions: int | Float[ArrayLike, "M d"] = 50,
    p: float = 2,
    weights: Float[ArrayLike, "M"] | None = None,
) -> Float[Array, ""]:
    r"""The Wasserstein distance of the clouds' projections, averaged over directions.

    .. math:: SW_p^p = \frac1M \sum_k W_p^p(\theta_k \cdot X, \theta_k \cdot Y)

    ``directions`` is a number of evenly spread ones, or an array whose rows are scaled to length
    1. With ``weights``, one for each direction, the mean is a weighted one.

    >>> round(float(sliced_wasserstein([[0.0, 0.0]], [[1.0, 1.0]])), 4)
    1.0
    """
    return _distance(x, y, unit_vectors(directions, x.dimension, x.dtype), weights, p)
