"""Sites bounded by polygons. Shapely prepares the geometry, and is imported on first use."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from jaxsets.core import arguments
from jaxsets.core.sets import Sets
from jaxsets.sites.convex import plane_packing_bound
from jaxsets.sites.edges import Edges
from jaxsets.sites.frame import Region
from jaxsets.sites.framing import local_unit
from jaxsets.sites.site import Coordinates, Site

if TYPE_CHECKING:
    from shapely import Geometry, Polygon

MAX_CORNERS = 20_000
# Sides of the polygon that stands in for a setback's arc around a corner.
ARC_SIDES = 16
#: A gap between polygons is a crack up to this share of the root of their area: 10 cm for 1 km².
CRACK = 1e-4

#: A ring of corners, Shapely geometry, or any nesting of those.
type Shapes = Coordinates | Geometry | Iterable[Shapes]
type Rings = tuple[np.ndarray, ...]


class Polygons(Site):
    """The union of ``boundaries`` less the ``exclusions``, and ``setback`` from all their edges.

    Args:
        boundaries: The land: a ``[k, 2]`` array of corners in order, Shapely geometry, or a list
            of those. Polygons may be concave, disjoint or overlapping, and their holes are kept.
        exclusions: Zones to leave out, in the same forms. By default none.
        setback: The least distance from a point to any edge, an exclusion's too. By default 0.
        min_spacing: The least distance between two points, and from each to the fixed points.
            By default 0.
        fixed: ``[k, 2]`` points that stand already, inside the region or not. By default none.

    >>> field = [[0, 0], [9, 0], [9, 4], [4, 4], [4, 9], [0, 9]]
    >>> site = Polygons([field], exclusions=[[[1, 1], [3, 1], [2, 3]]], setback=0.5)
    >>> site.feasible([[[6, 2]], [[6, 6]], [[2, 2]], [[6, 0.4]]]).tolist()
    [True, False, False, False]
    """

    #: Each polygon as its rings: the outer one, then its holes.
    boundaries: tuple[Rings, ...]
    exclusions: tuple[Rings, ...]
    setback: float

    def __init__(
        self,
        boundaries: Shapes,
        exclusions: Shapes = (),
        setback: float = 0,
        min_spacing: float = 0,
        *,
        fixed: Sets | None = None,
    ) -> None:
        parcels, zones = _read("boundaries", boundaries), _read("exclusions", exclusions)
        setback = arguments.length("setback", setback)
        if not parcels:
            raise ValueError("boundaries must hold at least one polygon.")
        if (corners := sum(len(r) for rings in parcels + zones for r in rings)) > MAX_CORNERS:
            raise ValueError(
                f"The polygons have {corners:,} corners, and a site may have {MAX_CORNERS:,}. "
                "Reduce them with shapely.simplify."
            )
        self._store(2, min_spacing, fixed, boundaries=parcels, exclusions=zones, setback=setback)
        if self._land.is_empty:
            raise ValueError("The exclusions cover all of the boundaries.")
        unit = local_unit(self.size)
        if _eroded(self._local(self.centre, unit), setback / unit).is_empty:
            raise ValueError(f"A setback of {setback:g} leaves no room on this site.")

    @functools.cached_property
    def _land(self) -> Geometry:
        parcels = _union("boundaries", self.boundaries)
        return parcels.difference(_union("exclusions", self.exclusions))

    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = np.reshape(self._land.bounds, (2, 2))
        return lower, upper

    def _local(self, origin: np.ndarray, unit: float) -> Geometry:
        import shapely

        return shapely.transform(self._land, lambda points: (points - origin) / unit)

    def _rings(self) -> list[np.ndarray]:
        return _rings(self._land)

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("boundaries", "exclusions"):
            self._concrete_arguments(f"Reading .{name}")
        raise AttributeError(f"Polygons has no attribute {name!r}.")

    def _shifted(self, offset: np.ndarray) -> dict[str, object]:
        return {
            name: [[ring + offset for ring in rings] for rings in getattr(self, name)]
            for name in ("boundaries", "exclusions")
        }

    def _region(self, origin: np.ndarray, unit: float, margin: np.ndarray | None) -> Region:
        import shapely

        land, setback = self._local(origin, unit), self.setback / unit
        if margin is None:
            return Edges.padded(_segments(land), setback, np.zeros((0, 3, 2)), np.zeros(0))
        # Simplifying removes edges as short as the margin, and may use up a quarter of it.
        inset = float(np.linalg.norm(margin))
        inner = shapely.simplify(_eroded(land, setback + 1.25 * inset), inset / 4)
        if inner.is_empty:
            raise ValueError("This site is too narrow for the floating type. Use 64-bit mode.")
        tiles = shapely.get_parts(shapely.constrained_delaunay_triangles(inner))
        corners, areas = shapely.get_coordinates(tiles).reshape(-1, 4, 2), shapely.area(tiles)
        return Edges.padded(_segments(inner), 0.0, corners[:, :3], areas)

    def _log_volume(self) -> float:
        return math.log(self._land.area)

    def _packing_bound(self) -> float:
        import shapely

        unit = local_unit(self.size)
        spacing = self.min_spacing / unit
        # Shapely's own erosion is quick, and a little less of it holds every feasible point.
        land = self._local(self.centre, unit).buffer(-0.98 * self.setback / unit)
        hulls = shapely.convex_hull(shapely.get_parts(land))
        by_hulls = sum(plane_packing_bound(h.area / spacing**2, h.length / spacing) for h in hulls)
        return min(by_hulls, land.buffer(0.51 * spacing).area / (math.pi * spacing**2 / 4))


def _read(name: str, shapes: Shapes) -> tuple[Rings, ...]:
    """Polygons as open rings of corners, from whichever form the caller holds."""
    polygons = []
    for i, given in enumerate(_polygons(name, shapes)):
        rings = [arguments.positions(f"{name}[{i}]", ring, 2) for ring in given]
        rings = [r[:-1] if len(r) > 1 and (r[0] == r[-1]).all() else r for r in rings]
        if min(map(len, rings)) < 3:
            raise ValueError(f"{name}[{i}] needs at least 3 corners, not {min(map(len, rings))}.")
        polygons.append(tuple(rings))
    return tuple(polygons)


def _polygons(name: str, shapes: Shapes) -> Iterator[list[Shapes]]:
    import shapely

    if isinstance(shapes, shapely.Polygon):
        if not shapes.is_empty:
            yield [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapes)]
    elif (parts := getattr(shapes, "geoms", None)) is not None:
        for part in parts:
            yield from _polygons(name, part)
    elif isinstance(shapes, shapely.Geometry):
        raise ValueError(
            f"{name} holds a {shapes.geom_type}, which has no area. Use .buffer(width)."
        )
    elif _depth(shapes) == 2:
        yield [shapes]
    elif shapes is not None:
        if isinstance(shapes, str | dict) or not np.iterable(shapes):
            raise ValueError(f"{name} must hold [k, 2] arrays or Shapely polygons, not {shapes!r}.")
        for shape in shapes:
            yield from [list(shape)] if _depth(shape) == 3 else _polygons(name, shape)


def _depth(value: Any) -> float:
    """How deeply numbers are nested: 2 in a ring, and 3 in a polygon with holes."""
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object):
        return 1 + _depth(value[0]) if len(value) else math.nan
    return getattr(value, "ndim", 0 if isinstance(value, int | float) else math.nan)


def _union(name: str, polygons: tuple[Rings, ...]) -> Geometry:
    import shapely

    shapes = [shapely.Polygon(rings[0], rings[1:]) for rings in polygons]
    for i, shape in enumerate(shapes):
        if not shape.is_valid:
            # Surveyed outlines often cross themselves by a hair, which changes no area.
            shapes[i] = shapely.make_valid(shape, method="structure", keep_collapsed=False)
            if not abs(shapes[i].area - shape.area) < 1e-4 * shape.area:
                raise ValueError(
                    f"{name}[{i}] is not a valid polygon: {shapely.is_valid_reason(shape)}. "
                    "List its corners in order around it."
                )
    return _without_cracks(shapes)


def _without_cracks(shapes: list[Polygon]) -> Geometry:
    """The union. A corner rounded off a neighbour's edge would leave a crack, with a setback."""
    import shapely

    union = shapely.union_all(shapes)
    if len(shapes) < 2:
        return union
    width = CRACK * math.sqrt(union.area)
    grown = shapely.buffer(shapes, width / 2, quad_segs=2)
    first, second = shapely.STRtree(grown).query(grown, "intersects")
    first, second = first[first < second], second[first < second]
    if not first.size:
        return union
    # Only between two polygons: a narrow slit or hole in one was drawn on purpose.
    wide = shapely.buffer(shapes, width, quad_segs=2)
    seams = shapely.union_all(shapely.intersection(wide[first], wide[second]))
    # What lies outside grows back a little further, so that no patch shares an edge with the land.
    outside = shapely.difference(union.envelope.buffer(3 * width), shapely.union_all(grown))
    patches = shapely.difference(seams, outside.buffer(0.501 * width, join_style="mitre"))
    mended = shapely.union_all([*shapes, *_with_area(patches)])
    # Where a crack's sides cross just beyond its patch, they enclose a speck.
    mended = shapely.union_all(
        [
            shapely.Polygon(part.exterior, [h for h in part.interiors if not seams.covers(h)])
            for part in _with_area(mended)
        ]
    )
    had_cracks = union.length - mended.length > width or len(_rings(mended)) < len(_rings(union))
    return mended if had_cracks else union


def _with_area(geometry: Geometry) -> list[Polygon]:
    import shapely

    return [part for part in shapely.get_parts(geometry) if part.area]


def _rings(land: Geometry) -> list[np.ndarray]:
    import shapely

    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(land)))
    return [shapely.get_coordinates(ring) for ring in rings]


def _segments(land: Geometry) -> np.ndarray:
    """All edges that have a length, as ``[edges, 2, 2]``."""
    segments = np.concatenate([np.stack([ring[:-1], ring[1:]], 1) for ring in _rings(land)])
    return segments[(segments[:, 0] != segments[:, 1]).any(-1)]


def _eroded(land: Geometry, distance: float) -> Geometry:
    """The land less a strip along each edge. Shapely's buffer would cut into the arcs."""
    import shapely

    if not distance:
        return land
    segments = _segments(land) @ [1, 1j]
    headings = np.exp(1j * np.angle(segments[:, 1:] - segments[:, :1]))
    turns = np.pi * ((2 * np.arange(ARC_SIDES // 2) + 1) / ARC_SIDES - 0.5)
    cap = headings * np.exp(1j * turns) * distance / math.cos(math.pi / ARC_SIDES)
    strips = np.hstack([segments[:, 1:] + cap, segments[:, :1] - cap])
    strips = shapely.polygons(np.stack([strips.real, strips.imag], -1))
    return shapely.difference(land, shapely.union_all(strips))
