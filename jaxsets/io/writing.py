"""Layouts as CSV and GeoJSON."""

import csv
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxsets.core.arguments import coordinates
from jaxsets.core.cells import as_text
from jaxsets.core.disk import replacing
from jaxsets.core.sets.batches import live_points
from jaxsets.io import geojson
from jaxsets.io.files import PathLike
from jaxsets.io.projections import PLANAR, System, to_degrees

type Columns = dict[str, list[Any]]


def write_points(
    path: PathLike,
    layout: Any,
    crs: System | None = None,
    *,
    properties: Mapping[str, Any] | None = None,
) -> None:
    """Write a layout with all its digits, so that `read_points` gives it back feasible.

    An existing file is replaced only once the new one is whole.

    Args:
        path: A name that ends in ``.csv``, or in ``.geojson`` or ``.json``.
        layout: An ``[n, d]`` array, a `PointSet` or a trial. GeoJSON takes 2 or 3 columns.
        crs: The system that the layout is in, such as ``"EPSG:32632"``. GeoJSON is then written in
            degrees, which needs ``jaxsets[maps]``, and a CSV file names it in a column. By default
            the numbers are written as they are.
        properties: Further columns by name, each with n numbers or texts. By default none. In CSV,
            text that a spreadsheet would run as a formula starts with an apostrophe.

    >>> import tempfile, jaxsets as js
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_points(f"{folder}/farm.csv", [[0.1, 2]], properties={"name": ["A1"]})
    ...     js.io.read_points(f"{folder}/farm.csv").tolist()
    [[0.1, 2.0]]
    """
    path, crs = Path(path), None if crs == PLANAR else crs
    points = coordinates("layout", live_points(getattr(layout, "layout", layout), "layout"))
    if points.ndim != 2 or not points.size:
        raise ValueError(f"layout must be [n, d] with at least one point, not {points.shape}.")
    columns = {
        str(name): _column(name, cells, len(points)) for name, cells in (properties or {}).items()
    }
    if path.suffix.lower() not in (".csv", *geojson.SUFFIXES):
        raise ValueError(f"{path} must end in .csv, .geojson or .json, which chooses the format.")
    text = (_csv if path.suffix.lower() == ".csv" else _geojson)(points, columns, crs)
    with replacing(path) as file:
        file.write(text.encode())


def _column(name: str, cells: Any, rows: int) -> list[Any]:
    if np.shape(cells) != (rows,):
        raise ValueError(f"properties[{name!r}] has shape {np.shape(cells)}, not ({rows},).")
    plain = [cell.item() if hasattr(cell, "item") else cell for cell in cells]
    return [None if isinstance(cell, float) and not np.isfinite(cell) else cell for cell in plain]


def _csv(points: np.ndarray, columns: Columns, crs: System | None) -> str:
    d = points.shape[1]
    axes = list("xyz"[:d]) if d <= 3 else [f"x{k + 1}" for k in range(d)]
    if clashes := [name for name in columns if name.strip().lower() in {*axes, *"xyz"}]:
        raise ValueError(f"A property named {clashes[0]!r} would be read as a coordinate.")
    columns = columns if crs is None else columns | {"crs": [_name(crs)] * len(points)}
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_STRINGS)
    rows = [axes + list(columns), *zip(*points.T.tolist(), *columns.values(), strict=True)]
    writer.writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def _geojson(points: np.ndarray, columns: Columns, crs: System | None) -> str:
    if points.shape[1] not in (2, 3):
        raise ValueError(
            f"GeoJSON holds points of 2 or 3 columns, not {points.shape[1]}. Use .csv."
        )
    document: dict[str, Any] = {"type": "FeatureCollection"}
    if crs is not None:
        points = np.column_stack([to_degrees(points[:, :2], crs), points[:, 2:]])
        document[geojson.PLANE] = _name(crs)
    document["features"] = [
        {
            "type": "Feature",
            "properties": {name: cells[row] for name, cells in columns.items()},
            "geometry": {"type": "Point", "coordinates": point},
        }
        for row, point in enumerate(points.tolist())
    ]
    return json.dumps(document, ensure_ascii=False, indent=1, default=str) + "\n"


def _name(crs: System) -> str:
    return f"EPSG:{crs}" if isinstance(crs, int) else str(crs)
