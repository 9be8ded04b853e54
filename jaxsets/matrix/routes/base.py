"""What every route does."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.parameters import Module
from jaxsets.core.sets import PointSet
from jaxsets.matrix.buckets import Buckets
from jaxsets.pairwise import Pairwise

#: What a route makes of a batch, which only that route reads.
type Embedded = Any


class Batch(NamedTuple):
    """Valid sets, whose padding may hold anything, and their size buckets."""

    sets: PointSet
    buckets: Buckets


class Route(Module):
    """How to get what ``kernel.compare`` gives, for all pairs of two batches."""

    def embed(self, kernel: Pairwise, batch: Batch, unplanned: bool) -> Embedded:
        """The work for each set. An ``unplanned`` batch was not among those planned for."""
        raise NotImplementedError

    def cross(self, kernel: Pairwise, a: Embedded, b: Embedded | None) -> Float[Array, "a b"]:
        """All pairs of two embedded batches, of which only ``a`` may be unplanned; or of ``a``."""
        raise NotImplementedError

    def diagonal(self, kernel: Pairwise, a: Embedded) -> Float[Array, "a"]:
        """Each set of an embedded batch against itself."""
        raise NotImplementedError

    @property
    def inner(self) -> tuple[Route, ...]:
        """The routes that this one is sure to follow for its parts."""
        return ()

    @property
    def by_pairs(self) -> bool:
        """Whether some part is sure to work through every pair of sets."""
        return any(route.by_pairs for route in self.inner)

    @property
    def on_host(self) -> bool:
        """Whether some part works in NumPy, and so needs concrete sets."""
        return any(route.on_host for route in self.inner)

    @property
    def open_to_others(self) -> bool:
        """Whether it can also embed sets that were not planned for."""
        return all(route.open_to_others for route in self.inner)

    @property
    def symmetric(self) -> bool:
        """Whether the matrix of one batch is sure to be exactly symmetric."""
        return False


class HostRoute(Route):
    """A route that works in NumPy. A subclass writes `matrix` and `own_values`."""

    by_pairs = on_host = symmetric = True

    def matrix(self, kernel: Pairwise, batches: list[PointSet]) -> np.ndarray:
        """What `cross` gives for two NumPy batches, or for one."""
        raise NotImplementedError

    def own_values(self, kernel: Pairwise, sets: PointSet) -> np.ndarray:
        """What `diagonal` gives."""
        raise NotImplementedError

    def embed(self, kernel: Pairwise, batch: Batch, unplanned: bool) -> Batch:
        return batch

    def cross(self, kernel: Pairwise, a: Batch, b: Batch | None) -> Any:
        batches = [_without_fillers(side) for side in (a, b) if side is not None]
        return _with_fillers(self.matrix(kernel, batches), a, b or a)

    def diagonal(self, kernel: Pairwise, a: Batch) -> Any:
        return _with_fillers(self.own_values(kernel, _without_fillers(a)), a)


def _without_fillers(batch: Batch) -> PointSet:
    return jax.tree.map(lambda leaf: np.asarray(leaf)[: batch.buckets.fillers_from], batch.sets)


def _with_fillers(values: np.ndarray, *batches: Batch) -> np.ndarray:
    whole = np.zeros([len(batch.sets) for batch in batches], batches[0].sets.dtype)
    with np.errstate(over="ignore"):
        whole[tuple(map(slice, values.shape))] = values
    return whole
