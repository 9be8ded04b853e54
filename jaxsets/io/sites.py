"""Sites from GeoJSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsets.io.files import PathLike, reading, text_of
from jaxsets.io.projections import System, in_metres
from jaxsets.sites import Polygons

if TYPE_CHECKING:
    from shapely import Geometry

MAX_BYTES = 2**24
MAX_COORDINATE = 1e15

type Properties = dict[str, Any]


def read_site(
    path: PathLike,
    *,
    crs: System | None = None,
    exclude: Mapping[str, Any] | None = None,
    setback: float = 0,
    min_spacing: float = 0,
) -> Polygons:
    """Read a site from GeoJSON: its polygons are the region, and its points are fixed points.

    Args:
        path: A file of at most 16 MiB.
        crs: The map projection to work in, such as ``"EPSG:32632"``, which needs ``jaxsets[maps]``.
            Lengths are metres on the ground, so a file in degrees, feet or a stretched map must
            have one. ``"planar"`` takes coordinates as they are.
        exclude: The properties that mark a feature as an exclusion zone, such as
            ``{"kind": "wreck"}``. A list stands for any of its values. By default there are no
            zones, and a polygon inside another is refused; ``{}`` accepts it.
        setback: The least distance from a point to any edge, by default 0.
        min_spacing: The least distance between points, by default 0.

    Returns:
        A `sites.Polygons`.

    Raises:
        ValueError: The file is malformed or ambiguous. The message names it and the fault.

    >>> import pathlib, tempfile
    >>> field = {"type": "Polygon", "coordinates": [[[0, 0], [4, 0], [0, 3], [0, 0]]]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "site.geojson").write_text(json.dumps(field))
    ...     read_site(f"{folder}/site.geojson", crs="planar").bounds[1].tolist()
    [4.0, 3.0]
    """
    import shapely

    with reading(path, MAX_BYTES) as file:
        written, properties, source = _features(text_of(file))
        shapes = in_metres(written, source, crs)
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
            _refuse_nested(written[kinds == 2])
        return site


def _features(text: str) -> tuple[np.ndarray, list[Properties], str | None]:
    """Each simple geometry, its feature's properties, and the system that the file names."""
    import shapely

    try:
        parts = list(_parts(json.loads(text), {}, None))
    except KeyError as error:
        raise ValueError(f"It is not GeoJSON: an object lacks {error}.") from error
    except json.JSONDecodeError as error:
        raise ValueError(f"It is not JSON: {error}.") from error
    except (
        AttributeError,
        RecursionError,
        TypeError,
        ValueError,
        shapely.GEOSException,
    ) as error:
        raise ValueError(f"It is not GeoJSON: {error!s:.200}") from error
    shapes = [shape for shape, _, _ in parts]
    if not any(shapely.get_dimensions(shape) == 2 for shape in shapes):
        raise ValueError("It holds no polygon.")
    if np.abs(shapely.get_coordinates(shapes)).max(initial=0) > MAX_COORDINATE:
        raise ValueError(f"It has a coordinate beyond {MAX_COORDINATE:g}, which no map has.")
    source, *others = {system for _, _, system in parts} - {None} or {None}
    if others:
        raise ValueError("Its features name different systems of coordinates. Save all in one.")
    return np.array(shapes), [properties for _, properties, _ in parts], source


def _parts(
    node: dict[str, Any], properties: Properties, system: str | None
) -> Iterator[tuple[Geometry, Properties, str | None]]:
    """The simple geometries at any depth, with the properties and the system above each."""
    import shapely

    properties = dict(node.get("properties") or properties)
    if node.get("crs"):
        # Before RFC 7946, any object could name a system, in one of three ways.
        named = node["crs"].get("properties") or {}
        code = f"EPSG:{named['code']}" if "code" in named else None
        name = named.get("name") or named.get("href") or code
        system = system if name is None else str(name)
    members = node.get("features", node.get("geometries"))
    if "geometry" in node:
        members = [node["geometry"]]
    if members is None and (coordinates := _flattened(node["coordinates"])):
        simple = json.dumps({"type": node["type"], "coordinates": coordinates})
        shapes = shapely.get_parts(shapely.from_geojson(simple))
        yield from ((shape, properties, system) for shape in shapes if not shape.is_empty)
    for member in members or ():
        if member is not None:
            yield from _parts(member, properties, system)


def _flattened(coordinates: list[Any]) -> list[Any]:
    """Without the height and whatever else follows a position's first two numbers."""
    if coordinates and isinstance(coordinates[0], list):
        return [*map(_flattened, coordinates)]
    return coordinates[:2]


def _matches(properties: Properties, exclude: Mapping[str, Any]) -> bool:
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
