"""The route for exact solvers."""

from typing import Any

import numpy as np

from jaxsets.core.progress import progress_bar
from jaxsets.core.sets import PointSet
from jaxsets.matrix.concrete import Concrete
from jaxsets.ops.solvers import Pairs, Solver, unpadded
from jaxsets.pairwise import Distance, Pairwise

# Their indices take several times the memory of their values.
PAIRS_AT_ONCE = 2**17


class Solved(Concrete):
    """A node that has a `solver`."""

    def matrix(self, node: Pairwise, batches: list[PointSet]) -> np.ndarray:
        return _unfinished(node, solved_matrix(node, batches, self.progress))

    def own_values(self, node: Any, sets: PointSet) -> np.ndarray:
        solver, rows = node.solver(), np.arange(len(sets))
        return _unfinished(node, solver.all_values(Pairs(*_prepared(solver, [sets]), rows, rows)))


def solved_matrix(node: Any, batches: list[PointSet], progress: bool | None) -> np.ndarray:
    """The finished values in float64, for one concrete batch or for two."""
    solver, symmetric = node.solver(), len(batches) == 1
    sets, counts = _prepared(solver, batches)
    values = np.zeros((len(batches[0]), len(batches[-1])))
    wanted = np.ones(values.shape, bool)
    if symmetric:
        wanted = np.triu(wanted, int(isinstance(node, Distance)))
    first_column, step = 0 if symmetric else len(values), 1 + PAIRS_AT_ONCE // len(batches[-1])
    with progress_bar("pairs", progress, total=np.count_nonzero(wanted)) as bar:
        for start in range(0, len(values), step):
            rows, columns = wanted[start : start + step].nonzero()
            pairs = Pairs(sets, counts, start + rows, first_column + columns)
            values[pairs.rows, columns] = solver.all_values(pairs, bar.update)
    return np.where(wanted, values, values.T) if symmetric else values


@np.errstate(all="ignore")
def _prepared(solver: Solver, batches: list[PointSet]) -> tuple[list[Any], np.ndarray]:
    """The sets of one batch after the other, and their numbers of points."""
    arrays = [(np.asarray(sets.points), np.asarray(sets.weights)) for sets in batches]
    counts = [np.count_nonzero(weights, axis=1) for _, weights in arrays]
    solver.check_size(int(counts[0].max()), int(counts[-1].max()))
    singles = (PointSet.unchecked(*x) for side in arrays for x in zip(*side, strict=True))
    return [solver.prepare(*unpadded(x)) for x in singles], np.concatenate(counts)


@np.errstate(over="ignore")
def _unfinished(node: Pairwise, values: np.ndarray) -> np.ndarray:
    return values ** getattr(node, "power", 1)
