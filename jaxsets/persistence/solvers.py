"""The Wasserstein and bottleneck distances on the host, with essential bars."""

import math
from typing import NamedTuple

import numpy as np

from jaxsets.ops.grading import Graded
from jaxsets.ops.norms import total
from jaxsets.ops.solvers import NOWHERE, Flows, Solver
from jaxsets.persistence.assignment import Bars, cheapest, longest_move, narrowest


class Ranked(NamedTuple):
    """A diagram's finite bars and its essential ones, each with the rows that they came from."""

    bars: Bars
    rows: np.ndarray
    #: For each essential bar, which of its ends are infinite; and its other end, in rising order.
    kinds: list[int]
    ends: np.ndarray
    essential_rows: np.ndarray


def matcher(p: float = 1, ground: float = math.inf, *, complete: bool = False) -> Solver:
    """A `Matcher` that matches bars only within their dimension, if they have one."""
    return Graded(Matcher(p, ground, complete=complete), p)


class Matcher(Solver):
    """The host solver for the Wasserstein and bottleneck distances.

    Unless ``complete``, a bottleneck matching holds only the edges that may be the longest.
    """

    # A float64 for each pair of bars takes 4 GiB at this size.
    limit = 2**29
    advice = "Drop the shortest bars, or use sliced_wasserstein."

    def __init__(self, p: float = 1, ground: float = math.inf, *, complete: bool = False) -> None:
        self.p, self.ground, self.complete = float(p), float(ground), complete
        if p == math.inf:
            self.threaded_from = math.inf, math.inf
        self.bytes_per_pair = 32 if complete and p == math.inf else 12

    def prepare(self, points: np.ndarray, weights: np.ndarray | None) -> Ranked:
        halves = points * 0.5
        depths = (halves[:, 0] - halves[:, 1]) * 2 ** (1 / self.ground)
        order = depths.argsort()
        depths = depths[order]
        first, last = depths.searchsorted([-np.finfo(float).max, 0]).tolist()
        rows, endless = order[first:last], order[:first]
        bars = Bars(points.take(rows, 0), -depths[first:last])
        if not first:
            return Ranked(bars, rows, [], depths[:0], endless)
        infinite = np.isinf(points[endless])
        kinds, ends = infinite @ [2, 1], np.where(infinite, 0, points[endless]).sum(1)
        order = np.lexsort((ends, kinds))
        return Ranked(bars, rows, kinds[order].tolist(), ends[order], endless[order])

    def value(self, a: Ranked, b: Ranked) -> float:
        if a.kinds != b.kinds:
            return math.inf
        if self.p == math.inf:
            finite = longest_move(a.bars, b.bars, self.ground)[0]
        else:
            finite = cheapest(a.bars, b.bars, self.p, self.ground)[0]
        if not a.kinds:
            return finite
        return total(np.append(np.abs(a.ends - b.ends), finite), self.p)

    def flows(self, a: Ranked, b: Ranked) -> Flows:
        if self.p == math.inf and not self.complete:
            _, row, column = longest_move(a.bars, b.bars, self.ground)
            start, end = (
                [NOWHERE if rank == NOWHERE else side.rows[rank]]
                for side, rank in ((a, row), (b, column))
            )
            return self._with_essential(a, b, [start], [end])
        if self.p == math.inf:
            rows, columns = narrowest(a.bars, b.bars, self.ground)
        else:
            rows, columns = cheapest(a.bars, b.bars, self.p, self.ground)[1]
        partners, others = np.full(len(a.rows), NOWHERE), b.rows.copy()
        partners[rows], others[columns] = others[columns], NOWHERE
        return self._with_essential(
            a, b, [a.rows, np.full(len(others), NOWHERE)], [partners, others]
        )

    def _with_essential(self, a: Ranked, b: Ranked, rows: list, columns: list) -> Flows:
        count = min(len(a.kinds), len(b.kinds))
        return Flows(
            np.concatenate([*rows, a.essential_rows[:count]]),
            np.concatenate([*columns, b.essential_rows[:count]]),
        )
