"""One persistence diagram from a file, whose contents tell its format."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxsets.core.sets import columns as naming
from jaxsets.core.sets.producers import Graded, are_dimensions, checked_dimensions, refuse_mixture
from jaxsets.io import barcodes
from jaxsets.io.barcodes import Barcode
from jaxsets.io.dialects import SPACES
from jaxsets.io.files import HEAD, PathLike, reading, text_of
from jaxsets.io.tables import CHOOSE, Column, Table, read_table

#: Names that mark a line as the header.
KNOWN = {
    *(naming.BIRTH | naming.DEATH | naming.LOOSE_BIRTH | naming.LOOSE_DEATH),
    *(naming.DIMENSION | naming.LIFETIME),
    *(f"{end}{gap}time" for end in ("birth", "death") for gap in " _"),
    *(f"homology{gap}dimension" for gap in " _"),
}
#: One bar in each dimension up to this is plausible. Beyond it, the rows are numbered.
MAX_COUNTED_DIMENSION = 3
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
    r"""Read one persistence diagram from GUDHI, Ripser, DIPHA, Perseus or R, or from CSV or .npy.

    The contents tell the format. Tables need ``jaxsets[io]``.

    Args:
        path: A file of at most 128 MiB.
        dimension: The homology dimension to keep, or a list of them. By default the file must hold
            only one.
        columns: In a table, the names or positions of birth, death and perhaps dimension. By
            default the header tells them, and without one they are
            ``[[field] dimension] birth death``.
        decimal: In a table, the decimal mark, ``"."`` or ``","``. By default it is inferred.

    Returns:
        A float64 ``[n, 2]`` array of (birth, death), with the death inf for a bar that never dies.
        For a list of dimensions, each bar's is a third column, as `diagrams` takes it.

    Raises:
        ValueError: The file is malformed or ambiguous. The message names it and the fault.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "bars.txt").write_text("0 0.0 inf\n1 0.5 2.0\n")
    ...     read_diagram(f"{folder}/bars.txt", dimension=1).tolist()
    [[0.5, 2.0]]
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
    asked = {naming.plain_name(name) for name in columns or () if isinstance(name, str)}
    return read_table(path, KNOWN | asked, decimal, partial(_from_table, columns=columns))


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
    found = naming.bar_columns(table.names, CHOOSE)
    birth, death, dimension, lifetime = found
    if found.chosen:
        advice = "Name it dimension if it is one, or pass columns= to read one diagram."
        used = [k for k in found if k is not None]
        table.refuse_groups(used, advice)
        for k in sorted(set(range(table.width)) - set(used)) if dimension is None else ():
            cells = table.cells[k]
            if not table.is_label(k) and cells.nunique() > 1 and cells.str.fullmatch(r"\d").all():
                raise ValueError(f"Column {table.describe(k)} may hold dimensions. {advice}")
        return found.chosen
    # Between spaces, a title such as "Persistence diagram" looks just like a header.
    others = () if table.separator == SPACES else (dimension, lifetime)
    loose = not (naming.LOOSE_BIRTH | naming.LOOSE_DEATH).isdisjoint(table.names)
    if loose or {birth, death, *others} != {None}:
        raise ValueError(f"Its header has no {'birth' if birth is None else 'death'}. {FORMS}")
    numeric = table.numeric_columns()
    if table.separator != SPACES:
        numeric = [k for k in numeric if not table.is_label(k)]
    if table.width not in (2, 3, 4) or len(numeric) != table.width:
        raise ValueError(f"It has {table.width} column(s), or not all hold numbers. {FORMS}")
    if table.width == 3:
        first = table.numbers([0])[:, 0]
        named = table.is_label(0) or naming.may_be_label(table.names[0])
        if (named and len(set(first)) == len(first) > 1) or (
            naming.counts_rows(first) and first[-1] > MAX_COUNTED_DIMENSION
        ):
            raise ValueError(f"Column {table.describe(0)} may hold labels or dimensions. {CHOOSE}")
    if table.width == 4:
        fields = table.numbers([0])[:, 0]
        valid = (fields == fields[0]) & (fields >= 2) & (fields == np.floor(fields))
        table.refuse(~valid, f"has no field, or another than the first line's. {FORMS[:-1]}")
    return [table.width - 2, table.width - 1, table.width - 3][: table.width]


def _checked(barcode: Barcode) -> Barcode:
    births, deaths = barcode.bars.T
    faults = {
        "has birth {0} and death {1}, which make no bar": (
            ~(births < np.inf) | ~(deaths > -np.inf)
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
