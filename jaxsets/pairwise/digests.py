"""The part of a kernel's work that a fit need not repeat."""

import functools
from typing import Any, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np

from jaxsets.core.numerics import round_up_size
from jaxsets.core.sets import PointSet
from jaxsets.pairwise.base import Derived, Pairwise

SETS_PER_CALL = 64


@runtime_checkable
class Selector(Protocol):
    """A node that hands some of each set's points to its ``kernel``."""

    kernel: Any

    def select(self, sets: PointSet) -> PointSet: ...


def digestible_parts(node: Pairwise) -> list[Pairwise]:
    """The parts of a node that have a `digester`."""
    return [part for part, _ in _find(node, ())]


def _find(node: Pairwise, above: tuple[Selector, ...]) -> list[tuple[Pairwise, tuple]]:
    if node.digester() is not None:
        return [(node, above)]
    if isinstance(node, Selector):
        return _find(node.kernel, (*above, node))
    parts = node.parts if isinstance(node, Derived) else []
    return [found for part in parts for found in _find(part, above)]


def digests_of(node: Pairwise, sets: PointSet) -> list[np.ndarray]:
    """For each of `digestible_parts`, the digest of each concrete set.

    One program serves any number of sets, and a set's digest does not depend on the others.
    """
    points, weights = np.asarray(sets.points), np.asarray(sets.weights)
    whole = PointSet.unchecked(points, weights).resized(round_up_size(sets.capacity, fine=True))
    return [
        _digests(part, functools.reduce(lambda kept, by: by.select(kept), selectors, whole))
        for part, selectors in _find(node, ())
    ]


def _digests(part: Pairwise, sets: PointSet) -> np.ndarray:
    digester = jax.tree.map(lambda leaf: np.asarray(leaf, sets.dtype), part.digester())
    chunks = []
    for start in range(0, len(sets), SETS_PER_CALL):
        count = min(SETS_PER_CALL, len(sets) - start)
        rows = start + np.arange(SETS_PER_CALL) % count
        chunk = jax.tree.map(lambda leaf, rows=rows: leaf[rows], sets)
        chunks.append(np.asarray(_digest_first(digester, chunk, count))[:count])
    return np.concatenate(chunks)


@jax.jit
def _digest_first(digester: Any, sets: PointSet, count: int) -> jax.Array:
    @jax.jit
    def digest(row: int) -> jax.Array:
        return digester.digest(jax.tree.map(lambda leaf: leaf[row], sets).cleared())

    one = jax.eval_shape(digest, count)
    blank = jnp.zeros((len(sets), *one.shape), one.dtype)
    return jax.lax.fori_loop(0, count, lambda row, done: done.at[row].set(digest(row)), blank)
