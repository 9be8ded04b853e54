"""The route for concrete sums over pairs of points, on a CPU.

One program of one shape sums the terms between the groups of two strips, and the host adds up the
groups of each set.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, product
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import dot
from jaxsets.core.sets import PointSet
from jaxsets.core.threads import jit_in_this_thread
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
from jaxsets.matrix.workers import computed
from jaxsets.ops.expansions import Expansion, expansion_for
from jaxsets.ops.radial import FEW_DIMENSIONS, Radial
from jaxsets.pairwise import Distance, Pairwise

# The blocks' shares in a strip against itself. The transpose supplies the rest.
TRIANGLE = np.tri(BLOCKS_PER_STRIP).T - np.eye(BLOCKS_PER_STRIP) / 2


class Packed(Concrete):
    """A node that has a `term`. In many dimensions an ``expansion`` gives its squared distances."""

    term: Any = None
    expansion: Expansion | None = None

    def ready(self, node: Pairwise, sets: PointSet) -> PointSet:
        return _atoms(node, sets)

    def matrix(self, node: Pairwise, batches: list[PointSet]) -> np.ndarray:
        if not isinstance(node, Distance):
            return self._products(batches)
        values, own = self._distances(batches)
        # Between sets whose terms are all near 1, taking 1 from each leaves the result its digits.
        tight = [np.flatnonzero(sums > 1 / 2) for sums in own]
        if min(map(len, tight)) >= (2 if len(batches) == 1 else 1):
            chosen = [jax.tree.map(itemgetter(tight[k]), sets) for k, sets in enumerate(batches)]
            lowered = self.replace(term=self.term.replace(lowered=True))
            values[np.ix_(tight[0], tight[-1])] = lowered._distances(chosen)[0]
        return values

    def own_values(self, node: Pairwise, sets: PointSet) -> np.ndarray:
        return self._own_sums(sets)

    def _distances(self, batches: list[PointSet]) -> tuple[np.ndarray, list[np.ndarray]]:
        """The squared distances, and for each batch its sets' sums with themselves."""
        products = self._products(batches)
        own = [products.diagonal()] if len(batches) == 1 else list(map(self._own_sums, batches))
        return (own[0][:, None] + own[-1]) - 2 * products, own

    def _products(self, batches: list[PointSet]) -> np.ndarray:
        values = np.zeros((len(batches[0]), len(batches[-1])))
        if len(batches) == 1:
            strips = strips_of(batches[0], self.expansion)
            pairs = list(combinations_with_replacement(strips, 2))
        else:
            rows = strips_of(batches[0], self.expansion, right=False)
            pairs = list(product(rows, strips_of(batches[1], self.expansion, left=False)))
        for (a, b), sums in zip(pairs, self._sums(pairs, own_only=False), strict=True):
            values[a.sets, b.sets] += sums
        return values + values.T if len(batches) == 1 else values

    def _own_sums(self, sets: PointSet) -> np.ndarray:
        values, strips = np.zeros(len(sets)), strips_of(sets, self.expansion)
        pairs = [(a, b) for a, b in combinations_with_replacement(strips, 2) if a.meets(b).any()]
        for (a, b), sums in zip(pairs, self._sums(pairs, own_only=True), strict=True):
            values[b.sets.start : a.sets.stop] += 2 * sums.diagonal(a.sets.start - b.sets.start)
        return values

    def _sums(self, pairs: list[tuple[Strip, Strip]], *, own_only: bool) -> Iterator[np.ndarray]:
        """What each pair of strips adds to each pair of their sets."""
        dtype = pairs[0][0].weights.dtype
        term = jax.tree.map(lambda leaf: np.asarray(leaf, dtype), self.term)

        def add_up(pair: tuple[Strip, Strip]) -> np.ndarray:
            a, b = pair
            wanted = a.meets(b) if own_only else np.outer(a.used, b.used)
            shares = (wanted * TRIANGLE if a is b else wanted).astype(dtype)
            sums = _group_sums(term, (a.left, a.weights), (b.right, b.weights), shares)
            return np.add.reduceat(np.add.reduceat(np.asarray(sums), a.starts), b.starts, 1)

        return computed(add_up, pairs, self.progress, threaded=True)


def packed(node: Pairwise, batches: Sequence[PointSet], progress: bool | None) -> Route | None:
    """The route for these concrete batches, if the node has a `term` and its digits are safe."""
    term: Any = node.term(batches[0].dimension)
    if term is None:
        return None
    if batches[0].dimension <= FEW_DIMENSIONS:
        return Packed(progress, term)
    expansion = expansion_for(term, batches) if isinstance(term, Radial) else None
    return None if expansion is None else Packed(progress, term, expansion)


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
