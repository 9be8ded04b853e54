"""Simplicial complexes on the host. Ripser takes flag complexes, so others are subdivided."""

import itertools
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Int


class Flag(NamedTuple):
    """A graph that stands for a complex: each of its cliques is a simplex."""

    #: The simplex of which each vertex is the centre, filled up with its first vertex.
    cells: Int[np.ndarray, "vertices width"]
    edges: Int[np.ndarray, "edges 2"]


class Complex(NamedTuple):
    """For each dimension, its simplices as sorted rows, and the rows of their facets."""

    simplices: list[Int[np.ndarray, "count vertices"]]
    facets: list[Int[np.ndarray, "count vertices"]]

    @staticmethod
    def of(vertices: int, tops: np.ndarray, highest: int) -> Complex:
        """With the faces of these rows up to a dimension. A row may repeat a vertex."""
        tops, width = np.sort(tops, 1), min(tops.shape[1], highest + 1)
        simplices, facets, keys = [np.arange(vertices)[:, None]], [np.zeros((vertices, 0), int)], []

        def key(rows: np.ndarray) -> np.ndarray:
            """From the row of all but the last vertex, which keeps it far below 2^63."""
            return row_of(rows[:, :-1]) * vertices + rows[:, -1]

        def row_of(rows: np.ndarray) -> np.ndarray:
            return (
                rows[:, 0]
                if rows.shape[1] == 1
                else keys[rows.shape[1] - 2].searchsorted(key(rows))
            )

        for size in range(2, width + 1):
            faces = tops[:, list(itertools.combinations(range(tops.shape[1]), size))].reshape(
                -1, size
            )
            faces = faces[(faces[:, 1:] != faces[:, :-1]).all(1)]
            distinct, first = np.unique(key(faces), return_index=True)
            keys.append(distinct)
            simplices.append(faces := faces[first])
            facets.append(np.column_stack([row_of(np.delete(faces, k, 1)) for k in range(size)]))
        return Complex(simplices, facets)

    def subdivided(self) -> Flag:
        """By barycentres: a vertex for each simplex, and an edge from it to each of its faces."""
        starts, edges = np.cumsum([0, *map(len, self.simplices)]), [np.zeros((0, 2), int)]
        for k in range(1, len(self.simplices)):
            own = faces = np.arange(len(self.simplices[k]))[:, None]
            for lower in reversed(range(k)):
                faces = self.facets[lower + 1][faces].reshape(
                    len(own), faces.shape[1] * (lower + 2)
                )
                # A face is reached through each of the facets that hold it.
                faces = np.sort(faces, 1)[:, :: k - lower]
                edges.append(_joined(starts[lower] + faces, starts[k] + own))
        return _flag(self.simplices, edges)

    def flagged(self, highest: int) -> Flag:
        """With the same homology up to this dimension, and no more subdivision than it takes."""
        if len(self.simplices) == 1 or (highest > 1 and len(self.simplices) > 2):
            return self.subdivided()
        vertices, edges = self.simplices[:2]
        if highest == 0:
            return _flag([vertices], [edges])
        triangles, sides = (part[2] if len(part) > 2 else np.zeros((0, 3), int) for part in self)
        # Three edges around a hole would fill it. One gets a midpoint, and its triangles a centre.
        is_split = self._triangles_over_edges() != np.bincount(sides[:, 1], minlength=len(edges))
        has_centre, midpoints = is_split[sides].any(1), len(vertices) + is_split.cumsum() - 1
        centres = len(vertices) + is_split.sum() + np.arange(has_centre.sum())[:, None]
        sides = sides[has_centre]
        joins = [
            edges[~is_split],
            _joined(edges[is_split], midpoints[is_split, None]),
            _joined(triangles[has_centre], centres),
            _joined(midpoints[sides], centres)[is_split[sides].ravel()],
        ]
        return _flag([vertices, edges[is_split], triangles[has_centre]], joins)

    def _triangles_over_edges(self) -> np.ndarray:
        """For each edge from a to c, how many b between those have an edge to both; or -1."""
        edges, n = self.simplices[1], len(self.simplices[0])
        onward = scipy.sparse.csr_array((np.ones(len(edges)), edges.T), (n, n))
        # Around a hub, counting would take longer than splitting every edge.
        if not len(edges) or onward.sum(0) @ onward.sum(1) > 64 * len(edges):
            return np.full(len(edges), -1)
        return (onward @ onward)[*edges.T]


def widened(cells: np.ndarray, width: int) -> np.ndarray:
    """Each row filled up with its first vertex."""
    return cells[:, [*range(cells.shape[1]), *[0] * (width - cells.shape[1])]]


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(first, second), -1).reshape(-1, 2)


def _flag(cells: list[np.ndarray], edges: list[np.ndarray]) -> Flag:
    width, joined = cells[-1].shape[1], np.concatenate(edges)
    filled = [widened(each, width) for each in cells]
    return Flag(np.concatenate(filled), joined[np.lexsort(joined.T[::-1])])
