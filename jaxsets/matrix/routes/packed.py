"""The route for concrete sums over pairs of points, on a CPU.

One program of one shape sums the terms between the groups of two strips, and the host adds up the
groups of each set.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations_with_replacement, product
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import Values, cast, dot, jit
from jaxsets.core.parameters import static
from jaxsets.core.sets import PointSet
from jaxsets.matrix.routes.base import Batch, HostRoute
from jaxsets.matrix.routes.strips import (
    BLOCKS_PER_STRIP,
    GROUPS_PER_BLOCK,
    GROUPS_PER_STRIP,
    POINTS_PER_GROUP,
    Strip,
    strips_of,
)
from jaxsets.matrix.routes.workers import computed
from jaxsets.ops.expansions import Expansion, expansion_for
from jaxsets.ops.pair_sums import PointPairs, RadialSum
from jaxsets.ops.radial import FEW_DIMENSIONS, radial_curve
from jaxsets.pairwise import Pairwise
from jaxsets.pairwise.composite import inner_product

# The blocks' shares in a strip against itself. The transpose supplies the rest.
TRIANGLE = np.tri(BLOCKS_PER_STRIP).T - np.eye(BLOCKS_PER_STRIP) / 2

#: A strip's coordinates, or the factors of an `Expansion`; and its weights.
type Side = tuple[Any, Any]


class Packed(HostRoute):
    """A sum over pairs of points, or the distance that it induces."""

    progress: bool | None = static(None)
    #: In many dimensions, it gives the squared distances between the points.
    expansion: Expansion | None = None
    #: Whether each term is less 1.
    lowered: bool = static(False)

    def embed(self, kernel: Pairwise, batch: Batch, unplanned: bool) -> Batch:
        return batch._replace(sets=_with_masses(kernel, batch.sets))

    def matrix(self, kernel: Pairwise, batches: list[PointSet]) -> np.ndarray:
        structure, is_distance = inner_product(kernel)
        if not is_distance:
            return self._products(kernel, batches)
        values, own = self._distances(kernel, batches)
        # Between sets whose terms are all near 1, taking 1 from each leaves the result its digits.
        tight = [np.flatnonzero(sums > 1 / 2) for sums in own]
        unit_mass = isinstance(structure, RadialSum) and structure.unit_mass
        if unit_mass and min(map(len, tight)) >= (2 if len(batches) == 1 else 1):
            chosen = [jax.tree.map(itemgetter(tight[k]), sets) for k, sets in enumerate(batches)]
            lowered = self.replace(lowered=True)
            values[np.ix_(tight[0], tight[-1])] = lowered._distances(kernel, chosen)[0]
        return values

    def _distances(
        self, kernel: Pairwise, batches: list[PointSet]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The squared distances, and for each batch its sets' sums with themselves."""
        products = self._products(kernel, batches)
        own = (
            [products.diagonal()]
            if len(batches) == 1
            else [self.own_values(kernel, sets) for sets in batches]
        )
        return (own[0][:, None] + own[-1]) - 2 * products, own

    def _products(self, kernel: Pairwise, batches: list[PointSet]) -> np.ndarray:
        values = np.zeros((len(batches[0]), len(batches[-1])))
        if len(batches) == 1:
            strips = strips_of(batches[0], self.expansion)
            pairs = list(combinations_with_replacement(strips, 2))
        else:
            rows = strips_of(batches[0], self.expansion, right=False)
            pairs = list(product(rows, strips_of(batches[1], self.expansion, left=False)))
        for (a, b), sums in zip(pairs, self._sums(kernel, pairs, own_only=False), strict=True):
            values[a.sets, b.sets] += sums
        return values + values.T if len(batches) == 1 else values

    def own_values(self, kernel: Pairwise, sets: PointSet) -> np.ndarray:
        values, strips = np.zeros(len(sets)), strips_of(sets, self.expansion)
        pairs = [(a, b) for a, b in combinations_with_replacement(strips, 2) if a.meets(b).any()]
        for (a, b), sums in zip(pairs, self._sums(kernel, pairs, own_only=True), strict=True):
            values[b.sets.start : a.sets.stop] += 2 * sums.diagonal(a.sets.start - b.sets.start)
        return values

    def _sums(
        self, kernel: Pairwise, pairs: list[tuple[Strip, Strip]], *, own_only: bool
    ) -> Iterator[np.ndarray]:
        """What each pair of strips adds to each pair of their sets."""
        dtype = pairs[0][0].weights.dtype

        def add_up(pair: tuple[Strip, Strip]) -> np.ndarray:
            a, b = pair
            wanted = a.meets(b) if own_only else np.outer(a.used, b.used)
            shares = (wanted * TRIANGLE if a is b else wanted).astype(dtype)
            sums = _group_sums(
                kernel, self.lowered, (a.left, a.weights), (b.right, b.weights), shares
            )
            return np.add.reduceat(np.add.reduceat(np.asarray(sums), a.starts), b.starts, 1)

        return computed(add_up, pairs, self.progress, threaded=inner_product(kernel)[0].thread_safe)


def packed(
    structure: PointPairs, batches: Sequence[PointSet], progress: bool | None
) -> Packed | None:
    """The route for these concrete batches, if it keeps their digits."""
    if batches[0].dimension <= FEW_DIMENSIONS:
        return Packed(progress)
    expansion = expansion_for(structure, batches) if isinstance(structure, RadialSum) else None
    return None if expansion is None else Packed(progress, expansion)


@jit
def _with_masses(kernel: Pairwise, sets: PointSet) -> PointSet:
    structure = inner_product(cast(kernel, sets.dtype))[0]
    return jax.vmap(lambda x: structure.embed(x.cleared()))(sets)


@partial(jit, static_argnums=1)
def _group_sums(
    kernel: Pairwise, lowered: bool, rows: Side, columns: Side, shares: Values
) -> Float[Array, "groups groups"]:
    structure, _ = inner_product(cast(kernel, shares.dtype))
    assert isinstance(structure, PointPairs)
    sums = partial(_block_sums, structure, lowered)

    def nothing(*_: Side) -> Array:
        return jnp.zeros((GROUPS_PER_BLOCK,) * 2, shares.dtype)

    def block(place: Array) -> Array:
        i, j = divmod(place, BLOCKS_PER_STRIP)
        sides = jax.tree.map(lambda a: a[i], rows), jax.tree.map(lambda a: a[j], columns)
        return shares[i, j] * jax.lax.cond(shares[i, j] > 0, sums, nothing, *sides)

    blocks = jax.lax.map(block, jnp.arange(shares.size))
    blocks = blocks.reshape(*shares.shape, GROUPS_PER_BLOCK, GROUPS_PER_BLOCK)
    return blocks.swapaxes(1, 2).reshape(GROUPS_PER_STRIP, GROUPS_PER_STRIP)


def _block_sums(structure: PointPairs, lowered: bool, rows: Side, columns: Side) -> Array:
    term = partial(structure.term, lowered=True) if lowered else structure.term  # ty: ignore[unknown-argument]
    (left, down), (right, across), places = rows, columns, range(POINTS_PER_GROUP)
    if isinstance(left, list):
        squares = jnp.asarray(sum(map(dot, left, right))).reshape(*down.shape, *across.shape)
        assert isinstance(structure, RadialSum)
        curve = partial(radial_curve, structure.base, lowered=lowered or None)
        terms = [[curve(jnp.maximum(squares[i, :, j], 0)) for j in places] for i in places]
    else:
        terms = [[term(left[:, i, :, None], right[:, j, None]) for j in places] for i in places]
    return jnp.asarray(
        sum(down[i, :, None] * sum(across[j] * terms[i][j] for j in places) for i in places)
    )
