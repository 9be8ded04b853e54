"""Round the shapes of concrete sets, so that new data rarely compiles and padding stays small."""

import functools
import math
from collections.abc import Callable, Sequence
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


def capacities(given: list[PointSet]) -> Sequence[int]:
    """The standard size of each concrete set or batch."""
    return _capacities(*[x.points.shape for x in given])


@functools.lru_cache(maxsize=4096)
def _capacities(*shapes: tuple[int, ...]) -> Sequence[int]:
    sizes = [round_up_size(shape[-2]) for shape in shapes]
    if (size := max(sizes)) > SHARED_CAPACITY or max(map(len, shapes)) > 2:
        return sizes
    return [size if size > SMALL_CAPACITY else 1 << (size - 1).bit_length()] * len(sizes)


def are_twins(x: PointSet, y: PointSet) -> bool:
    """Whether these are two single, small sets of one size, as `capacities` makes them."""
    return not x.batch_shape and x.points.shape == y.points.shape and x.capacity <= SHARED_CAPACITY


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


def by_size[R](fn: Callable[[Any], R], arrays: Any) -> R | None:
    """``fn`` of a list of arrays in groups of like size; None unless padding would swamp them."""
    if not isinstance(arrays, list | tuple) or len(arrays) < 2:
        return None
    if set(map(type, arrays)) != {np.ndarray} or {array.ndim for array in arrays} != {2}:
        return None
    lengths = list(map(len, arrays))
    if max(lengths) * len(lengths) < 4 * sum(lengths) + NEGLIGIBLE_COST / FOOTPRINT:
        return None
    sizes = np.array(lengths)
    large = sizes > np.sqrt(sizes.max() * sizes.mean())
    groups = np.flatnonzero(~large), np.flatnonzero(large)
    if len({array.shape[1] for array in arrays}) > 1 or len({a.dtype for a in arrays}) > 1:
        return None
    try:
        parts = [fn([arrays[i] for i in rows]) for rows in groups]
    except ValueError:
        return None  # The whole batch then raises it again, with the culprit's true index.
    joined = namespace(parts).concatenate(parts)[np.argsort(np.concatenate(groups))]
    return jax.device_put(joined)
