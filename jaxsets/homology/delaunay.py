"""The alpha filtration, as radii of smallest enclosing balls on the Delaunay triangulation.

That has the same diagrams as the alpha complex itself (Bauer and Edelsbrunner, 2017).
"""

import dataclasses
import functools
import importlib
import importlib.util
import itertools
import math
import operator

import numpy as np
import scipy

from jaxsets.core.limits import check_memory
from jaxsets.core.numerics import Values, is_traced, namespace, safe_sqrt
from jaxsets.homology import solvers
from jaxsets.homology.complexes import Complex, widened
from jaxsets.homology.filtration import Filtration, Pairs, check_cloud
from jaxsets.ops.solvers import NOWHERE

#: What the triangulation and its reduction take for each point, by dimension.
POINT_BYTES = {2: 2_000, 3: 20_000}
# Points on one sphere give bars that are this share of the cloud's size, and should have no length.
ROUNDING = 1e-10


@dataclasses.dataclass(frozen=True)
class Alpha(Filtration):
    """An item is the points and a mask. A cell is the simplex that holds up the enclosing ball."""

    def width(self, data: Values) -> int:
        return data.shape[1] + 1

    def most_bars(self, dimension: int, *item: Values) -> int:
        n, d = item[0].shape
        # There are under 2n triangles in the plane, and in space under n^2 / 2 edges or tetrahedra.
        return (
            n if dimension == 0 else 0 if dimension >= d else 2 * n if d == 2 else math.comb(n, 2)
        )

    def check_size(self, highest: int, *item: Values) -> None:
        n, d = item[0].shape
        request = f"The alpha complex of {n:,} points"
        check_memory(n * POINT_BYTES[d], request, "Subsample the cloud.", on_host=True)

    def check(self, *item: np.ndarray) -> None:
        check_cloud(*item)

    def pairs(self, dimensions: tuple[int, ...], *item: np.ndarray) -> Pairs:
        (data, mask), width = item, self.width(item[0])
        points, first = np.unique(data[mask], axis=0, return_index=True)
        rows = np.append(np.flatnonzero(mask)[first], NOWHERE)
        if len(points) < 2:
            return Pairs(
                np.zeros(len(points), int),
                *(np.full((len(points), width), r) for r in rows[[0, -1]]),
            )
        points -= points[0]
        solve = _by_gudhi if _has_gudhi() else _by_ripser
        found, births, deaths = solve(points, dimensions)
        essential = deaths[:, :1] == NOWHERE
        births, deaths = (rows[_supports(cells, points)] for cells in (births, deaths))
        return Pairs(found, births, np.where(essential, NOWHERE, deaths))

    def values(self, cells: Values, data: Values) -> Values:
        centres, _ = _circumspheres(cells, data)
        squares = _dot(centres, centres)
        return safe_sqrt(squares) if is_traced(squares) else np.sqrt(squares)

    def resolution(self, *item: np.ndarray) -> float:
        points = item[0][item[1]]
        return ROUNDING * float(np.ptp(points, axis=0).max()) if len(points) else 0.0


def _circumspheres(cells: Values, points: Values) -> tuple[Values, list[tuple[Values, ...]]]:
    """Centres as ``[d, cells]``, from each cell's first vertex; and an orthogonal basis of it.

    That is each edge from that vertex, its part that is normal to the earlier ones, and its square.
    The normal equations would square the condition of a thin simplex.
    """
    xp, (first, *others) = namespace((cells, points)), cells.T
    centre, basis = xp.zeros_like(origin := points.take(first, 0).T), []
    for other in others:
        edge = points.take(other, 0).T - origin
        normal = edge - sum(_dot(edge, n) / square * n for _, n, square in basis)
        square = xp.where(other != first, _dot(normal, normal), 1)
        centre = centre + _dot(edge / 2 - centre, edge) / square * normal
        basis.append((edge, normal, square))
    return centre, basis


def _dot(left: Values, right: Values) -> Values:
    return functools.reduce(operator.add, left * right)


@np.errstate(all="ignore")
def _enclosed(cells: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The squared radius of each simplex that holds its circumcentre, and otherwise 0."""
    (centre, basis), shares = _circumspheres(cells, points), []
    rest = centre
    for edge, normal, square in reversed(basis):
        shares.append(_dot(rest, normal) / square)
        rest = rest - shares[-1] * edge
    return np.where((np.min(shares, 0) >= 0) & (sum(shares) <= 1), _dot(centre, centre), 0)


def _supports(cells: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The face that has each cell's smallest enclosing ball, filled up with its first vertex."""
    width, sizes = cells.shape[1], 1 + (cells[:, 1:] != cells[:, :1]).sum(1)
    supports = cells.copy()
    for size in range(3, width + 1):
        own = cells[sizes == size]
        faces = [f for k in range(2, size + 1) for f in itertools.combinations(range(size), k)]
        largest = np.argmax([_enclosed(own[:, face], points) for face in faces], 0)
        filled = np.array([face + face[:1] * (width - len(face)) for face in faces])
        supports[sizes == size] = np.take_along_axis(own, filled[largest], 1)
    return supports


@functools.cache
def _has_gudhi() -> bool:
    return importlib.util.find_spec("gudhi") is not None


def _by_gudhi(points: np.ndarray, dimensions: tuple[int, ...]) -> Pairs:
    """Several times faster, where it has a build."""
    tree = importlib.import_module("gudhi").DelaunayCechComplex(points).create_simplex_tree()
    tree.compute_persistence(homology_coeff_field=2, persistence_dim_max=False)
    cells = [
        cell for pair in tree.persistence_pairs() if len(pair[0]) - 1 in dimensions for cell in pair
    ]
    sizes, places = np.fromiter(map(len, cells), int)[:, None], np.arange(points.shape[1] + 1)
    vertices = np.fromiter(itertools.chain(*cells, [NOWHERE]), int)
    starts = np.where(sizes, sizes.cumsum(0) - sizes, -1)
    births, deaths = (
        vertices[starts + places * (places < sizes)].reshape(-1, 2, len(places)).swapaxes(0, 1)
    )
    return Pairs((births[:, 1:] != births[:, :1]).sum(1), births, deaths)


def _by_ripser(points: np.ndarray, dimensions: tuple[int, ...]) -> Pairs:
    (n, d), highest = points.shape, min(max(dimensions), points.shape[1] - 1)
    # Qhull joggles the points, which settles any that lie on one sphere or in one plane.
    tops = scipy.spatial.Delaunay(points, qhull_options="QJ").simplices if n > d + 1 else [range(n)]
    triangulation, squares = Complex.of(n, np.array(tops, int), highest + 1), [np.zeros(n)]
    for simplices, facets in list(zip(*triangulation, strict=True))[1:]:
        squares.append(np.maximum(_enclosed(simplices, points), squares[-1][facets].max(1)))
    order = np.concatenate(squares).argsort(kind="stable")
    cells, edges = triangulation.subdivided()
    found, births, deaths = solvers.of_vertices(order.argsort(), edges, highest)
    cells = np.vstack([widened(cells[order], d + 1), np.full(d + 1, NOWHERE)])
    return Pairs(found, cells[births], cells[deaths])
