"""The route of a `HostSolver` on concrete sets: NumPy on threads, with nothing compiled."""

import numpy as np

from jaxsets.core.parameters import static
from jaxsets.core.progress import progress_bar
from jaxsets.core.sets import PointSet
from jaxsets.matrix.routes.base import HostRoute
from jaxsets.ops.solvers import SetPairs, Solver
from jaxsets.pairwise import HostSolver, Pairwise
from jaxsets.pairwise.base import is_distance, needs_root, structure_of

# Their indices take several times the memory of their values.
PAIRS_AT_ONCE = 2**17


class BySolver(HostRoute):
    """Over one triangle, where that is enough."""

    progress: bool | None = static(None)

    def matrix(self, kernel: Pairwise, batches: list[PointSet]) -> np.ndarray:
        solver, symmetric = _solver(kernel), len(batches) == 1
        sets, counts = solver.prepare_all(*batches)
        values = np.zeros((len(batches[0]), len(batches[-1])))
        wanted = np.ones(values.shape, bool)
        if symmetric:
            wanted = np.triu(wanted, int(is_distance(kernel)))
        first_column = 0 if symmetric else len(values)
        step = 1 + PAIRS_AT_ONCE // len(batches[-1])
        with progress_bar("pairs", self.progress, total=np.count_nonzero(wanted)) as bar:
            for start in range(0, len(values), step):
                rows, columns = wanted[start : start + step].nonzero()
                pairs = SetPairs(sets, counts, start + rows, first_column + columns)
                values[pairs.rows, columns] = solver.all_values(pairs, bar.update)
        values = np.where(wanted, values, values.T) if symmetric else values
        return values**2 if needs_root(kernel) else values

    def own_values(self, kernel: Pairwise, sets: PointSet) -> np.ndarray:
        solver, rows = _solver(kernel), np.arange(len(sets))
        return solver.all_values(SetPairs(*solver.prepare_all(sets), rows, rows))


def _solver(kernel: Pairwise) -> Solver:
    structure = structure_of(kernel)
    assert isinstance(structure, HostSolver)
    return structure.solver()
