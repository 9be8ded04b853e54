"""Sites from GeoJSON."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsets.extras import require
from jaxsets.io.files import PathLike, reading, text_of
from jaxsets.sites import Polygons

MAX_BYTES = 2**24
MAX_COORDINATE = 1e15
PLANAR = "planar"
WGS84 = "OGC:CRS84"
# WGS 84, ETRS89 and NAD83, as files name them.
IN_DEGREES = re.compile(r"CRS:?84|\b(4326|4258|4269)\b", re.I)


def read_site(
    path: PathLike,
    *,
    crs: Any = None,
    exclude: Mapping[str, Any] | None = None,
    setback: float = 0,
    min_spacing: float = 0,
) -> Polygons:
    """The polygons of a GeoJSON file as a site, and its points as those that stand already.

    Features whose properties match ``exclude``, as ``{"kind": "wreck"}``, are exclusion zones.
    Degrees are no lengths, so a file in them needs the map projection ``crs``, as
    ``"EPSG:32632"``. ``crs="planar"`` takes small coordinates as they are.
    """
    import shapely

    with reading(path, MAX_BYTES) as file:
        shapes, properties, source = _features(text_of(file))
        shapes = _in_plane(shapes, source, crs)
        excluded = np.array([bool(exclude) and _matches(p, exclude or {}) for p in properties])
        if exclude and not excluded.any():
            raise ValueError(f"No feature has the properties {dict(exclude)}.")
        kinds = shapely.get_dimensions(shapes)
        if (without_area := (kinds == 1) | (excluded & (kinds != 2))).any():
            raise ValueError(
                f"It holds a {shapes[without_area][0].geom_type}, which has no area. "
                "Buffer it to a polygon, or remove it."
            )
        parcels, fixed = (
            shapes[(kinds == 2) & ~excluded],
            shapely.get_coordinates(shapes[kinds == 0]),
        )
        site = Polygons(list(parcels), list(shapes[excluded]), setback, min_spacing, fixed=fixed)
        if exclude is None:
            _refuse_nested(parcels)
        return site


def _features(text: str) -> tuple[np.ndarray, list[dict[str, Any]], str | None]:
    """Each simple geometry, its feature's properties, and the system that the file names."""
    import shapely

    try:
        document = json.loads(text)
        features = document.get("features", [document])
        named = (document.get("crs") or {}).get("properties", {}).get("name")
        shapes, properties = [], []
        for feature in features:
            if (geometry := feature.get("geometry", feature)) is not None:
                parts = shapely.get_parts(shapely.from_geojson(json.dumps(geometry)))
                shapes += list(shapely.force_2d(parts))
                properties += [dict(feature.get("properties") or {})] * len(parts)
    except json.JSONDecodeError as error:
        raise ValueError(f"It is not JSON: {error}.") from error
    except (AttributeError, RecursionError, TypeError, ValueError, shapely.GEOSException) as error:
        raise ValueError(f"It is not GeoJSON: {error!s:.200}") from error
    if not any(shapely.get_dimensions(shape) == 2 for shape in shapes):
        raise ValueError("It holds no polygon.")
    if np.abs(shapely.get_coordinates(shapes)).max(initial=0) > MAX_COORDINATE:
        raise ValueError(f"It has a coordinate beyond {MAX_COORDINATE:g}, which no map has.")
    return np.array(shapes), properties, None if named is None else str(named)


def _in_plane(shapes: np.ndarray, source: str | None, crs: Any) -> np.ndarray:
    import shapely

    small = (np.abs(shapely.get_coordinates(shapes)) <= [180, 90]).all()
    in_degrees = small and (source is None or IN_DEGREES.search(source))
    if crs is None and in_degrees:
        raise ValueError(
            "Its coordinates seem to be degrees, in which no spacing or setback holds. Name a map "
            f'projection, as crs="EPSG:32632", or pass crs="{PLANAR}" if they are lengths.'
        )
    if crs is None or crs == PLANAR:
        return shapes
    if source is None and not small:
        raise ValueError("Its coordinates are no degrees, and it names no system. Leave crs= out.")
    pyproj = require("pyproj", "maps")
    try:
        if not pyproj.CRS(crs).is_projected:
            raise ValueError(f"crs must be a map projection, and {crs!r} is none.")
        project = pyproj.Transformer.from_crs(source or WGS84, crs, always_xy=True).transform
    except pyproj.exceptions.ProjError as error:
        raise ValueError(f"There is no way from {source or WGS84!r} to {crs!r}.") from error
    return shapely.transform(shapes, project, interleaved=False)


def _matches(properties: dict[str, Any], exclude: Mapping[str, Any]) -> bool:
    """A list stands for any of its values."""
    return all(
        name in properties
        and properties[name] in (value if isinstance(value, list | tuple) else [value])
        for name, value in exclude.items()
    )


def _refuse_nested(parcels: np.ndarray) -> None:
    """A polygon inside another adds no land, so it was most likely meant to take some away."""
    import shapely

    valid = shapely.make_valid(parcels)
    inner, outer = shapely.STRtree(valid).query(valid, "within")
    if (inner != outer).any():
        raise ValueError(
            "One of its polygons lies within another. Mark exclusion zones by a property, as "
            'exclude={"kind": "wreck"}, or pass exclude={} if all are land.'
        )
