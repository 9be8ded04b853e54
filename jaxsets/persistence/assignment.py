"""Optimal matchings between different diagrams of finite bars, in float64 NumPy."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

#: Rows of the first diagram and their partners in the second. All others go to the diagonal.
Pairs: TypeAlias = tuple[np.ndarray, np.ndarray]

DIAGONAL = -1
# A total below this share of the dearest move to the diagonal has lost too many digits.
RESOLVED = 1e-5
# The sparse solver wins on large problems in which few pairs gain from being matched.
SPARSE_SIZE, SPARSE_SHARE = 400**2, 0.2
# Smaller blocks would suit the cache, but threads trade the GIL at each NumPy call.
BLOCK_ELEMENTS = 2**17
TINY = np.finfo(float).tiny


class Bars(NamedTuple):
    """Finite bars, longest first, and their distances to the diagonal, which are 0 for padding."""

    births: np.ndarray
    deaths: np.ndarray
    heights: np.ndarray

    def at(self, *index: Any) -> "Bars":
        """The same part of each array."""
        return Bars(self.births[index], self.deaths[index], self.heights[index])


def separations(f: Bars, g: Bars, ground: float) -> np.ndarray:
    """The distances between the bars of ``f`` and those of ``g``, in the ``ground`` norm."""
    births = np.abs(f.births[..., None] - g.births[..., None, :])
    deaths = np.abs(f.deaths[..., None] - g.deaths[..., None, :])
    if ground == np.inf:
        return np.maximum(births, deaths, out=births)
    if ground == 1:
        return births + deaths
    # The powers of a ratio cannot overflow.
    larger = np.maximum(births, deaths)
    ratio = np.minimum(births, deaths) / np.maximum(larger, TINY)
    return larger * (1 + ratio**ground) ** (1 / ground)


def cheapest(f: Bars, g: Bars, p: float, ground: float) -> np.ndarray:
    """For a batch of pairs, each bar's partner in the matching with the least sum of p-th powers.

    It is an assignment on what each pair costs beyond sending both bars to the diagonal. A huge
    bar swamps those costs, so its height is capped at a bound on the total, which then tightens.
    """
    forward, pending = np.empty_like(f.heights, int), np.arange(len(f.heights))
    cap = np.maximum(f.heights[:, :1], g.heights[:, :1])
    while len(pending):
        forward[pending], total = _capped(f.at(pending), g.at(pending), cap, p, ground)
        cap = cap * (2 * np.abs(total[:, None]) + 1e-14 * forward.shape[1]) ** (1 / p)
        blurred = (total < RESOLVED) & (cap[:, 0] > TINY)
        pending, cap = pending[blurred], cap[blurred]
    return forward


def _capped(f: Bars, g: Bars, cap: np.ndarray, p: float, ground: float) -> tuple[np.ndarray, ...]:
    """The partners, and the total in units of ``cap ** p``."""
    left, right = ((np.minimum(bars.heights, cap) / cap) ** p for bars in (f, g))
    excess, step = np.empty((*left.shape, right.shape[1])), 1 + BLOCK_ELEMENTS // right.size
    for start in range(0, left.shape[1], step):
        part = slice(None), slice(start, start + step)
        block = separations(f.at(*part), g, ground)
        block *= 1 / cap[:, None]
        if p != 1:
            block **= p
        block -= left[part][:, :, None]
        block -= right[:, None]
        np.minimum(block, 0, out=excess[part])
    forward = np.full(left.shape, DIAGONAL)
    counts = (np.count_nonzero(bars.heights, axis=1).tolist() for bars in (f, g))
    for k, (n, m) in enumerate(zip(*counts, strict=True)):
        rows, columns = _assign(excess[k, :n, :m])
        forward[k][rows] = columns
    chosen = np.take_along_axis(excess, forward[:, :, None], 2)[:, :, 0] * (forward != DIAGONAL)
    return np.where(chosen < 0, forward, DIAGONAL), (left + chosen).sum(1) + right.sum(1)


def _assign(excess: np.ndarray) -> Pairs:
    n, m = excess.shape
    if n * m < SPARSE_SIZE or np.count_nonzero(useful := excess < 0) > SPARSE_SHARE * n * m:
        return linear_sum_assignment(excess)
    if n > m:
        return _assign(np.ascontiguousarray(excess.T))[::-1]
    entries = np.flatnonzero(useful)
    starts = np.searchsorted(entries, m * np.arange(n + 1))
    # Each row gains a column of its own, for the diagonal. SciPy reads a 0 as no edge.
    values = np.insert(excess.ravel()[entries], starts[1:], TINY)
    columns = np.insert(entries % m, starts[1:], m + np.arange(n))
    layout = columns.astype(np.int32), (starts + np.arange(n + 1)).astype(np.int32)
    rows, columns = min_weight_full_bipartite_matching(csr_array((values, *layout), (n, m + n)))
    return rows[columns < m], columns[columns < m]


class _Cover:
    """Partners in ``g`` for the longest bars of ``f``, found one bar at a time."""

    def __init__(self, f: Bars, g: Bars, ground: float) -> None:
        self.f, self.g, self.ground = f, g, ground
        self.lengths = np.empty((len(f.heights), len(g.heights)))
        self.known = 0
        self.taken = np.zeros(len(g.heights))
        self.owners = np.full(len(g.heights), DIAGONAL)
        self.partners: list[int] = []

    def extend(self, radius: float) -> tuple[float, int, int] | None:
        """Place the next bar. If the radius must grow: its new value, and the move that sets it."""
        bar = len(self.partners)
        if bar == self.known:
            self.known += 32
            rows = slice(bar, self.known)
            self.lengths[rows] = separations(self.f.at(rows), self.g, self.ground)
        self.partners.append(DIAGONAL)
        # The longest free partner in reach is the one that shorter bars will miss least.
        free = self.lengths[bar] + self.taken <= radius
        if free[column := int(free.argmax())]:
            self._join(bar, column)
            return None
        return self._search(bar, radius)

    def _join(self, row: int, column: int) -> None:
        self.partners[row], self.owners[column], self.taken[column] = column, row, np.inf

    def _search(self, bar: int, radius: float) -> tuple[float, int, int] | None:
        """Grow alternating paths from the bar, and the radius only when they are stuck."""
        reach, growth = self.lengths[bar].copy(), None
        parents, unseen = np.full(len(reach), bar), np.ones(len(reach), bool)
        while True:
            column = int(reach.argmin())
            if reach[column] > radius:
                radius = reach[column]
                # No bar placed before this one lies nearer to the diagonal.
                if radius >= self.f.heights[bar]:
                    return self.f.heights[bar], bar, DIAGONAL
                growth = radius, int(parents[column]), column
            front = (reach <= radius).nonzero()[0]
            rows = self.owners[front]
            if rows[first := rows.argmin()] == DIAGONAL:
                column = int(front[first])
                while column != DIAGONAL:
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
    covers = _Cover(f, g, ground), _Cover(g, f, ground)
    heights = np.concatenate([f.heights, g.heights])
    order = np.argsort(-heights, kind="stable")
    longest = (-1.0, DIAGONAL, DIAGONAL)
    for height, second in zip(heights[order], (order >= len(f.heights)).tolist(), strict=True):
        if height <= longest[0]:
            break
        if growth := covers[second].extend(longest[0]):
            longest = (growth[0], growth[2], growth[1]) if second else growth
    return longest


def narrowest(f: Bars, g: Bars, ground: float) -> Pairs:
    """A matching whose longest move is as short as can be."""
    radius = longest_move(f, g, ground)[0]
    needy = (f.heights > radius).astype(float)[:, None] + (g.heights > radius)
    served = np.where(separations(f, g, ground) <= radius, -needy, 0)
    rows, columns = linear_sum_assignment(served)
    useful = served[rows, columns] < 0
    return rows[useful], columns[useful]
