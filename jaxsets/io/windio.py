"""Sites in the plant schema of windIO (IEA Wind Tasks 37 and 55)."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxsets.core import arguments
from jaxsets.io.files import reading
from jaxsets.io.projections import System, in_metres, one_system
from jaxsets.sites import Disc, Polygons
from jaxsets.sites.polygons import MAX_CORNERS

SUFFIXES = ".yaml", ".yml"
MAX_BYTES, MAX_INCLUDES = 2**22, 16
#: A circle beside polygons becomes one with so many sides, which is 0.004% of its radius off.
SIDES = 360


class Node(NamedTuple):
    """A value with its file. Only the includes on the way are read, and so no wind resource."""

    value: Any
    file: Path
    name: str

    def child(self, key: str | int) -> Node:
        """An entry, whose key may be in any case. Its value is None if it is absent."""
        entries = self.value if isinstance(self.value, dict) else {}
        entries = {str(name).lower(): value for name, value in entries.items()}
        value = self.value[key] if isinstance(key, int) else entries.get(key)
        return Node(value, self.file, f"{self.name}.{key}".lstrip(".")).followed()

    def followed(self) -> Node:
        from jaxsets.io.yaml_files import yaml_of

        value, file = self.value, self.file
        for _ in range(MAX_INCLUDES):
            if not isinstance(value, Path):
                return Node(value, file, self.name)
            if not (file := file.parent / str(value).replace("\\", "/")).is_file():
                raise ValueError(f"{self.name} includes {file}, which is no file.")
            with reading(file, MAX_BYTES):
                value = yaml_of(file)
        raise ValueError(f"The includes of {self.name or 'the file'} go round in a circle.")

    def numbers(self, key: str, axes: int) -> np.ndarray:
        """A list of them, or one."""
        value, _, name = self.child(key)
        is_list = isinstance(value, list)
        if (
            value is None
            or is_list != axes
            or any(isinstance(v, list | dict) for v in (value if is_list else [value]))
        ):
            raise ValueError(f"{name} must be {'a list of numbers' if axes else 'a number'}.")
        return arguments.coordinates(name, value)


def site_of(path: Path, crs: System | None, setback: float, min_spacing: float) -> Polygons | Disc:
    """From a site's file, or from that of a whole wind energy system."""
    import shapely

    from jaxsets.io.yaml_files import yaml_of

    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"It has over {MAX_BYTES >> 20} MiB. Pass the site's own file.")
    root = Node(yaml_of(path), path, "").followed()
    site = root if root.child("site").value is None else root.child("site")
    land, zones = site.child("boundaries"), site.child("exclusions")
    if land.value is None:
        raise ValueError("It has no boundaries, as a windIO site or wind energy system does.")
    if not zones.value and not land.child("polygons").value and land.child("circle").value:
        centre, radius = _circle(land.child("circle"))
        if (setback := arguments.length("setback", setback)) >= radius:
            raise ValueError(f"A setback of {setback:g} leaves no room on this site.")
        return Disc(centre, radius - setback, min_spacing)
    # Inside a circle of land and outside an excluded one, so that no point is wrongly allowed.
    parcels = _rings(land, 1)
    rings = parcels + (_rings(zones, 1 / np.cos(np.pi / SIDES)) if zones.value else [])
    source = one_system((system for _, system in rings), "polygons")
    shapes = np.array([shapely.Polygon(corners) for corners, _ in rings])
    # The schema's unit is the metre, so only a named system can mean anything else.
    shapes = shapes if source is None else in_metres(shapes, source, crs)
    return Polygons(
        list(shapes[: len(parcels)]), list(shapes[len(parcels) :]), setback, min_spacing
    )


def _rings(area: Node, stretch: float) -> list[tuple[np.ndarray, str | None]]:
    """Corners, each with the system that it names."""
    polygons, circle, found, corners = area.child("polygons"), area.child("circle"), [], 0
    if not isinstance(polygons.value, list | None) or not (polygons.value or circle.value):
        raise ValueError(f"{area.name} must hold a list of polygons, or a circle.")
    for polygon in map(polygons.child, range(len(polygons.value or ()))):
        x, y, system = polygon.numbers("x", 1), polygon.numbers("y", 1), polygon.child("crs").value
        if not len(x) == len(y) > 2:
            raise ValueError(f"{polygon.name} has {len(x)} x and {len(y)} y, so it is no polygon.")
        if (corners := corners + len(x)) > MAX_CORNERS:
            raise ValueError(f"{area.name} has more than the {MAX_CORNERS:,} corners of a site.")
        found.append((np.column_stack([x, y]), None if system is None else str(system)))
    if circle.value:
        (centre, radius), turns = _circle(circle), 2 * np.pi * np.arange(SIDES) / SIDES
        found.append(
            (centre + stretch * radius * np.column_stack([np.cos(turns), np.sin(turns)]), None)
        )
    return found


def _circle(circle: Node) -> tuple[np.ndarray, float]:
    centre = np.array([circle.child("center").numbers(axis, 0) for axis in "xy"])
    radius = circle.numbers("radius", 0)
    return centre, arguments.length(f"{circle.name}.radius", radius, allow_zero=False)
