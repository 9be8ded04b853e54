"""Round the shapes of concrete sets, so that new data rarely compiles and padding stays small."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxsets.core.numerics import is_traced, namespace, round_up_size
from jaxsets.core.sets import PointSet

# Two sets of up to this many points are padded to one size, so that far fewer shapes compile.
SHARED_CAPACITY = 512
# Up to here, that size is a power of two.
SMALL_CAPACITY = 64
# About how many numbers a summary works through for each point.
FOOTPRINT = 64
# Work on this many numbers costs about as much as the call.
NEGLIGIBLE_COST = 2**20
COARSE_COUNTS = 16, 64, 256


def with_standard_capacity(x: PointSet) -> PointSet:
    """Pad a concrete set to a standard size, so that a loop over ragged sets rarely compiles."""
    return x.resized(max(x.capacity, 1) if is_traced(x) else round_up_size(x.capacity))


def with_standard_shapes(given: list[PointSet]) -> list[PointSet]:
    """Concrete sets or batches that meet in one call, padded so that few shapes compile."""
    sizes = [round_up_size(x.capacity) for x in given]
    if not (shapes := {x.batch_shape for x in given} - {()}):
        if (size := max(sizes)) <= SHARED_CAPACITY:
            sizes = [size if size > SMALL_CAPACITY else 1 << (size - 1).bit_length()] * len(sizes)
    elif len(shapes) == 1 and len(shape := shapes.pop()) == 1 and shape[0]:
        count = rounded_count(shape[0], FOOTPRINT * max(sizes) ** len(given))
        given = [with_fillers(x, count) if x.batch_shape else x for x in given]
    return list(map(PointSet.resized, given, sizes))


def with_fillers(sets: PointSet, count: int) -> PointSet:
    """A concrete batch in NumPy, made ``count`` sets long by copies of its smallest."""
    points, weights = np.asarray(sets.points), np.asarray(sets.weights)
    if count == len(sets):
        return PointSet.unchecked(points, weights)
    rows = np.arange(count)
    rows[len(sets) :] = np.count_nonzero(weights, axis=1).argmin()
    return PointSet.unchecked(points.take(rows, 0), weights.take(rows, 0))


def rounded_count(count: int, cost: float) -> int:
    """A batch's length, rounded up: coarsely where all that its sets ``cost`` stays negligible."""
    coarse = next((size for size in COARSE_COUNTS if size >= count), math.inf)
    if coarse * cost <= NEGLIGIBLE_COST:
        return int(coarse)
    return (
        round_up_size(count)
        if count > 4 or round_up_size(count) * cost <= NEGLIGIBLE_COST
        else count
    )


def size_groups(sets: Any, factor: int, waste: float) -> list[tuple[np.ndarray, Any]]:
    """The rows and the sets of a batch's small and of its large ones, not yet checked.

    There are none unless the batch is concrete, and padding would make it ``factor`` times as
    large, and ``waste`` points more.
    """
    padded = isinstance(sets, PointSet)
    if padded and len(sets.batch_shape) == 1 and sets.weights.size > waste and not is_traced(sets):
        sizes = np.array([row.tobytes().rfind(1) + 1 for row in np.asarray(sets.weights) != 0])
    elif isinstance(sets, list | tuple) and set(map(type, sets)) == {np.ndarray}:
        sizes = np.array([len(array) if array.ndim == 2 else 0 for array in sets])
    else:
        return []
    if sizes.max() * len(sizes) < factor * sizes.sum() + waste:
        return []
    if not padded and len({(array.shape[1:], array.dtype) for array in sets}) > 1:
        return []

    def taken(rows: np.ndarray) -> Any:
        if not padded:
            return [sets[i] for i in rows]
        size = max(sizes[rows].max(), 1)
        return jax.tree.map(lambda leaf: np.asarray(leaf)[rows, :size], sets)

    large = sizes > np.sqrt(sizes.max() * sizes.mean())
    return [(rows, taken(rows)) for rows in (np.flatnonzero(~large), np.flatnonzero(large))]


def by_size[R](fn: Callable[[Any], R], sets: Any) -> R:
    """``fn(sets)``; where padding would swamp a list of arrays, in groups of like size."""
    groups = [] if isinstance(sets, PointSet) else size_groups(sets, 4, NEGLIGIBLE_COST / FOOTPRINT)
    if not groups:
        return fn(sets)
    try:
        parts = [by_size(fn, group) for _, group in groups]
    except ValueError:
        return fn(sets)  # The whole batch raises it again, with the culprit's true index.
    order = np.argsort(np.concatenate([rows for rows, _ in groups]))
    return jax.device_put(namespace(parts).concatenate(parts)[order])
