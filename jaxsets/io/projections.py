"""Shapes from a file's system of coordinates to a plane whose unit is a metre on the ground."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from jaxsets.core.extras import require
from jaxsets.io.files import quoted
from jaxsets.sites.polygons import MAX_CORNERS

if TYPE_CHECKING:
    from pyproj import CRS

#: Whatever pyproj takes for a system, such as "EPSG:32632" or 32632.
type System = str | int | CRS
#: From ``[n, 2]`` positions to others.
type Transform = Callable[[np.ndarray], np.ndarray]

PLANAR = "planar"
WGS84 = "OGC:CRS84"
#: National grids keep within this, and UTM does up to 600 km from its meridian.
MAX_SCALE_ERROR = 0.005
#: Metres by which chords may stray from a projected edge: the first that the corner limit allows.
SAGS = 0.01 * 2.0 ** np.arange(7)

# Two kinds of system are known without pyproj: the usual degrees, and UTM zones on WGS 84, ETRS89,
# NAD83, GDA94 and GDA2020.
USUAL_DEGREES = re.compile(r"CRS:?84|\b(4326|4258|4269)\b", re.I)
UTM = re.compile(
    r".*EPSG\W+(?:[0-9.]+[:/])?"
    r"(32[67](0[1-9]|[1-5]\d|60)|258(2[89]|3[0-7])|269(0[1-9]|1\d|2[0-3])|(283|78)(49|5[0-6]))",
    re.I,
)
AS_THEY_ARE = f'crs="{PLANAR}" takes the coordinates as they are.'


def in_metres(shapes: np.ndarray, source: str | None, target: System | None) -> np.ndarray:
    """The shapes in the ``target`` projection, or else as they are, if lengths hold there."""
    import shapely

    if target == PLANAR:
        return shapes
    positions = shapely.get_coordinates(shapes)
    if target is None:
        _check_as_written(positions, source)
        return shapes
    _check_source(positions, source)
    start, end = _system(source or WGS84), _system(target)
    if not end.is_projected:
        raise ValueError(f"crs must be a map projection, and {target!r} is none.")
    _check_scale(positions, start, end)
    project = _transform(start, end)
    return shapely.transform(_densified(shapes, project, start.is_geographic), project)


def one_system(named: Iterable[str | None], noun: str) -> str | None:
    """The system that some of a file's parts name, if any do."""
    source, *others = set(named) - {None} or {None}
    if others:
        raise ValueError(f"Its {noun} name different systems of coordinates. Save all in one.")
    return source


def to_degrees(positions: np.ndarray, source: System) -> np.ndarray:
    """Longitude and latitude on WGS 84, the only system of RFC 7946."""
    places = _transform(_system(source), _system(WGS84))(positions)
    if not (np.isfinite(places).all() and (np.abs(places) <= [180, 90]).all()):
        raise ValueError(f"The layout has a point that is not on the Earth in {source}.")
    return places


def projected(positions: np.ndarray, source: str | None, target: System) -> np.ndarray:
    """From a file's system, which is WGS 84 unless it names another."""
    if target == PLANAR:
        return positions
    _check_source(positions, source)
    if not np.isfinite(
        moved := _transform(_system(source or WGS84), _system(target))(positions)
    ).all():
        raise ValueError(f"It has a point that {target} cannot hold. Longitude comes first.")
    return moved


def _check_source(positions: np.ndarray, source: str | None) -> None:
    if source is None and not _is_small(positions):
        raise ValueError("Its coordinates are no degrees, and it names no system. Leave crs= out.")


def _is_small(positions: np.ndarray) -> bool:
    return bool((np.abs(positions) <= [180, 90]).all())


def _check_as_written(positions: np.ndarray, source: str | None) -> None:
    # No angle is larger, so such numbers are lengths even in a file that claims degrees.
    could_be_angles = np.abs(positions).max() <= 400
    if source is None:
        in_degrees = _is_small(positions)
    elif USUAL_DEGREES.search(source):
        in_degrees = could_be_angles
    elif UTM.fullmatch(source) and np.abs(positions[:, 0] - 500e3).max() <= 600e3:
        in_degrees = False
    else:
        system = _system(source)
        in_degrees = system.is_geographic and could_be_angles
        if not system.is_geographic:
            _check_scale(positions, system, system)
    if in_degrees:
        raise ValueError(
            "Its coordinates seem to be degrees, in which no spacing or setback holds. Name a map "
            f'projection, as crs="{_utm_zone(positions)}", or pass crs="{PLANAR}" if they are '
            "lengths."
        )


def _system(name: System) -> CRS:
    try:
        pyproj = require("pyproj", "maps")
    except ImportError as error:
        raise ImportError(f"{error}. Without it, {AS_THEY_ARE}") from error
    try:
        system = pyproj.CRS(name)
    except pyproj.exceptions.ProjError, UnicodeError:
        system = None
    if system is None or not (system.is_projected or system.is_geographic):
        raise ValueError(f"{quoted(str(name))} is no known system for maps. {AS_THEY_ARE}")
    return system


def _transform(start: CRS, end: CRS) -> Transform:
    pyproj = require("pyproj", "maps")
    try:
        transformer = pyproj.Transformer.from_crs(start, end, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise ValueError(f"There is no way from {start.name} to {end.name}.") from error
    return lambda positions: np.column_stack(transformer.transform(*positions.T))


def _check_scale(positions: np.ndarray, start: CRS, end: CRS) -> None:
    """Step a metre east and north from each position, and see how far that is on the map."""
    globe = _system(WGS84)
    places = _transform(start, globe)(positions)
    if not (np.isfinite(places).all() and (np.abs(places[:, 1]) <= 90).all()):
        raise ValueError(
            f"It has a position that is not on the Earth in {start.name}. "
            "Longitude or easting comes first."
        )
    project, geodesics, ones = _transform(globe, end), globe.get_geod(), np.ones(len(places))
    assert geodesics is not None
    here, (longitudes, latitudes) = project(places), places.T
    east, north = (
        project(np.column_stack(geodesics.fwd(longitudes, latitudes, bearing * ones, ones)[:2]))
        for bearing in (90, 0)
    )
    way_out = f'Pass crs="{_utm_zone(places)}", the site\'s own UTM zone.'
    if not np.isfinite(np.stack([here, east, north])).all():
        raise ValueError(f"It lies where {end.name} has no finite scale. {way_out}")
    scales = np.linalg.svdvals(np.stack([east - here, north - here], -1)).ravel()
    worst = scales[np.abs(scales - 1).argmax()]
    if abs(worst - 1) > MAX_SCALE_ERROR:
        raise ValueError(
            f"{end.name} has a scale of {worst:.4g} there: a metre on the ground is that many of "
            f"its units, so no spacing or setback would hold. {way_out}"
        )


def _utm_zone(places: np.ndarray) -> str:
    """Longitudes are averaged on the circle, for a site across 180 degrees."""
    longitude = np.angle(np.exp(1j * np.radians(places[:, 0])).mean(), deg=True)
    first = 32601 if places[:, 1].mean() >= 0 else 32701
    return f"EPSG:{first + int((longitude + 180) // 6) % 60}"


def _densified(shapes: np.ndarray, project: Transform, in_degrees: bool) -> np.ndarray:
    """With more corners, since an edge is straight in the file and curved on the map (RFC 7946)."""
    import shapely

    rings, owners = shapely.get_rings(shapes, return_index=True)
    corners, ring_of = shapely.get_coordinates(rings, return_index=True)
    # A ring's closing corner starts an edge of no length, which keeps that corner.
    edges = np.diff(corners, axis=0, append=corners[-1:])
    edges[np.diff(ring_of, append=-1) != 0] = 0
    if in_degrees:
        edges[:, 0] -= 360 * np.round(edges[:, 0] / 360)  # The short way across 180 degrees.
    pieces = _pieces(_sags(corners, edges, project), MAX_CORNERS + len(rings))
    edge_of = np.repeat(np.arange(len(edges)), pieces)
    shares = (np.arange(len(edge_of)) - (pieces.cumsum() - pieces)[edge_of]) / pieces[edge_of]
    dense = corners[edge_of] + shares[:, None] * edges[edge_of]
    rings = shapely.linearrings(dense, indices=ring_of[edge_of])
    return shapely.polygons(rings, indices=owners, out=shapes.copy())


def _sags(corners: np.ndarray, edges: np.ndarray, project: Transform) -> np.ndarray:
    """How far each edge strays from its chord. Across the equator it is an S, straight midway."""
    start, *inner, end = (project(corners + t * edges) @ [1, 1j] for t in np.linspace(0, 1, 5))
    offsets = ((np.array(inner) - start) * np.exp(-1j * np.angle(end - start))).imag
    # An S needs as many pieces as the arc that bends as sharply as its ends.
    return np.abs(offsets[1]) + 4 * np.abs(offsets[0] - offsets[2])


def _pieces(sags: np.ndarray, limit: int) -> np.ndarray:
    """An arc in k pieces sags by 1 / k^2 as much."""
    for allowed in SAGS:
        pieces = np.maximum(np.ceil(np.sqrt(sags / allowed)), 1)
        if pieces.sum() <= limit:
            return pieces.astype(int)
    raise ValueError(
        f"To follow its edges on the map takes more than the {MAX_CORNERS:,} corners that a site "
        "may have. Reduce them with shapely.simplify."
    )
