"""The compiled entry points of sites, on batches of any shape."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsets.core.numerics import jit
from jaxsets.core.sets import PointSet
from jaxsets.ops.batching import map_in_chunks
from jaxsets.sites import repair
from jaxsets.sites.frame import Frame, Scalar


def each_layout[Out](
    fn: Callable[..., Out], frame: Frame | None, layouts: PointSet, *more: object
) -> Out:
    """Apply a function of one layout over the batch, with bounded memory."""
    batch, n = layouts.batch_shape, layouts.capacity
    if not batch:
        return fn(layouts, *more)
    count = math.prod(batch)
    rows = jax.tree.map(lambda a: a.reshape(count, *a.shape[len(batch) :]), (layouts, *more))
    limits = 0 if frame is None else len(frame.fixed) + _breadth(frame)
    result = map_in_chunks(lambda row: fn(*row), rows, 16 * n * (n + limits))
    return jax.tree.map(lambda a: a.reshape(*batch, *a.shape[1:]), result)


@jit
def satisfied(frame: Frame, layouts: PointSet, tolerance: Scalar) -> Array:
    """`repair.satisfied` for each layout."""
    layouts = layouts.resized(max(layouts.capacity, 1))
    return each_layout(lambda layout: repair.satisfied(frame, layout, tolerance), frame, layouts)


@jit
def project(frame: Frame, layouts: PointSet) -> tuple[PointSet, Array]:
    """`repair.project` for each layout."""
    occupied = layouts.resized(max(layouts.capacity, 1))
    repaired, found = each_layout(functools.partial(repair.project, frame), frame, occupied)
    return repaired.resized(layouts.capacity), found


@functools.partial(jit, static_argnums=2)
def uniform(frame: Frame, key: Array, shape: tuple[int, ...]) -> Array:
    """Independent uniform points, in the user's coordinates."""
    count, d, dtype = math.prod(shape), len(frame.origin), frame.origin.dtype
    # One draw serves both kinds of number, for each draw is slow to compile.
    numbers = jax.random.uniform(key, (count, 2 * d + 1), dtype, minval=1e-7)
    normal = jax.scipy.special.ndtri(numbers[:, d + 1 :])
    local = jnp.asarray(frame.inner.scatter(numbers[:, : d + 1], normal))
    return frame.to_world(local).reshape(*shape, d)


def _breadth(frame: Frame) -> int:
    """About how many walls the region has."""
    return max(leaf.size for leaf in jax.tree.leaves(frame.inner))
