"""Optimal matchings between diagrams of finite bars, in float64 NumPy."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from jaxsets.ops.norms import total
from jaxsets.ops.solvers import NOWHERE

#: Rows of the first diagram and their partners in the second. All others go to the diagonal.
type Partners = tuple[np.ndarray, np.ndarray]

# A total below this share of the largest cost to the diagonal has lost too many digits.
RESOLVED = 1e-5
# The sparse solver wins on large problems in which few pairs gain from being matched.
SPARSE_SIZE, SPARSE_SHARE = 400**2, 0.2
BLOCK_ELEMENTS = 2**17
TINY = np.finfo(float).tiny


class Bars(NamedTuple):
    """Finite bars off the diagonal, longest first, and their distances to it."""

    ends: np.ndarray
    heights: np.ndarray


def lengths(shifts: np.ndarray, ground: float) -> np.ndarray:
    """The ``ground`` norm over a last axis of two."""
    shifts = np.abs(shifts)
    larger = np.maximum(shifts[..., 0], shifts[..., 1])
    if ground == math.inf:
        return larger
    # The powers of a ratio cannot overflow.
    ratio = np.minimum(shifts[..., 0], shifts[..., 1]) / np.maximum(larger, TINY)
    return larger * (1 + ratio**ground) ** (1 / ground)


def separations(f: np.ndarray, g: np.ndarray, ground: float) -> np.ndarray:
    """The distances between the bars of ``f`` and those of ``g``, in the ``ground`` norm."""
    if ground in (1, math.inf):
        return scipy.spatial.distance.cdist(f, g, "cityblock" if ground == 1 else "chebyshev")
    result, step = np.empty((len(f), len(g))), 1 + BLOCK_ELEMENTS // max(len(g), 1)
    for start in range(0, len(f), step):
        shifts = f[start : start + step].T[:, :, None] - g.T[:, None]
        result[start : start + step] = lengths(shifts.transpose(1, 2, 0), ground)
    return result


def cheapest(f: Bars, g: Bars, p: float, ground: float) -> tuple[float, Partners]:
    """The p-Wasserstein distance, and a matching that attains it.

    It solves a linear assignment on what each pair costs beyond sending both bars to the diagonal.
    A very long bar would round those costs away, so distances to the diagonal are capped at an
    upper bound on the result, and the problem is solved again as that bound tightens.
    """
    heights, n = np.concatenate([f.heights, g.heights]), len(f.heights)
    if not 0 < n < len(heights):
        return total(heights, p), (np.zeros(0, int), np.zeros(0, int))
    cap = max(heights[0], heights[n])
    while True:
        excess, alone = separations(f.ends, g.ends, ground), np.minimum(heights, cap) / cap
        excess /= cap
        if p != 1:
            excess **= p
            alone **= p
        excess -= alone[:n, None]
        excess -= alone[n:]
        rows, columns = assign(np.minimum(excess, 0, out=excess))
        gaining = excess[rows, columns].nonzero()[0]
        rows, columns = rows[gaining], columns[gaining]
        moves = heights.copy()
        moves[rows] = lengths(f.ends.take(rows, 0) - g.ends.take(columns, 0), ground)
        moves[n:][columns] = 0
        distance = total(moves, p)
        if not TINY < distance < cap * RESOLVED ** (1 / p):
            return distance, (rows, columns)
        cap = distance * 2 ** (1 / p)


def assign(excess: np.ndarray) -> Partners:
    """The pairs with the least sum of costs, all of which are at most 0."""
    n, m = excess.shape
    if n * m < SPARSE_SIZE or np.count_nonzero(useful := excess < 0) > SPARSE_SHARE * n * m:
        return scipy.optimize.linear_sum_assignment(excess)
    if n > m:
        return assign(np.ascontiguousarray(excess.T))[::-1]
    entries = np.flatnonzero(useful)
    starts = np.searchsorted(entries, m * np.arange(n + 1))
    # Each row gains a column of its own, for the diagonal. SciPy reads a 0 as no edge.
    values = np.insert(excess.ravel()[entries], starts[1:], TINY)
    columns = np.insert(entries % m, starts[1:], m + np.arange(n))
    layout = columns.astype(np.int32), (starts + np.arange(n + 1)).astype(np.int32)
    graph = scipy.sparse.csr_array((values, *layout), (n, m + n))
    rows, columns = scipy.sparse.csgraph.min_weight_full_bipartite_matching(graph)
    return rows[columns < m], columns[columns < m]


class _Cover:
    """A matching of the longest bars of ``f`` into ``g``, grown by augmenting paths."""

    def __init__(self, f: Bars, g: Bars, ground: float) -> None:
        self.f, self.g, self.ground = f, g, ground
        self.lengths = np.empty((len(f.heights), len(g.heights)))
        self.known = 0
        self.taken = np.zeros(len(g.heights))
        self.owners = np.full(len(g.heights), NOWHERE)
        self.partners: list[int] = []

    def extend(self, radius: float) -> tuple[float, int, int] | None:
        """Match the next bar. If the radius must grow, return it and the edge that sets it."""
        bar = len(self.partners)
        if bar == self.known:
            self.known += 32
            rows = slice(bar, self.known)
            self.lengths[rows] = separations(self.f.ends[rows], self.g.ends, self.ground)
        self.partners.append(NOWHERE)
        # Greedily take the longest free partner within the radius: shorter bars need it least.
        free = self.lengths[bar] + self.taken <= radius
        if free[column := int(free.argmax())]:
            self._join(bar, column)
            return None
        return self._search(bar, radius)

    def _join(self, row: int, column: int) -> None:
        self.partners[row], self.owners[column], self.taken[column] = column, row, np.inf

    def _search(self, bar: int, radius: float) -> tuple[float, int, int] | None:
        """Find an augmenting path from the bar, and raise the radius only if there is none."""
        reach, growth = self.lengths[bar].copy(), None
        parents, unseen = np.full(len(reach), bar), np.ones(len(reach), bool)
        while True:
            column = int(reach.argmin())
            if reach[column] > radius:
                radius = reach[column]
                # No bar placed before this one lies nearer to the diagonal.
                if radius >= self.f.heights[bar]:
                    return self.f.heights[bar], bar, NOWHERE
                growth = radius, int(parents[column]), column
            front = (reach <= radius).nonzero()[0]
            rows = self.owners[front]
            if rows[first := rows.argmin()] == NOWHERE:
                column = int(front[first])
                while column != NOWHERE:
                    row = int(parents[column])
                    column, new = self.partners[row], column
                    self._join(row, new)
                return growth
            reach[front], unseen[front] = np.inf, False
            block = self.lengths[rows]
            nearest = block.min(0)
            closer = ((nearest < reach) & unseen).nonzero()[0]
            reach[closer], parents[closer] = nearest[closer], rows[block[:, closer].argmin(0)]


def longest_move(f: Bars, g: Bars, ground: float) -> tuple[float, int, int]:
    """The bottleneck distance, and the rows of the move that has this length.

    A radius suffices if the bars of each diagram that lie farther than it from the diagonal have
    partners within it; the two sides can be settled separately (Mendelsohn and Dulmage).
    """
    if not len(f.heights):
        return (g.heights[0], NOWHERE, 0) if len(g.heights) else (0.0, NOWHERE, NOWHERE)
    if not len(g.heights):
        return f.heights[0], 0, NOWHERE
    covers = _Cover(f, g, ground), _Cover(g, f, ground)
    heights = np.concatenate([f.heights, g.heights])
    order = np.argsort(-heights, kind="stable")
    longest = (-1.0, NOWHERE, NOWHERE)
    for height, second in zip(
        heights[order].tolist(), (order >= len(f.heights)).tolist(), strict=True
    ):
        if height <= longest[0]:
            break
        if growth := covers[second].extend(longest[0]):
            longest = (growth[0], growth[2], growth[1]) if second else growth
    return longest


def narrowest(f: Bars, g: Bars, ground: float) -> Partners:
    """A matching that attains the bottleneck distance."""
    radius = longest_move(f, g, ground)[0]
    needy = (f.heights > radius).astype(float)[:, None] + (g.heights > radius)
    served = np.where(separations(f.ends, g.ends, ground) <= radius, -needy, 0)
    rows, columns = scipy.optimize.linear_sum_assignment(served)
    useful = served[rows, columns] < 0
    return rows[useful], columns[useful]
