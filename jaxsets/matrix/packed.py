"""The route for concrete sums over pairs of points, on a CPU.

One program of one shape sums the terms between the groups of two strips, and the host adds up the
groups of each set.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.matrix.concrete import Concrete
from jaxsets.matrix.routes import Route
from jaxsets.matrix.strips import (
    BLOCKS_PER_STRIP,
    GROUPS_PER_BLOCK,
    GROUPS_PER_STRIP,
    POINTS_PER_GROUP,
    Strip,
    strips_of,
)
from jaxsets.matrix.tiled import computed
from jaxsets.numerics import dot
from jaxsets.pairwise import Distance, Pairwise
from jaxsets.primitives.expansions import Expansion, expansion_for
from jaxsets.primitives.radial import FEW_DIMENSIONS, Radial
from jaxsets.sets import PointSet
from jaxsets.threads import jit_in_this_thread


class Packed(Concrete):
    """A node that has a `term`. In many dimensions an ``expansion`` gives its squared distances."""

    term: Any = None
    expansion: Expansion | None = None

    def ready(self, node: Pairwise, sets: PointSet) -> PointSet:
        return _atoms(node, sets)

    def matrix(self, node: Pairwise, batches: list[PointSet]) -> np.ndarray:
        values = np.zeros((len(batches[0]), len(batches[-1])))
        sides = [strips_of(sets, self.expansion) for sets in batches]
        for a, b, sums in self._sums(sides, own_only=False):
            values[a.sets, b.sets] += sums
        if len(batches) == 1:
            values = values + values.T
        if not isinstance(node, Distance):
            return values
        own = [values.diagonal()] if len(sides) == 1 else list(map(self._own_sums, sides))
        return (own[0][:, None] + own[-1]) - 2 * values

    def own_values(self, node: Pairwise, sets: PointSet) -> np.ndarray:
        return self._own_sums(strips_of(sets, self.expansion))

    def _own_sums(self, strips: list[Strip]) -> np.ndarray:
        values = np.zeros(strips[-1].sets.stop)
        for a, b, sums in self._sums([strips], own_only=True):
            values[b.sets.start : a.sets.stop] += 2 * sums.diagonal(a.sets.start - b.sets.start)
        return values

    def _sums(self, sides: list[list[Strip]], *, own_only: bool) -> Iterator[tuple]:
        """Pairs of strips with what they add to each pair of their sets; of one side, half."""
        dtype = sides[0][0].weights.dtype
        term = jax.tree.map(lambda leaf: np.asarray(leaf, dtype), self.term)
        triangle = (np.sign(np.arange(BLOCKS_PER_STRIP) - np.c_[:BLOCKS_PER_STRIP]) + 1) / 2

        def add_up(pair: tuple[Strip, Strip]) -> tuple[Strip, Strip, np.ndarray]:
            a, b = pair
            wanted = a.ends[1, :, None] >= b.ends[0] * own_only
            shares = (wanted * (triangle if a is b else 1)).astype(dtype)
            sums = _group_sums(term, (a.left, a.weights), (b.right, b.weights), shares)
            by_rows = np.add.reduceat(np.asarray(sums), a.starts)
            return a, b, np.add.reduceat(by_rows, b.starts, 1)

        pairs = [
            (a, b)
            for i, a in enumerate(sides[0])
            for b in sides[-1][i if len(sides) == 1 else 0 :]
            if not own_only or b.sets.start < a.sets.stop
        ]
        return computed(add_up, pairs, self.progress, threaded=True)


def packed(node: Pairwise, batches: Sequence[PointSet], progress: bool | None) -> Route | None:
    """The route for these concrete batches, if the node has a `term` and its digits are safe."""
    term: Any = node.term(batches[0].dimension)
    if term is None:
        return None
    if isinstance(node, Distance):
        term = term.replace(lowered=all(_are_tight(sets, term) for sets in batches))
    if batches[0].dimension <= FEW_DIMENSIONS:
        return Packed(progress, term)
    expansion = expansion_for(term, batches) if isinstance(term, Radial) else None
    return None if expansion is None else Packed(progress, term, expansion)


def _are_tight(sets: PointSet, term: Radial) -> bool:
    """Whether each set lies within a lengthscale of its first point, so its own sum is near 1."""
    points, live = np.asarray(sets.points), np.asarray(sets.weights) != 0
    for rows in np.arange(1), np.arange(len(sets)):  # One set mostly settles it.
        owners, places = live[rows].nonzero()
        offsets = points[owners, places] - points[rows, live[rows].argmax(1)][owners].astype(float)
        if (offsets**2 * term.rates).sum(1).max(initial=0) > 1:
            return False
    return True


@jax.jit
def _atoms(node: Pairwise, sets: PointSet) -> PointSet:
    return jax.vmap(node.atoms)(sets)


@jit_in_this_thread
def _group_sums(term: Any, rows: Any, columns: Any, shares: Array) -> Float[Array, "groups groups"]:
    def nothing(*_: Any) -> Array:
        return jnp.zeros((GROUPS_PER_BLOCK,) * 2, shares.dtype)

    def block(place: Array) -> Array:
        i, j = divmod(place, BLOCKS_PER_STRIP)
        sides = jax.tree.map(lambda a: a[i], rows), jax.tree.map(lambda a: a[j], columns)
        # The cond also does the job of `unfused`.
        return shares[i, j] * jax.lax.cond(shares[i, j] > 0, _block_sums, nothing, term, *sides)

    blocks = jax.lax.map(block, jnp.arange(shares.size))
    blocks = blocks.reshape(*shares.shape, GROUPS_PER_BLOCK, GROUPS_PER_BLOCK)
    return blocks.swapaxes(1, 2).reshape(GROUPS_PER_STRIP, GROUPS_PER_STRIP)


def _block_sums(term: Any, rows: Any, columns: Any) -> Array:
    (left, down), (right, across), places = rows, columns, range(POINTS_PER_GROUP)
    if isinstance(left, list):
        squares = jnp.asarray(sum(map(dot, left, right))).reshape(*down.shape, *across.shape)
        terms = [[term.curve(jnp.maximum(squares[i, :, j], 0)) for j in places] for i in places]
    else:
        terms = [[term(left[:, i, :, None], right[:, j, None]) for j in places] for i in places]
    return jnp.asarray(
        sum(down[i, :, None] * sum(across[j] * terms[i][j] for j in places) for i in places)
    )
