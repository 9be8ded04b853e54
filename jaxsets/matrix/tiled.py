"""The direct route: `compare` on tiles of pairs, over one triangle where that is enough."""

import math
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsets.limits import within_memory
from jaxsets.matrix.routes import Batch, Route
from jaxsets.numerics import floating_type, is_traced, is_transformed, namespace
from jaxsets.pairwise import Pairwise
from jaxsets.parameters import Module, static
from jaxsets.primitives.batching import map_in_chunks, tile_elements
from jaxsets.primitives.branches import unfused
from jaxsets.progress import progress_bar
from jaxsets.sets import PointSet
from jaxsets.threads import threaded_map

R = TypeVar("R")

# A host solver pays for every pair of a tile on the diagonal, so those must be a small share.
HOST_TILES_PER_SIDE = 12
HOST_TILES_KEPT = 16


class Stacks(Module):
    """Embedded sets as ``[stacks, side, ...]`` for each bucket, and where each set lies in them."""

    buckets: tuple[Any, ...]
    positions: Int[Array, "sets"]
    shapes: tuple[tuple[int, int], ...] = static()


class Tiled(Route):
    """Any node, in memory bounded by a tile."""

    progress: bool | None = static(None)
    tiled = True

    def embed(self, node: Pairwise, batch: Batch, foreign: bool) -> Stacks:
        embedded, shapes, offsets, start = [], [], [], 0
        for group, needed in zip(
            batch.buckets.groups(batch.sets), batch.buckets.needed(), strict=True
        ):
            side = _tile_side(node, group)
            count = -(-needed // side)
            if is_traced(group):
                side = -(-needed // count)  # The program serves this number of sets alone.
            rows = np.minimum(np.arange(count * side), needed - 1).reshape(count, side)
            stacks = jax.tree.map(lambda leaf, rows=rows: leaf[rows], group)
            embedded.append(self._embedded(node, stacks))
            shapes.append((count, side))
            offsets.append(start + np.minimum(np.arange(len(group)), needed - 1))
            start += count * side
        positions = batch.buckets.positions()
        positions = namespace(positions).concatenate(offsets)[positions]
        return Stacks(tuple(embedded), positions, tuple(shapes))

    def cross(self, node: Pairwise, a: Stacks, b: Stacks | None) -> Float[Array, "a b"]:
        other = a if b is None else b
        blocks: dict[tuple[int, int], Array] = {}
        for i, j in np.ndindex(len(a.shapes), len(other.shapes)):
            if b is None and i > j:
                blocks[i, j] = blocks[j, i].T
                continue
            sides = [a.buckets[i], other.buckets[j]]
            blocks[i, j] = self._block(
                node, sides, a.shapes[i], other.shapes[j], b is None and i == j
            )
        xp = namespace((blocks, a.positions, other.positions))
        joined = xp.block(
            [[blocks[i, j] for j in range(len(other.shapes))] for i in range(len(a.shapes))]
        )
        shape = len(a.positions), len(other.positions)
        if len(blocks) == 1 and np.greater_equal(joined.shape, shape).all():
            return joined[: shape[0], : shape[1]]
        return joined.take(a.positions, 0).take(other.positions, 1)

    def diagonal(self, node: Pairwise, a: Stacks) -> Float[Array, "a"]:
        parts = [
            self._each(_diagonal_stack, node, [stacks], np.arange(count)[:, None]).ravel()
            for stacks, (count, _) in zip(a.buckets, a.shapes, strict=True)
        ]
        return namespace((parts, a.positions)).concatenate(parts)[a.positions]

    def _embedded(self, node: Pairwise, stacks: PointSet) -> Any:
        count, side = stacks.batch_shape
        size = count * side * node.embedding_cost(stacks.capacity)
        if is_traced(stacks) and count > 1 and size <= tile_elements():
            return jax.vmap(partial(_embed_stack, node))(stacks)
        return self._each(_embed_stack, node, [stacks], np.arange(count)[:, None])

    def _block(
        self, node: Pairwise, sides: list[Any], down: Any, across: Any, symmetric: bool
    ) -> Array:
        wanted = np.ones((down[0], across[0]), bool)
        wanted = np.triu(wanted) if symmetric else wanted
        tiles = self._each(_tile, node, sides, np.argwhere(wanted))
        order = np.cumsum(wanted).reshape(wanted.shape) - 1
        if symmetric:
            order = np.where(wanted, order, order.T + len(tiles))
            tiles = namespace(tiles).concatenate([tiles, tiles.swapaxes(1, 2)])
        return tiles[order].swapaxes(1, 2).reshape(math.prod(down), math.prod(across))

    def _each(self, fn: Callable, node: Pairwise, stacks: list[Any], steps: np.ndarray) -> Any:
        """``fn(node, stacks[0][i], stacks[1][j], ...)`` for each row (i, j, ...) of ``steps``."""

        def step(indices: Any, stacks: list[Any] = stacks, fn: Callable = fn) -> Any:
            picked = zip(stacks, indices, strict=True)
            return fn(node, *(jax.tree.map(lambda a, i=i: a[i], stack) for stack, i in picked))

        # A trace may also come in through a function's closure.
        if is_transformed():
            if len(steps) == 1:
                return jax.tree.map(lambda leaf: leaf[None], step(steps[0]))
            stacks = jax.tree.map(jnp.asarray, stacks)
            # Solving again for the gradient would save the memory of only a few tiles.
            if node.on_host and len(steps) <= HOST_TILES_KEPT:
                return jax.lax.map(partial(step, stacks=stacks), steps)
            traced = partial(step, stacks=stacks, fn=partial(unfused, fn))
            return jax.lax.map(jax.checkpoint(traced, prevent_cse=False), steps)
        if fn is not _tile or len(steps) == 1:
            return jax.tree.map(lambda *leaves: np.stack(leaves), *map(step, steps))

        # A Python loop compiles one tile whatever the number of sets, and stops on Ctrl-C.
        tiles = computed(lambda at: np.asarray(step(at)), steps, self.progress, node.threaded)
        return np.stack(list(tiles))


def computed(
    fn: Callable[[Any], R], tiles: Any, progress: bool | None, threaded: bool
) -> Iterator[R]:
    """``map`` with a progress bar. The first tile goes alone, so that only one thread compiles."""
    wide = floating_type() == np.float64

    def in_same_mode(tile: Any) -> R:
        with jax.enable_x64(wide):  # A thread does not inherit the caller's mode.
            return fn(tile)

    yield fn(tiles[0])
    rest = threaded_map(in_same_mode, tiles[1:], (os.cpu_count() or 1) if threaded else 1)
    yield from progress_bar("tiles", progress, iterable=rest, total=len(tiles) - 1)


def _tile_side(node: Pairwise, group: PointSet) -> int:
    """A power of two, so that few shapes are compiled."""
    cost = node.cost(group.capacity, group.capacity, group.dimension)
    side = math.sqrt(tile_elements() / max(cost, 4))
    # Several stacks let the triangle save work, but a tile must be worth its call.
    stacks, least = (
        (HOST_TILES_PER_SIDE, min(max(0.7 * side, 4), 32))
        if node.on_host
        else (8, max(16, side / 2))
    )
    few = max(len(group) / stacks, min(2 * len(group) - 1, least))
    return 1 << max(int(min(side, few)).bit_length() - 1, 0)


@within_memory("{0!r}")
@jax.jit
def _embed_stack(node: Pairwise, sets: PointSet) -> Any:
    return map_in_chunks(node.embed, sets, footprint=0)


@within_memory("{0!r}")
@jax.jit
def _tile(node: Pairwise, rows: Any, columns: Any) -> Array:
    return jax.vmap(jax.vmap(node.compare, (None, 0)), (0, None))(rows, columns)


@jax.jit
def _diagonal_stack(node: Pairwise, rows: Any) -> Array:
    return jax.vmap(node.compare)(rows, rows)
