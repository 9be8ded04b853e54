"""The route for exact solvers: concrete sets go straight to the host, traced ones in tiles."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float

from jaxsets.matrix.routes import Batch
from jaxsets.matrix.tiled import Tiled
from jaxsets.numerics import is_traced
from jaxsets.pairwise import Distance, Pairwise
from jaxsets.primitives.host import Solver, unpadded
from jaxsets.progress import progress_bar
from jaxsets.sets import PointSet


class Unsolved(NamedTuple):
    """A batch as it came, since only `cross` can tell whether the other one is traced."""

    batch: Batch
    foreign: bool


class Solved(Tiled):
    """A node that has a `solver`."""

    def embed(self, node: Pairwise, batch: Batch, foreign: bool) -> Any:
        if is_traced((node, batch)):
            return super().embed(node, batch, foreign)
        return Unsolved(batch, foreign)

    def cross(self, node: Pairwise, a: Any, b: Any | None) -> Float[Array, "a b"]:
        if is_traced((node, a, b)):
            return super().cross(node, self._strips(node, a), self._strips(node, b))
        first, second = a.batch, (b or a).batch
        wanted = np.outer(_needed(first), _needed(second))
        if b is None:
            wanted = np.triu(wanted, int(isinstance(node, Distance)))
        values = np.zeros(wanted.shape, first.sets.dtype)
        values[wanted] = self._values(node, first.sets, second.sets, *wanted.nonzero())
        return np.where(wanted, values, values.T) if b is None else values  # type: ignore[return-value]

    def diagonal(self, node: Pairwise, a: Any) -> Float[Array, "a"]:
        if is_traced((node, a)):
            return super().diagonal(node, self._strips(node, a))
        sets = a.batch.sets
        return self._values(node, sets, sets, *[np.arange(len(sets))] * 2)  # type: ignore[return-value]

    def _strips(self, node: Pairwise, side: Any) -> Any:
        return super().embed(node, *side) if isinstance(side, Unsolved) else side

    def _values(self, node: Any, xs: PointSet, ys: PointSet, *indices: np.ndarray) -> np.ndarray:
        """What `compare` gives for these rows of ``xs`` and ``ys``."""
        solver = node.solver()
        counts = [np.count_nonzero(sets.weights, axis=1) for sets in (xs, ys)]
        solver.check_size(int(counts[0].max()), int(counts[1].max()))
        left = _prepared(solver, xs, indices[0] if ys is not xs else np.concatenate(indices))
        right = left if ys is xs else _prepared(solver, ys, indices[1])
        values, done = np.empty(len(indices[0])), 0
        size = counts[0][indices[0]] @ counts[1][indices[1]] / max(len(values), 1)
        chunks = solver.each(
            lambda i, j: solver.value(left[i], right[j]), np.transpose(indices), size
        )
        with progress_bar("pairs", self.progress, total=len(values)) as bar:
            for chunk in chunks:
                values[done : (done := done + len(chunk))] = chunk
                bar.update(len(chunk))
        with np.errstate(over="ignore"):
            return (values ** getattr(node, "power", 1)).astype(xs.dtype)


def _needed(batch: Batch) -> np.ndarray:
    fillers = batch.buckets.fillers_from
    return np.arange(len(batch.sets)) < (len(batch.sets) if fillers is None else fillers)


def _prepared(solver: Solver, sets: PointSet, rows: np.ndarray) -> dict[int, Any]:
    points, weights = np.asarray(sets.points), np.asarray(sets.weights)
    with np.errstate(all="ignore"):
        return {
            i: solver.prepare(*unpadded(PointSet.unchecked(points[i], weights[i])))
            for i in np.bincount(rows).nonzero()[0].tolist()
        }
