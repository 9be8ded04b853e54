"""Tables of coordinates, and long tables of many sets."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from jaxsets.io.dialects import SPACES, is_number, plain_name
from jaxsets.io.files import PathLike, quoted, reading
from jaxsets.io.tables import Column, Table, read_table

#: For each system of coordinates, the names of each axis.
SYSTEMS = (
    ({"x"}, {"y"}, {"z"}),
    ({"easting", "east"}, {"northing", "north"}, {"elevation"}),
    ({"longitude", "lon", "lng", "long"}, {"latitude", "lat"}, {"altitude"}),
)
AXES = {name for system in SYSTEMS for axis in system for name in axis}
NUMBERED = re.compile(r"(\D*)([0-9]{1,6})")


@overload
def read_points(
    path: PathLike,
    columns: Sequence[Column] | None = ...,
    *,
    key: None = ...,
    decimal: str | None = ...,
) -> np.ndarray: ...
@overload
def read_points(
    path: PathLike,
    columns: Sequence[Column] | None = ...,
    *,
    key: Column,
    decimal: str | None = ...,
) -> dict[str, np.ndarray]: ...
def read_points(
    path: PathLike,
    columns: Sequence[Column] | None = None,
    *,
    key: Column | None = None,
    decimal: str | None = None,
) -> np.ndarray | dict[str, np.ndarray]:
    """An ``[n, d]`` array; with a ``key`` column, a dict of one for each key, in the file's order.

    The coordinates are the ``columns``, by name or position. By default they are x, y and z,
    easting and northing, or longitude and latitude, in that order wherever they stand; and without
    such names, all columns of numbers. ``decimal`` settles what 1,234 means.
    """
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


def _coordinates(table: Table, key: int | None) -> list[int]:
    named = _systems(table, key, by_word=False) or _systems(table, key, by_word=True)
    if len(named) > 1:
        first, second = (", ".join(map(table.describe, columns)) for columns in named[:2])
        raise ValueError(f"It has both {first} and {second}. Choose with columns=.")
    if named:
        return named[0]
    columns = _unnamed_coordinates(table, key)
    numbered = [found for k in columns if (found := NUMBERED.fullmatch(table.names[k]))]
    if len(numbered) == len(columns) and len({found[1] for found in numbered}) == 1:
        return [columns[i] for i in np.argsort([int(found[2]) for found in numbered])]
    return columns


def _systems(table: Table, key: int | None, *, by_word: bool) -> list[Any]:
    """The columns of each system with two axes or more. By word, ``x_m`` counts as x."""
    names = [name for k, name in enumerate(table.names) if k != key]
    words = {name: re.split(r"[\W_]+", name) if by_word else [name] for name in names}
    found = []
    for system in SYSTEMS:
        axes = [[name for name in names if axis.intersection(words[name])] for axis in system]
        if len({tuple(axis) for axis in axes if axis}) > 1:
            found.append([table.named(axis) for axis in axes if axis])
    return found


def _unnamed_coordinates(table: Table, key: int | None) -> list[int]:
    columns = [k for k in table.numeric_columns() if k != key]
    if table.separator != SPACES:
        columns = [k for k in columns if not table.is_label(k)]
    for k in filter(table.is_label, columns[:]):
        # Between spaces, a title such as "Turbine layout" looks just like a header.
        if not table.names[k]:
            columns.remove(k)
        elif table.cells[k].str.isdigit().all():
            raise ValueError(
                f"Column {table.describe(k)} may hold labels or coordinates. Choose with columns=."
            )
    if len(columns) == 1 and table.names[columns[0]] in AXES - {"x", "y", "z"}:
        raise ValueError(f"It has {table.describe(columns[0])}, but no second coordinate.")
    return columns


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
