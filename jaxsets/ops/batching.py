"""``vmap`` over batches of sets, in bounded memory."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsets.core.numerics import broadcasting, on_cpu
from jaxsets.core.sets import PointSet
from jaxsets.ops.derivatives import sparse_jvp


def over_batches[R](fn: Callable[..., R], given: list[PointSet]) -> R:
    """Apply a function of single sets over their batch axes, which broadcast."""
    batch = jnp.broadcast_shapes(*(x.batch_shape for x in given))
    if not batch:
        return fn(*given)
    shapes = [(1,) * (len(batch) - len(x.batch_shape)) + x.batch_shape for x in given]
    # A set is never copied along an axis, for then the work on it alone would be repeated.
    axes = len(batch) if all(shape == batch or math.prod(shape) == 1 for shape in shapes) else 1
    outer, inner = batch[:axes], batch[axes:]
    mapped = [i for i, shape in enumerate(shapes) if shape[:axes] == outer]

    def shaped(i: int, *leading: int) -> PointSet:
        x, rows = given[i], (*leading, *shapes[i][axes:], given[i].capacity)
        return PointSet.unchecked(x.points.reshape(*rows, x.dimension), x.weights.reshape(rows))

    def one(row: dict[int, PointSet]) -> R:
        return over_batches(fn, [row[i] if i in row else shaped(i) for i in range(len(given))])

    footprint = (16 if len(given) == 1 else 128) * max(x.capacity for x in given) * math.prod(inner)
    result = map_in_chunks(one, {i: shaped(i, math.prod(outer)) for i in mapped}, footprint)
    return jax.tree.map(lambda leaf: leaf.reshape(*outer, *leaf.shape[1:]), result)


def tile_elements() -> int:
    """How many numbers one step may hold: a cache's worth on a CPU, far more on a device."""
    return 2**22 if on_cpu() else 2**27


def map_in_chunks[R](fn: Callable[[Any], R], rows: Any, footprint: int) -> R:
    """``vmap``, with memory bounded in the gradient too. One row holds ``footprint`` numbers."""
    count = len(jax.tree.leaves(rows)[0])
    if count == 1:
        # An axis of length 1 makes XLA's reductions on a CPU several times slower.
        return jax.tree.map(lambda a: a[None], fn(jax.tree.map(lambda a: a[0], rows)))
    steps = -(-count * footprint // tile_elements())
    if steps <= 1:
        return jax.vmap(fn)(rows)
    size = -(-count // steps)
    # Equal chunks compile once; the last repeats the final row.
    index = np.minimum(np.arange(-(-count // size) * size), count - 1).reshape(-1, size)
    result = jax.lax.map(jax.checkpoint(jax.vmap(fn)), jax.tree.map(lambda a: a[index], rows))
    return jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:])[:count], result)


def in_tiles(fn: Callable[..., Array], footprint: int) -> Callable[..., Array]:
    """``fn``, which holds ``footprint`` numbers, so that any ``vmap`` of it goes by chunks.

    Derivatives are those of ``fn`` as it is, since JAX cannot transpose a custom batching rule.
    """
    tiled = jax.custom_jvp(_chunked_under_vmap(fn, footprint))
    tiled.defjvp(partial(sparse_jvp, fn), symbolic_zeros=True)
    return tiled


def _chunked_under_vmap(fn: Callable[..., Array], footprint: int) -> Callable[..., Array]:
    chunked = jax.custom_batching.custom_vmap(fn)

    @chunked.def_vmap
    @broadcasting
    def rule(size: int, batched: Any, *arguments: Any) -> tuple[Array, bool]:
        def whole(*arguments: Any) -> Array:
            structure: Any
            leaves, structure = jax.tree.flatten(arguments)
            mapped = {i: leaves[i] for i, flag in enumerate(jax.tree.leaves(batched)) if flag}

            def one(row: dict[int, Array]) -> Array:
                return fn(*structure.unflatten(row.get(i, leaf) for i, leaf in enumerate(leaves)))

            return map_in_chunks(one, mapped, footprint)

        return _chunked_under_vmap(whole, size * footprint)(*arguments), True

    return chunked
