"""The sliced distance between concrete diagrams on a CPU, where NumPy merges faster than XLA."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsets.core.numerics import floating_type, on_cpu
from jaxsets.core.sets import PointSet
from jaxsets.ops.directions import check_slices, concrete_unit_vectors
from jaxsets.ops.solvers import Solver
from jaxsets.ops.sorting_networks import merge_on_host

# Below this share of the bars' extent, rounding their projections would show in the distance.
RESOLVED = {4: 5e-3, 8: 1e-6}
WITH_FEET = np.array([np.eye(2), np.full((2, 2), 0.5)])
# So many projections are merged together. Far fewer are sorted sooner, one pair at a time.
AT_ONCE, FEWEST_AT_ONCE = 2**20, 2**15


class Projections(NamedTuple):
    """A diagram, the rising projections of its bars and of their feet, and its squared norm."""

    points: np.ndarray
    projections: Float[np.ndarray, "n 2 directions"]
    extent: float


class Sorter(Solver):
    """Each diagram is sorted once, and each pair merged."""

    threaded_from = 0, 0
    pairs_per_run = 2**21

    def __init__(self, directions: Any = 50) -> None:
        self.lines = concrete_unit_vectors(directions, 2)

    def accepts(self, sets: Sequence[PointSet]) -> bool:
        return self.lines is not None and on_cpu()

    def prepare(self, points: np.ndarray, weights: np.ndarray | None) -> Projections:
        assert self.lines is not None
        check_slices(len(self.lines), len(points))
        projections = np.sort(self._project(points).astype(floating_type()))
        return Projections(points, projections.transpose(2, 0, 1).copy(), np.vdot(points, points))

    def value(self, a: Projections, b: Projections) -> float:
        return self._resolved(
            a, b, _sorted_gap(*(x.projections.transpose(1, 2, 0) for x in (a, b)))
        )

    def values(self, a: Projections, others: list[Projections]) -> list[float]:
        size = len(others) * (a.projections.size + others[-1].projections.size)
        if size < FEWEST_AT_ONCE:
            return super().values(a, others)
        step = math.ceil(len(others) / math.ceil(size / AT_ONCE))
        groups = (others[start : start + step] for start in range(0, len(others), step))
        gaps = [gap for group in groups for gap in _merged_gaps(a, group)]
        return [self._resolved(a, b, gap) for b, gap in zip(others, gaps, strict=True)]

    def _resolved(self, a: Projections, b: Projections, value: float) -> float:
        """The value, computed again with more digits if rounding may show in it."""
        dtype = a.projections.dtype
        least = RESOLVED[dtype.itemsize] * math.sqrt(a.extent + b.extent)
        for wider in np.float64, np.longdouble:
            if least < value < math.inf:
                break
            value = _sorted_gap(*(self._project(x.points.astype(wider)) for x in (a, b)))
            least *= np.finfo(wider).eps / np.finfo(dtype).eps
        return value

    def _project(self, points: np.ndarray) -> np.ndarray:
        return self.lines @ (WITH_FEET @ points.T)


def _sorted_gap(a: Float[np.ndarray, "2 directions n"], b: np.ndarray) -> float:
    ranked = np.sort(np.concatenate([a, b[::-1]], 2))
    return float(np.abs(ranked[0] - ranked[1]).sum()) / a.shape[1]


def _merged_gaps(a: Projections, others: list[Projections]) -> list[float]:
    """`_sorted_gap` for each of the others, of which the last is the largest."""
    (n, _, lines), m, dtype = a.projections.shape, len(others[-1].points), a.projections.dtype
    valleys = np.empty((m + n, 2, len(others), lines), dtype)
    # What fills up both sides of a pair cancels.
    valleys[: m - min(len(b.points) for b in others)] = np.finfo(dtype).max
    for k, b in enumerate(others):
        valleys[m - len(b.points) : m, :, k] = b.projections[::-1, ::-1]
    valleys[m:] = a.projections[:, :, None]
    ranked = merge_on_host(valleys)
    gaps = np.subtract(ranked[:, 0], ranked[:, 1], out=ranked[:, 0])
    # In blocks, since a long running sum would lose digits.
    blocks = [np.abs(rows, rows).sum(0) for rows in np.array_split(gaps, 1 + len(gaps) // 256)]
    return (np.sum(blocks, (0, 2), float) / lines).tolist()
