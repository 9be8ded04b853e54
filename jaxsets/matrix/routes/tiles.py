"""The direct route: `compare` on tiles of pairs, over one triangle where that is enough."""

import math
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsets.core.limits import within_memory
from jaxsets.core.numerics import is_traced, is_transformed, jit, namespace, on_cpu
from jaxsets.core.parameters import Module, static
from jaxsets.core.sets import PointSet
from jaxsets.matrix.routes.base import Batch, Route
from jaxsets.matrix.routes.workers import computed
from jaxsets.ops.batching import map_in_chunks, tile_elements
from jaxsets.ops.structures import Embedding
from jaxsets.pairwise import Pairwise
from jaxsets.pairwise.base import structure_of
from jaxsets.pairwise.composite import calls_host

# Up to this many tiles, a gradient keeps what a solver found rather than solve again.
HOST_TILES_KEPT = 16


class Stacks(Module):
    """Embedded sets as ``[stacks, side, ...]`` for each bucket, and where each set lies in them."""

    buckets: tuple[Embedding, ...]
    positions: Int[Array, "sets"]
    shapes: tuple[tuple[int, int], ...] = static()


class Tiled(Route):
    """Any kernel, in memory bounded by a tile."""

    progress: bool | None = static(None)
    by_pairs = True

    def embed(self, kernel: Pairwise, batch: Batch, unplanned: bool) -> Stacks:
        embedded, shapes, offsets, start = [], [], [], 0
        for group, needed in zip(
            batch.buckets.groups(batch.sets), batch.buckets.needed(), strict=True
        ):
            side = _tile_side(kernel, group)
            count = -(-needed // side)
            if is_traced(group):
                side = -(-needed // count)  # The program serves this number of sets alone.
            rows = np.minimum(np.arange(count * side), needed - 1).reshape(count, side)
            embedded.append(_embedded(kernel, jax.tree.map(itemgetter(rows), group)))
            shapes.append((count, side))
            offsets.append(start + np.minimum(np.arange(len(group)), needed - 1))
            start += count * side
        positions = batch.buckets.positions()
        positions = namespace(positions).concatenate(offsets)[positions]
        return Stacks(tuple(embedded), positions, tuple(shapes))

    def cross(self, kernel: Pairwise, a: Stacks, b: Stacks | None) -> Float[Array, "a b"]:
        other = a if b is None else b
        # A trace may also come in through a function's closure.
        block = _traced_block if is_transformed() else self._concrete_block
        blocks: dict[tuple[int, int], Any] = {}
        for i, j in np.ndindex(len(a.shapes), len(other.shapes)):
            if b is None and i > j:
                blocks[i, j] = blocks[j, i].T
                continue
            (down, height), (across, width) = a.shapes[i], other.shapes[j]
            sides, symmetric = [a.buckets[i], other.buckets[j]], b is None and i == j
            tiles = block(kernel, sides, (down, height, across, width), symmetric)
            blocks[i, j] = tiles.reshape(down * height, across * width)
        shape = len(a.positions), len(other.positions)
        if len(blocks) == 1 and np.greater_equal(blocks[0, 0].shape, shape).all():
            return blocks[0, 0][: shape[0], : shape[1]]
        joined = namespace((blocks, a.positions, other.positions)).block(
            [[blocks[i, j] for j in range(len(other.shapes))] for i in range(len(a.shapes))]
        )
        return joined.take(a.positions, 0).take(other.positions, 1)

    def diagonal(self, kernel: Pairwise, a: Stacks) -> Float[Array, "a"]:
        parts = [
            _each_stack(_diagonal_stack, kernel, stacks, count).ravel()
            for stacks, (count, _) in zip(a.buckets, a.shapes, strict=True)
        ]
        return namespace((parts, a.positions)).concatenate(parts)[a.positions]

    def _concrete_block(
        self, kernel: Pairwise, sides: list[Embedding], shape: tuple[int, ...], symmetric: bool
    ) -> Any:
        """A Python loop compiles one tile whatever the number of sets, and stops on Ctrl-C."""
        steps, values = np.argwhere(_wanted(shape, symmetric)), None

        def fetch(step: np.ndarray) -> np.ndarray:
            return np.asarray(_at(_tile, kernel, sides, step))

        tiles = computed(fetch, steps, self.progress, threaded=structure_of(kernel).thread_safe)
        for (i, j), tile in zip(steps, tiles, strict=True):
            values = np.empty(shape, tile.dtype) if values is None else values
            values[i, :, j] = tile
            if symmetric and i != j:
                values[j, :, i] = tile.T
        return values


def _wanted(shape: tuple[int, ...], symmetric: bool) -> np.ndarray:
    every = np.ones(shape[::2], bool)
    return np.triu(every) if symmetric else every


def _traced_block(
    kernel: Pairwise, sides: list[Embedding], shape: tuple[int, ...], symmetric: bool
) -> Array:
    wanted = _wanted(shape, symmetric)
    tiles = _traced_loop(_tile, kernel, sides, np.argwhere(wanted))
    order = np.cumsum(wanted).reshape(wanted.shape) - 1
    if symmetric:
        order = np.where(wanted, order, order.T + len(tiles))
        tiles = jnp.concatenate([tiles, tiles.swapaxes(1, 2)])
    return tiles[order].swapaxes(1, 2)


def _embedded(kernel: Pairwise, stacks: PointSet) -> Embedding:
    count, side = stacks.batch_shape
    size = count * side * structure_of(kernel).set_cost(stacks.capacity)
    if is_traced(stacks) and count > 1 and size <= tile_elements():
        return jax.vmap(partial(_embed_stack, kernel))(stacks)
    return _each_stack(_embed_stack, kernel, stacks, count)


def _each_stack(fn: Callable, kernel: Pairwise, stacks: Any, count: int) -> Any:
    steps = np.arange(count)[:, None]
    if is_transformed():
        return _traced_loop(fn, kernel, [stacks], steps)
    results = [_at(fn, kernel, [stacks], step) for step in steps]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *results)


def _at(fn: Callable, kernel: Pairwise, sides: list[Embedding], step: np.ndarray) -> Any:
    """``fn(kernel, sides[0][i], sides[1][j], ...)`` for the step (i, j, ...)."""
    picked = zip(sides, step, strict=True)
    return fn(kernel, *(jax.tree.map(itemgetter(i), stacks) for stacks, i in picked))


def _traced_loop(fn: Callable, kernel: Pairwise, sides: list[Embedding], steps: np.ndarray) -> Any:
    if len(steps) == 1:
        return jax.tree.map(lambda leaf: leaf[None], _at(fn, kernel, sides, steps[0]))
    sides = jax.tree.map(jnp.asarray, sides)
    if calls_host(kernel) and len(steps) <= HOST_TILES_KEPT:
        return jax.lax.map(partial(_at, fn, kernel, sides), steps)
    step = partial(_at, partial(_unfused, fn), kernel, sides)
    return jax.lax.map(jax.checkpoint(step, prevent_cse=False), steps)


def _unfused(fn: Callable[..., Embedding], *arguments: Embedding) -> Embedding:
    """``fn(*arguments)``, compiled apart from what made them. It halves Fisher's time under jit.

    On a CPU, XLA does not vectorise a loop into which it has fused a slice at a traced index. It
    fuses across an `optimization_barrier`, but not into a branch.
    """
    if not on_cpu():
        return fn(*arguments)

    def never(*arguments: Embedding) -> Embedding:
        return jax.tree.map(jnp.zeros_like, jax.eval_shape(fn, *arguments))

    # The checkpoint keeps a gradient's residuals from being copied out of the branch.
    always = jax.lax.optimization_barrier(jnp.array(True))
    return jax.lax.cond(always, jax.checkpoint(fn, prevent_cse=False), never, *arguments)


def _tile_side(kernel: Pairwise, group: PointSet) -> int:
    """A power of two, so that few shapes are compiled."""
    cost = structure_of(kernel).pair_cost(group.capacity, group.capacity, group.dimension)
    side = math.sqrt(tile_elements() / max(cost, 4))
    # Several stacks let the triangle save work, but a tile must be worth its call. A solver finds
    # the triangle within a tile by itself.
    least = side if calls_host(kernel) else max(16, side / 2)
    few = max(len(group) / 8, min(2 * len(group) - 1, least))
    return 1 << max(int(min(side, few)).bit_length() - 1, 0)


@within_memory("{0!r}")
@jit
def _embed_stack(kernel: Pairwise, sets: PointSet) -> Embedding:
    return map_in_chunks(lambda x: structure_of(kernel).embed(x.cleared()), sets, footprint=0)


@within_memory("{0!r}")
@jit
def _tile(kernel: Pairwise, rows: Embedding, columns: Embedding) -> Array:
    return jax.vmap(jax.vmap(structure_of(kernel).compare, (None, 0)), (0, None))(rows, columns)


@jit
def _diagonal_stack(kernel: Pairwise, rows: Embedding) -> Array:
    return jax.vmap(structure_of(kernel).compare)(rows, rows)
