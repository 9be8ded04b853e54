"""The route for exact solvers."""

from typing import Any

import numpy as np

from jaxsets.matrix.concrete import Concrete
from jaxsets.pairwise import Distance, Pairwise
from jaxsets.primitives.host import Pairs, unpadded
from jaxsets.progress import progress_bar
from jaxsets.sets import PointSet


class Solved(Concrete):
    """A node that has a `solver`."""

    def matrix(self, node: Pairwise, batches: list[PointSet]) -> np.ndarray:
        with np.errstate(over="ignore"):
            return solved_matrix(node, batches, self.progress) ** getattr(node, "power", 1)

    def own_values(self, node: Pairwise, sets: PointSet) -> np.ndarray:
        rows = np.arange(len(sets))
        return _values(node.solver(), [sets], rows, rows, self.progress)


def solved_matrix(node: Pairwise, batches: list[PointSet], progress: bool | None) -> np.ndarray:
    """The finished values in float64, for one concrete batch or for two."""
    values = np.zeros((len(batches[0]), len(batches[-1])))
    wanted = np.ones(values.shape, bool)
    if symmetric := len(batches) == 1:
        wanted = np.triu(wanted, int(isinstance(node, Distance)))
    rows, columns = wanted.nonzero()
    first_column = 0 if symmetric else len(values)
    values[wanted] = _values(node.solver(), batches, rows, first_column + columns, progress)
    return np.where(wanted, values, values.T) if symmetric else values


def _values(
    solver: Any, batches: list[PointSet], rows: np.ndarray, columns: np.ndarray, progress: Any
) -> np.ndarray:
    """The indices count through one batch after the other."""
    arrays = [(np.asarray(sets.points), np.asarray(sets.weights)) for sets in batches]
    counts = [np.count_nonzero(weights, axis=1) for _, weights in arrays]
    solver.check_size(int(counts[0].max()), int(counts[-1].max()))
    singles = (PointSet.unchecked(*x) for side in arrays for x in zip(*side, strict=True))
    with np.errstate(all="ignore"):
        prepared = [solver.prepare(*unpadded(x)) for x in singles]
    with progress_bar("pairs", progress, total=len(rows)) as bar:
        return solver.all_values(Pairs(prepared, np.concatenate(counts), rows, columns), bar.update)
