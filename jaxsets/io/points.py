"""Points from tables and GeoJSON, and long tables of many sets."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

import numpy as np

from jaxsets.core.sets.columns import (
    AXES,
    are_whole,
    axis_columns,
    counts_rows,
    in_order,
    may_be_label,
    plain_name,
)
from jaxsets.io import geojson
from jaxsets.io.dialects import SPACES, is_number
from jaxsets.io.files import PathLike, quoted, reading, text_of
from jaxsets.io.projections import System, projected
from jaxsets.io.tables import CHOOSE, Column, Table, read_table


@overload
def read_points(
    path: PathLike,
    columns: Sequence[Column] | None = ...,
    *,
    key: None = ...,
    decimal: str | None = ...,
    crs: System | None = ...,
) -> np.ndarray: ...
@overload
def read_points(
    path: PathLike,
    columns: Sequence[Column] | None = ...,
    *,
    key: Column,
    decimal: str | None = ...,
    crs: System | None = ...,
) -> dict[str, np.ndarray]: ...
def read_points(
    path: PathLike,
    columns: Sequence[Column] | None = None,
    *,
    key: Column | None = None,
    decimal: str | None = None,
    crs: System | None = None,
) -> np.ndarray | dict[str, np.ndarray]:
    r"""Read one set of points from a table or GeoJSON, or many from a long table.

    Tables need ``jaxsets[io]``. A name that ends in ``.geojson`` or ``.json`` is GeoJSON.

    Args:
        path: A text file of at most 128 MiB.
        columns: The names or positions of the coordinates. By default they are x, y and z, easting
            and northing, or longitude and latitude, in that order wherever they stand; and without
            such names, all columns of numbers.
        key: The name or position of a column that tells each row's set. By default there is one
            set.
        decimal: The decimal mark, ``"."`` or ``","``. By default it is inferred.
        crs: For GeoJSON, the system to project the points to, which needs ``jaxsets[maps]``. By
            default it is the one that `write_points` was given, and otherwise they stay as written.

    Returns:
        A float64 ``[n, d]`` array. With a ``key``, a dict from each key's text to such an array, in
        the file's order.

    Raises:
        ValueError: The file is malformed or ambiguous. The message names it and the fault.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "farms.csv").write_text("farm,x,y\na,0,1\nb,2,3\n")
    ...     read_points(f"{folder}/farms.csv", key="farm")["b"].tolist()
    [[2.0, 3.0]]
    """
    if Path(path).suffix.lower() in geojson.SUFFIXES:
        if (columns, key, decimal) != (None,) * 3:
            raise ValueError(f"columns=, key= and decimal= are for tables, but {path} is GeoJSON.")
        with reading(path, geojson.MAX_BYTES) as file:
            return _of_geojson(text_of(file), crs)
    wanted = [columns] if isinstance(columns, str | int) else columns
    asked = [plain_name(name) for name in [*(wanted or ()), key] if isinstance(name, str)]

    def interpret(table: Table) -> Any:
        if not table.lines.size:
            raise ValueError("It holds no points.")
        labels = None if key is None else table.position(key)
        chosen = _coordinates(table, labels) if wanted is None else [*map(table.position, wanted)]
        if not chosen:
            raise ValueError("It has no column of coordinates.")
        points = table.numbers(chosen)
        table.refuse(~np.isfinite(points).all(1), "has a coordinate that is not finite")
        if labels is not None:
            return _by_key(table, labels, points)
        if wanted is None:
            advice = "Pass key={column} for a set from each, or columns= for one set."
            table.refuse_groups(chosen, advice)
        return points

    with reading(path) as file:
        return read_table(file, AXES.union(asked), decimal, interpret)


def _of_geojson(text: str, crs: System | None) -> np.ndarray:
    """The points, without any outlines beside them. A height counts if all have one."""
    import shapely

    shapes, _, source, plane = geojson.features(text, axes=3)
    if not len(found := shapes[shapely.get_dimensions(shapes) == 0]):
        raise ValueError("It holds no points.")
    points = shapely.get_coordinates(found, include_z=bool(shapely.has_z(found).all()))
    if (target := plane if crs is None else crs) is not None:
        points[:, :2] = projected(points[:, :2], source, target)
    return points


def _coordinates(table: Table, key: int | None) -> list[int]:
    names = ["" if k == key else name for k, name in enumerate(table.names)]
    return axis_columns(names, CHOOSE) or in_order(names, _unnamed_coordinates(table, key))


def _unnamed_coordinates(table: Table, key: int | None) -> list[int]:
    numeric = [k for k in table.numeric_columns() if k != key]
    labels = [k for k in numeric if table.is_label(k)]
    whole = [k for k in labels if not table.cells[k].str.fullmatch(r".*[.,]0*[1-9][0-9]*").any()]
    if table.separator == SPACES:
        # Between spaces, a title such as "Turbine layout" looks just like a header.
        named = [k for k in labels if table.names[k]]
        is_title = labels == numeric and not all(table.cells[k].str.isdigit().all() for k in labels)
        doubtful = [] if is_title else [k for k in named if k in whole]
        labels = [k for k in labels if k not in named]
    else:
        doubtful = [k for k in labels if k not in whole and table.names[k]]
    columns = [k for k in numeric if k not in labels]
    # A column with a heading and no cells may be a lost coordinate, if only one other is left.
    for k in range(table.width if len(columns) == 1 else 0):
        if table.names[k] and not table.is_label(k) and (table.cells[k] == "").all():
            raise ValueError(f"Column {table.describe(k)} is empty. {CHOOSE}")
    doubtful = doubtful or _possible_labels(table, columns)
    if doubtful:
        raise ValueError(
            f"Column {table.describe(doubtful[0])} may hold labels or coordinates. {CHOOSE}"
        )
    if len(columns) == 1 and table.names[columns[0]] in AXES - {"x", "y", "z"}:
        raise ValueError(f"It has {table.describe(columns[0])}, but no second coordinate.")
    return columns


def _possible_labels(table: Table, columns: list[int]) -> list[int]:
    """Integer columns that may be labels, judging by their names or by the other columns."""
    found = []
    values = table.numbers(columns)
    for at, k in enumerate(columns):
        name = table.names[k]
        if not are_whole(values[:, at]):
            continue
        if may_be_label(name) or (table.has_header and not name):
            found.append(k)
        elif len(columns) > 2 and at in (0, len(columns) - 1):
            others = np.delete(values, at, 1)
            if table.cells[k].str.isdigit().all() and _stands_apart(values[:, at], others, at == 0):
                found.append(k)
    return found


def _stands_apart(whole: np.ndarray, others: np.ndarray, is_first: bool) -> bool:
    """Whether an integer column numbers the rows, or is a first column unlike the others."""
    if (whole[:, None] == others).all(0).any():
        return False
    if counts_rows(whole):
        return True
    others = others[:, :2]  # A third may be a height, of any size.
    sizes = np.abs(others).max(0)
    rising = whole[0] < whole[-1] and (whole[:-1] <= whole[1:]).all()
    unlike = (sizes > 10 * whole.max()) | [not are_whole(column) for column in others.T]
    dwarfed = whole.max() > 0 and (sizes > 100 * whole.max()).all()
    # A last column of small whole numbers is more likely a height.
    return is_first and bool((rising and unlike.all()) or dwarfed)


def _by_key(table: Table, column: int, points: np.ndarray) -> dict[str, np.ndarray]:
    keys = table.cells[column]
    table.refuse(keys == "", f"has no key in column {table.describe(column)}")
    for comment in table.comments if column == 0 else ():
        cells = comment.split(table.separator)
        if len(cells) == table.width and any(is_number(cell.strip()) for cell in cells):
            raise ValueError(
                f"{quoted(comment)} could be a comment or a row. Remove it, or quote its key."
            )
    # Accents and spaces have several spellings, which look alike and must not make two sets.
    spelled = {name: " ".join(unicodedata.normalize("NFC", name).split()) for name in keys.unique()}
    codes, names = keys.map(spelled).factorize()
    groups = np.split(points[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum()[:-1])
    return dict(zip(names, groups, strict=True))
