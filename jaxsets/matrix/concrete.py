"""The base of routes that work on the host, and so need concrete sets."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import is_traced
from jaxsets.core.sets import PointSet
from jaxsets.matrix.routes import Batch
from jaxsets.matrix.tiled import Tiled
from jaxsets.pairwise import Pairwise


class Waiting(NamedTuple):
    """A batch as it came, since only `cross` can tell whether the other one is traced."""

    batch: Batch
    foreign: bool


class Concrete(Tiled):
    """A subclass writes `matrix` and `own_values`. Traced sets go through tiles instead."""

    def ready(self, node: Any, sets: PointSet) -> PointSet:
        """The sets as `matrix` wants them."""
        return sets

    def matrix(self, node: Any, batches: list[PointSet]) -> np.ndarray:
        """What `compare` gives for all pairs of two NumPy batches, or of one."""
        raise NotImplementedError

    def own_values(self, node: Any, sets: PointSet) -> np.ndarray:
        """What `compare` gives for each set against itself."""
        raise NotImplementedError

    def embed(self, node: Pairwise, batch: Batch, foreign: bool) -> Any:
        if is_traced((node, batch)):
            return super().embed(node, batch, foreign)
        return Waiting(batch, foreign)

    def cross(self, node: Pairwise, a: Any, b: Any | None) -> Float[Array, "a b"]:
        if is_traced((node, a, b)):
            return super().cross(node, self._stacks(node, a), self._stacks(node, b))
        batches = [self._needed(node, side.batch) for side in (a, b) if side is not None]
        return _filled(self.matrix(node, batches), a.batch, (b or a).batch)

    def diagonal(self, node: Pairwise, a: Any) -> Float[Array, "a"]:
        if is_traced((node, a)):
            return super().diagonal(node, self._stacks(node, a))
        return _filled(self.own_values(node, self._needed(node, a.batch)), a.batch)

    def _stacks(self, node: Pairwise, side: Any) -> Any:
        return super().embed(node, *side) if isinstance(side, Waiting) else side

    def _needed(self, node: Pairwise, batch: Batch) -> PointSet:
        end, sets = batch.buckets.fillers_from, self.ready(node, batch.sets)
        return jax.tree.map(lambda leaf: np.asarray(leaf)[:end], sets)


def _filled(values: np.ndarray, *batches: Batch) -> Any:
    whole = np.zeros([len(batch.sets) for batch in batches], batches[0].sets.dtype)
    with np.errstate(over="ignore"):
        whole[tuple(map(slice, values.shape))] = values
    return whole
