"""Round the shapes of concrete sets, so that new data rarely compiles and padding stays small."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxsets.numerics import cropped, is_traced, ladder, namespace
from jaxsets.sets import PointSet

R = TypeVar("R")

# Two sets of up to this many points are padded to one size, so that far fewer shapes compile.
SHARED_CAPACITY = 512
# Up to here, that size is a power of two.
SMALL_CAPACITY = 64
# About how many numbers a summary works through for each point.
FOOTPRINT = 64
# Work on this many numbers costs about as much as the call.
NEGLIGIBLE_COST = 2**20
COARSE_COUNTS = 16, 64, 256


def on_ladder(x: PointSet) -> PointSet:
    """Pad a concrete set to a standard size, so that a loop over ragged sets rarely compiles."""
    return x.resized(max(x.capacity, 1) if is_traced(x) else ladder(x.capacity))


def padded_call(fn: Callable[[list[PointSet]], R], given: list[PointSet]) -> R:
    """``fn(given)``, where concrete sets have one of few shapes, so that a loop rarely compiles."""
    if is_traced(given):
        return fn([on_ladder(x) for x in given])
    sizes = [ladder(x.capacity) for x in given]
    shapes = {x.batch_shape for x in given} - {()}
    if not shapes and max(sizes) <= SHARED_CAPACITY:
        size = max(sizes)
        sizes = [size if size > SMALL_CAPACITY else 1 << (size - 1).bit_length()] * len(sizes)
    given = list(map(PointSet.resized, given, sizes))
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
        return fn(given)
    if (count := rounded_count(shape[0], FOOTPRINT * max(sizes) ** len(given))) == shape[0]:
        return fn(given)
    rows = np.arange(count) % shape[0]
    given = [jax.tree.map(lambda a: np.asarray(a)[rows], x) if x.batch_shape else x for x in given]
    return jax.tree.map(lambda leaf: cropped(leaf, (*shape, *leaf.shape[1:])), fn(given))


def rounded_count(count: int, cost: float) -> int:
    """A batch's length, rounded up: coarsely where all that its sets ``cost`` stays negligible."""
    coarse = next((size for size in COARSE_COUNTS if size >= count), math.inf)
    if coarse * cost <= NEGLIGIBLE_COST:
        return int(coarse)
    return ladder(count) if count > 4 or cost <= NEGLIGIBLE_COST else count


def by_size(fn: Callable[..., R], named: dict[str, Any], others: dict[str, Any]) -> R | None:
    """``fn`` of a list of arrays in groups of like size; None unless padding would swamp them."""
    [(name, arrays)] = named.items()
    if not isinstance(arrays, list | tuple) or len(arrays) < 2:
        return None
    if any(type(array) is not np.ndarray or array.ndim != 2 for array in arrays):
        return None
    sizes = np.array(list(map(len, arrays)))
    if sizes.max() * len(sizes) < 4 * sizes.sum() + NEGLIGIBLE_COST / FOOTPRINT:
        return None
    large = sizes > np.sqrt(sizes.max() * sizes.mean())
    groups = np.flatnonzero(~large), np.flatnonzero(large)
    if len({array.shape[1] for array in arrays}) > 1 or len({a.dtype for a in arrays}) > 1:
        return None
    try:
        parts = [fn(**{name: [arrays[i] for i in rows]}, **others) for rows in groups]
    except ValueError:
        return None  # The whole batch then raises it again, with the culprit's true index.
    joined = namespace(parts).concatenate(parts)[np.argsort(np.concatenate(groups))]
    return jnp.asarray(joined)  # type: ignore[return-value]
