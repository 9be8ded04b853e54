"""One persistence diagram from a file, whose contents tell its format."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxsets.io import barcodes
from jaxsets.io.barcodes import Barcode
from jaxsets.io.dialects import SPACES, plain_name
from jaxsets.io.files import HEAD, PathLike, reading, text_of
from jaxsets.io.tables import Column, Table, read_table
from jaxsets.sets.producers import Graded, are_dimensions, checked_dimensions, refuse_mixture

BIRTH = {"birth", "births", "birth time", "birth_time", "b", "start"}
DEATH = {"death", "deaths", "death time", "death_time", "d", "end"}
DIMENSION = {"dimension", "dim", "degree", "homology", "homology dimension", "homology_dimension"}
LIFETIME = {"persistence", "lifetime"}
FORMS = (
    "Without a header that names birth and death, the columns must be [[field] dimension] birth "
    "death. For another order, pass columns=."
)


def read_diagram(
    path: PathLike,
    dimension: int | Sequence[int] | None = None,
    *,
    columns: Sequence[Column] | None = None,
    decimal: str | None = None,
) -> np.ndarray:
    """The ``[n, 2]`` bars in a file from GUDHI, Ripser, DIPHA, Perseus or R, or in CSV or .npy.

    A bar that never dies has the death inf. A file of several homology dimensions needs a
    ``dimension``; with a list of them, each bar's is a third column, as `diagrams` takes it.
    In a table, ``columns`` may name birth, death and perhaps dimension, and ``decimal`` settles
    what 1,234 means.
    """
    wanted = None if dimension is None else checked_dimensions(dimension)
    if columns is not None and (isinstance(columns, str) or len(columns) not in (2, 3)):
        raise ValueError(f"columns must be (birth, death[, dimension]), not {columns!r}.")
    with reading(path) as file:
        bars, dimensions, _, computed = _checked(_barcode(file, columns, decimal))
        if dimensions is None and wanted is None:
            return bars
        if dimensions is None:
            dimensions = np.full(len(bars), _dimension_in_name(file, wanted) if len(bars) else 0)
        graded = Graded(bars, dimensions.astype(int), computed)
        if wanted is None:
            refuse_mixture(graded.present, "It holds")
            return bars
        chosen = graded.only(wanted, "It")
        return np.column_stack(chosen[:2]) if np.iterable(dimension) else chosen.bars


def _barcode(path: Path, columns: Sequence[Column] | None, decimal: str | None) -> Barcode:
    with path.open("rb") as file:
        magic = file.read(8)
    if magic == barcodes.DIPHA_MAGIC:
        return barcodes.from_dipha(path.read_bytes())
    if magic.startswith(np.lib.format.MAGIC_PREFIX):
        return barcodes.from_npy(path)
    lines = text_of(path, HEAD).split("\n")
    if any(barcodes.RIPSER_HEADING.fullmatch(line.strip()) for line in lines):
        return barcodes.from_ripser(text_of(path))
    asked = {plain_name(name) for name in columns or () if isinstance(name, str)}
    known = BIRTH | DEATH | DIMENSION | LIFETIME | asked
    return read_table(path, known, decimal, partial(_from_table, columns=columns))


def _from_table(table: Table, columns: Sequence[Column] | None) -> Barcode:
    if not table.width:
        return Barcode(np.zeros((0, 2)), None)
    chosen = _columns(table) if columns is None else [*map(table.position, columns)]
    values = table.numbers(chosen)
    bars = values[:, :2].copy()
    if len(chosen) == 3:
        advice = "" if table.has_header or columns else f". {FORMS[:-1]}"
        table.refuse(~are_dimensions(values[:, 2]), f"has no whole number as dimension{advice}")
        return _checked(Barcode(bars, values[:, 2], table.lines))
    # Perseus writes -1 for never. After a birth from 0 up, that can mean nothing else.
    if (bars[:, 0] >= 0).all():
        bars[bars[:, 1] == -1, 1] = np.inf
    return _checked(Barcode(bars, None, table.lines))


def _columns(table: Table) -> list[int]:
    """Where birth, death and perhaps the dimension are."""
    birth, death, dimension, lifetime = map(table.named, (BIRTH, DEATH, DIMENSION, LIFETIME))
    if birth is not None and death is not None:
        chosen = [birth, death] if dimension is None else [birth, death, dimension]
        advice = "Name it dimension if it is one, or pass columns= to read one diagram."
        table.refuse_groups(chosen if lifetime is None else [*chosen, lifetime], advice)
        return chosen
    # Between spaces, a title such as "Persistence diagram" looks just like a header.
    others = () if table.separator == SPACES else (dimension, lifetime)
    if {birth, death, *others} != {None}:
        raise ValueError(f"Its header has no {'birth' if birth is None else 'death'}. {FORMS}")
    numeric = table.numeric_columns()
    if table.separator != SPACES:
        numeric = [k for k in numeric if not table.is_label(k)]
    if table.width not in (2, 3, 4) or len(numeric) != table.width:
        raise ValueError(f"It has {table.width} column(s), or not all hold numbers. {FORMS}")
    if table.width == 4:
        fields = table.numbers([0])[:, 0]
        valid = (fields == fields[0]) & (fields >= 2) & (fields == np.floor(fields))
        table.refuse(~valid, f"has no field, or another than the first line's. {FORMS[:-1]}")
    return [table.width - 2, table.width - 1, table.width - 3][: table.width]


def _checked(barcode: Barcode) -> Barcode:
    births, deaths = barcode.bars.T
    faults = {
        "has birth {0} and death {1}, but a birth is finite and a death is a number": (
            ~np.isfinite(births) | np.isnan(deaths)
        ),
        "has death {1} before birth {0}": deaths < births,
    }
    if barcode.dimensions is not None:
        faults["has no whole number from 0 up as dimension"] = ~are_dimensions(barcode.dimensions)
    for fault, bad in faults.items():
        if bad.any():
            row = int(np.argmax(bad))
            place = f"Row {row}" if barcode.lines is None else f"Line {barcode.lines[row]}"
            raise ValueError(f"{place} {fault.format(*barcode.bars[row])}.")
    return barcode


def _dimension_in_name(path: Path, wanted: Any) -> int:
    """Perseus writes each dimension k to a file of its own, ``name_k.txt``."""
    if len(wanted) > 1 or not path.name.lower().endswith(f"_{wanted[0]}.txt"):
        raise ValueError("It does not tell its bars' dimensions, so leave dimension= out.")
    return wanted[0]
