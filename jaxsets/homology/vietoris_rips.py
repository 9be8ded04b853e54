"""The Vietoris-Rips filtration of a cloud, or of a matrix of distances."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
import scipy

from jaxsets.core.limits import check_memory
from jaxsets.core.numerics import Values, is_traced, namespace, safe_sqrt
from jaxsets.homology import solvers
from jaxsets.homology.filtration import Filtration, Pairs, check_cloud, refuse
from jaxsets.ops.solvers import NOWHERE

#: What the solver and its input take for each edge, and for each simplex of the top dimension.
EDGE_BYTES, SIMPLEX_BYTES = 96, 16
ASYMMETRY = 1e-3
ADVICE = "Subsample it, lower the dimension, give threshold=, or in 2 or 3 dimensions use alpha."


@dataclasses.dataclass(frozen=True)
class Rips(Filtration):
    """An item is the points or the matrix, and a mask. A cell is its longest edge."""

    precomputed: bool
    threshold: float

    def width(self, data: Values) -> int:
        return 2

    def most_bars(self, dimension: int, *item: Values) -> int:
        # So many simplices of a full complex make a cycle.
        n = len(item[0])
        return math.comb(max(n - 1, 0), dimension + 1) if dimension else n

    def check_size(self, highest: int, *item: Values) -> None:
        n = len(item[0])
        if self.threshold == math.inf and not self.precomputed:
            _check_room(np.full(n, n - 1), highest)

    def check(self, *item: np.ndarray) -> None:
        data, mask = item
        if not self.precomputed:
            check_cloud(data, mask)
            return
        with np.errstate(invalid="ignore"):
            apart = ~np.eye(len(data), dtype=bool)
            refuse(apart & ~(data >= 0), "Entry", "is negative or NaN, and so no distance.")
            slack = ASYMMETRY * data.max(initial=0, where=np.isfinite(data))
            refuse(np.abs(data - data.T) > slack, "Entry", "differs from its mirror image.")

    def pairs(self, dimensions: tuple[int, ...], *item: np.ndarray) -> Pairs:
        (data, mask), highest = item, max(dimensions)
        n = len(rows := np.flatnonzero(mask))
        if n < 2:
            return Pairs(np.zeros(n, int), np.repeat(rows[:, None], 2, 1), np.full((n, 2), NOWHERE))
        if self.threshold < math.inf and not self.precomputed:
            found, edges = _of_neighbours(data[rows], self.threshold, highest)
        elif self.precomputed:
            lengths = scipy.spatial.distance.squareform(data, checks=False)
            found, edges = _of_lengths(lengths, n, self.threshold, highest)
        else:
            found, edges = _of_lengths(
                scipy.spatial.distance.pdist(data[rows]), n, math.inf, highest
            )
        dimension, birth, death = found
        # A component is born at 0, as an edge from a point to itself.
        births = np.where(dimension[:, None] == 0, rows[0], rows[edges(birth)])
        return Pairs(
            dimension, births, np.where(death[:, None] == NOWHERE, NOWHERE, rows[edges(death)])
        )

    def values(self, cells: Values, data: Values) -> Values:
        i, j = cells.T
        if self.precomputed:
            # Both halves of the matrix get a gradient, so a step keeps it symmetric.
            return namespace(cells).where(i == j, 0, data[i, j] / 2 + data[j, i] / 2)
        squares = ((data[i] - data[j]) ** 2).sum(1)
        return safe_sqrt(squares) if is_traced(squares) else np.sqrt(squares)


type Found = tuple[solvers.Ranks, Callable[[np.ndarray], np.ndarray]]


def _of_lengths(lengths: np.ndarray, n: int, threshold: float, highest: int) -> Found:
    """The ranks of the bars' ends, and a function from ranks to edges."""
    starts = np.cumsum(np.arange(n, 0, -1)) - n

    def ends(places: np.ndarray) -> np.ndarray:
        first = starts.searchsorted(places, "right") - 1
        return np.column_stack([first, places - starts[first] + first + 1])

    is_complete = lengths.max() <= min(threshold, np.finfo(float).max)
    if is_complete and highest:
        _check_room(np.full(n, n - 1), highest)
        order, ranks = _ranked(lengths)
        return solvers.of_all_edges(ranks, highest), lambda at: ends(order[at])
    if is_complete:
        # Longer edges than those of a minimum spanning tree join nothing.
        threshold = scipy.cluster.hierarchy.single(lengths)[-1, 2]
    [kept] = np.nonzero(lengths <= min(threshold, np.finfo(float).max))
    return _of_edges(n, ends(kept), lengths[kept], highest)


def _of_neighbours(points: np.ndarray, threshold: float, highest: int) -> Found:
    tree = scipy.spatial.KDTree(points)
    _check_room(tree.query_ball_point(points, threshold, return_length=True) - 1, highest)
    edges = tree.query_pairs(threshold, output_type="ndarray")
    edges = edges[np.argsort(edges @ [len(points), 1])]
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
    return _of_edges(len(points), edges, lengths, highest)


def _of_edges(n: int, edges: np.ndarray, lengths: np.ndarray, highest: int) -> Found:
    _check_room(np.bincount(edges.ravel(), minlength=n), highest)
    order, ranks = _ranked(lengths)
    found = solvers.of_graph(np.zeros(n, int), edges, 1 + ranks, highest)
    return found, np.vstack([[0, 0], edges[order]]).__getitem__


def _ranked(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ties are broken, so that the solver's float32 values name their edges exactly."""
    order, ranks = lengths.argsort(), np.empty(len(lengths), np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    return order, ranks


def _check_room(degrees: np.ndarray, highest: int) -> None:
    simplices = sum(
        scipy.special.binom(degrees.clip(k), k).sum() / (k + 1) for k in range(2, highest + 1)
    )
    size = EDGE_BYTES * degrees.sum() / 2 + SIMPLEX_BYTES * simplices
    request = f"Dimension {highest} of the Rips complex on {len(degrees):,} points"
    check_memory(size, request, ADVICE, on_host=True)
    solvers.check_indices(len(degrees), highest)
