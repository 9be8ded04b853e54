"""The geometries of a GeoJSON file."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxsets.io.projections import one_system

if TYPE_CHECKING:
    from shapely import Geometry

SUFFIXES = ".geojson", ".json"
MAX_BYTES = 2**24
MAX_COORDINATE = 1e15
#: A member of our own, which names the projection that a layout was in before it became degrees.
PLANE = "layout_crs"

type Properties = dict[str, Any]


class Features(NamedTuple):
    """Each simple geometry with its feature's properties, and the systems that the file names."""

    shapes: np.ndarray
    properties: list[Properties]
    system: str | None
    plane: str | None


def features(text: str, axes: int = 2) -> Features:
    """The geometries at any depth, with up to so many axes."""
    import shapely

    try:
        parts = list(_parts(document := json.loads(text), {}, None, axes))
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
    if np.abs(shapely.get_coordinates(shapes)).max(initial=0) > MAX_COORDINATE:
        raise ValueError(f"It has a coordinate beyond {MAX_COORDINATE:g}, which no map has.")
    source = one_system((system for _, _, system in parts), "features")
    properties = [properties for _, properties, _ in parts]
    return Features(np.array(shapes, object), properties, source, document.get(PLANE))


def _parts(
    node: dict[str, Any], properties: Properties, system: str | None, axes: int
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
    if members is None and (coordinates := _flattened(node["coordinates"], axes)):
        simple = json.dumps({"type": node["type"], "coordinates": coordinates})
        shapes = shapely.get_parts(shapely.from_geojson(simple))
        yield from ((shape, properties, system) for shape in shapes if not shape.is_empty)
    for member in members or ():
        if member is not None:
            yield from _parts(member, properties, system, axes)


def _flattened(coordinates: list[Any], axes: int) -> list[Any]:
    """Without whatever follows a position's first so many numbers."""
    if coordinates and isinstance(coordinates[0], list):
        return [_flattened(part, axes) for part in coordinates]
    return coordinates[:axes]
