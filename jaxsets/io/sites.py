"""Sites from GeoJSON or windIO."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsets.io import geojson, windio
from jaxsets.io.files import PathLike, reading, text_of
from jaxsets.io.projections import System, in_metres
from jaxsets.sites import Disc, Polygons


def read_site(
    path: PathLike,
    *,
    crs: System | None = None,
    exclude: Mapping[str, Any] | None = None,
    setback: float = 0,
    min_spacing: float = 0,
) -> Polygons | Disc:
    """Read a site from GeoJSON, or from windIO if the name ends in ``.yaml`` or ``.yml``.

    GeoJSON's polygons are the region, and its points are fixed points. A windIO site or wind energy
    system gives its boundaries and exclusions, through any includes.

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
        A `sites.Polygons`, or a `sites.Disc` for a windIO circle with no exclusions.

    Raises:
        ValueError: The file is malformed or ambiguous. The message names it and the fault.

    >>> import json, pathlib, tempfile
    >>> field = {"type": "Polygon", "coordinates": [[[0, 0], [4, 0], [0, 3], [0, 0]]]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "site.geojson").write_text(json.dumps(field))
    ...     read_site(f"{folder}/site.geojson", crs="planar").bounds[1].tolist()
    [4.0, 3.0]
    """
    import shapely

    with reading(path, geojson.MAX_BYTES) as file:
        if file.suffix.lower() in windio.SUFFIXES:
            if exclude:
                raise ValueError("windIO marks its own exclusions. Leave exclude= out.")
            return windio.site_of(file, crs, setback, min_spacing)
        written, properties, source, _ = geojson.features(text_of(file))
        if not (shapely.get_dimensions(written) == 2).any():
            raise ValueError("It holds no polygon.")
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


def _matches(properties: geojson.Properties, exclude: Mapping[str, Any]) -> bool:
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
