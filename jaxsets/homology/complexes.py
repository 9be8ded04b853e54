"""Simplicial complexes on the host. Ripser takes flag complexes, so others are subdivided."""

import itertools
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Int

from jaxsets.homology import solvers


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

    def is_flag(self, highest: int) -> bool:
        """Whether its edges alone are known to give its homology up to this dimension."""
        if highest == 0 or len(self.simplices) == 1:
            return True
        edges, n = self.simplices[1], len(self.simplices[0])
        onward = scipy.sparse.csr_array((np.ones(len(edges)), edges.T), (n, n))
        # Around a hub, counting triangles would take longer than subdividing.
        if onward.sum(0) @ onward.sum(1) > 64 * len(edges):
            return False
        triangles = len(self.simplices[2]) if len(self.simplices) > 2 else 0
        if ((onward @ onward) * onward).sum() != triangles:
            return False
        # The four triangles of a hollow tetrahedron would close at once.
        return highest == 1 or not triangles

    def persistence(self, ranks: list[np.ndarray], highest: int) -> solvers.Ranks:
        """Of any filtration, by barycentric subdivision: an edge joins a simplex to each face."""
        starts = np.cumsum([0, *map(len, self.simplices)])
        edges = [np.zeros((0, 2), int)]
        for k in range(1, len(self.simplices)):
            own = faces = np.arange(len(self.simplices[k]))[:, None]
            for lower in reversed(range(k)):
                # Each face is reached once for each order of the vertices that it lacks.
                faces = self.facets[lower + 1][faces].reshape(
                    len(own), faces.shape[1] * (lower + 2)
                )
                faces = np.sort(faces, 1)[:, :: k - lower]
                ends = np.broadcast_arrays(starts[lower] + faces, starts[k] + own)
                edges.append(np.stack(ends, -1).reshape(-1, 2))
        joined, flat = np.concatenate(edges), np.concatenate(ranks)
        joined = joined[np.argsort(joined[:, 0], kind="stable")]
        return solvers.of_graph(flat, joined, flat[joined[:, 1]], highest)
