"""Tables of text cells, from which columns of numbers are taken strictly."""

import io
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsets.core.extras import require
from jaxsets.core.sets import columns as naming
from jaxsets.io.dialects import (
    COMMENT,
    MISSING,
    NUMBERS,
    SAMPLE_LINES,
    SPACES,
    find_dialect,
    is_number,
)
from jaxsets.io.files import HEAD, quoted, text_of

#: A column's name in the header, in any case, or its position from 0.
type Column = str | int

CHOOSE = "Choose with columns=."
SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
MAX_CELLS = 2**25
# Nobody writes 000 or 050 for a number, but 424 000 and 6,151,050 end so once they are split.
SPLIT_THOUSANDS = re.compile(r"(?<!\S)[-+]?[1-9][0-9]{0,2}(?: [0-9]{3}){0,4} 0[0-9]{2}(?![0-9])")


def read_table[T](
    path: Path, known: Collection[str], decimal: str | None, interpret: Callable[[Table], T]
) -> T:
    """``interpret`` of the table; first of its head alone, so that a fault there shows at once."""
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}.')
    if len(head := text_of(path, HEAD)) < HEAD:
        return interpret(Table(head, known, decimal))
    if not (table := Table(head.rpartition("\n")[0], known, decimal)).lines.size:
        raise ValueError(f"There is no whole row of numbers in its first {HEAD:,} characters.")
    interpret(table)
    return interpret(Table(text_of(path), known, decimal))


class Table:
    """The rows that hold anything, as stripped text, with the line that each came from."""

    def __init__(self, text: str, known: Collection[str], decimal: str | None) -> None:
        dialect = find_dialect(text[:HEAD].split("\n"), known, decimal)
        self.decimal, self.width = dialect.decimal, dialect.width
        self.has_header = dialect.names is not None
        self.names = dialect.names or [""] * self.width
        self.separator = dialect.separator
        body = "".join(text.split("\n", dialect.start)[dialect.start :])
        self.comments = [comment.strip() for comment in COMMENT.findall(body)]
        cells = _parsed(COMMENT.sub("", body), dialect.separator, self.width, dialect.start)
        self.cells = cells[(cells != "").any(axis=1)]
        self.lines = np.asarray(self.cells.index)

        beyond = (self.cells.iloc[:, self.width :] != "").any(axis=1)
        self.refuse(beyond, f"has more than the table's {self.width} columns")
        for column in range(self.width if '"' in body else 0):
            spanning = [
                "\n" in cell and cell.count(self.separator) >= self.width - 1
                for cell in self.cells[column]
            ]
            self.refuse(spanning, "opens a quotation that takes in other rows. Close it")
        if self.separator == SPACES and self.width:
            # A missing cell would move the later ones into other columns.
            self.refuse(self.cells[self.width - 1] == "", f"has fewer than {self.width} columns")
        for column in range(self.width if len(self.lines) > 1 else 0):
            last = self.cells[column].iloc[-1]
            if last.casefold().rstrip(":") in SUMMARIES and (self.cells[column] == last).sum() == 1:
                self.refuse(self.cells[column] == last, f"is a row of {quoted(last)}. Remove it")

    def refuse(self, bad: Any, fault: str) -> None:
        """Raise for the first row that is ``bad``."""
        if np.any(bad):
            raise ValueError(f"Line {self.lines[np.argmax(bad)]} {fault}.")

    def describe(self, column: int) -> str:
        """For a message, and as the caller would name it."""
        return naming.describe(self.names, column)

    def position(self, column: Column) -> int:
        """Where a column that the caller asked for is."""
        if isinstance(column, int | np.integer) and 0 <= column < self.width:
            return int(column)
        if isinstance(column, str):
            advice = "Choose by position with columns=."
            if (found := naming.find(self.names, [naming.plain_name(column)], advice)) is not None:
                return found
        listed = ", ".join(map(self.describe, range(min(self.width, 20))))
        raise ValueError(f"It has no column {column!r}. Its columns are: {listed}.")

    def numeric_columns(self) -> list[int]:
        """Those meant for numbers, readable or not: leaving one out would lose part of a row."""
        if not self.has_header and self.separator in (",", SPACES):
            rows = self.cells.iloc[:SAMPLE_LINES].to_numpy()
            self.refuse(
                [bool(SPLIT_THOUSANDS.search(" ".join(row))) for row in rows],
                "seems to have separators of thousands. Remove them, or pass columns=",
            )
        return [k for k in range(self.width) if _is_for_numbers(self.cells[k].to_numpy())]

    def is_label(self, column: int) -> bool:
        """Whether the header says that this column tells rows or sets apart."""
        row_names = self.has_header and column == 0 and not self.names[0]
        return row_names or naming.is_label(self.names[column])

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """These columns in float64. Every cell must be a number."""
        values = np.empty((len(self.lines), len(columns)))
        for k, column in enumerate(columns):
            cells = self.cells[column]
            if not (valid := cells.str.fullmatch(NUMBERS[self.decimal])).all():
                self.refuse(~valid, self._not_a_number(cells[~valid].iloc[0], column))
            spelled = "\n".join(cells).replace(",", ".").replace("\u2212", "-").replace("∞", "inf")
            values[:, k] = spelled.split()
        return values

    def refuse_groups(self, used: Collection[int], advice: str) -> None:
        """Rows of different sets must not be joined unasked."""
        for column in sorted(set(range(self.width)) - set(used)):
            naming.refuse_groups(self.names, column, self.cells[column].to_numpy(), advice)

    def _not_a_number(self, cell: str, column: int) -> str:
        where = f"in column {self.describe(column)}"
        if not cell:
            return f"has no value {where}"
        fault = f"has {quoted(cell)} {where}, which is not a number"
        if not re.fullmatch(r"[-+\u2212]?[0-9.,'\u2019_\s]+", cell):
            return f"{fault}. Write a bare number there, or choose other columns with columns="
        return (
            f"{fault} with the decimal mark {self.decimal!r}. Remove any separators of thousands, "
            "or name the mark with decimal="
        )


def _is_for_numbers(cells: np.ndarray) -> bool:
    if any(is_number(cell) or naming.HOLDS_NUMBER.match(cell) for cell in cells):
        return True
    return any(cells) and all(MISSING.fullmatch(cell) for cell in cells if cell)


def _parsed(body: str, separator: str, width: int, start: int) -> Any:
    """All cells, with the lines' numbers as the index."""
    pandas = require("pandas", "io")
    # Empty cells may trail. The first line sets the number of columns that pandas allows.
    sampled = body[:HEAD].split("\n")[:SAMPLE_LINES] if separator != SPACES else []
    room = max([width + 1, *(line.count(separator) + 1 for line in sampled)])
    if room * body.count("\n") > MAX_CELLS:
        raise ValueError(f"It has over {MAX_CELLS:,} cells. Load it yourself and pass the arrays.")
    try:
        cells = pandas.read_csv(
            io.StringIO(separator.join("x" * room) + "\n" + body),
            sep=r"\s+" if separator == SPACES else separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pandas.errors.ParserError as error:
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            line = start + int(found[1]) - 1
            raise ValueError(f"Line {line} has more than the table's {width} columns.") from error
        raise ValueError(
            "A quotation mark is never closed, or the rows are not a table."
        ) from error
    cells.index += start
    stripped = np.frompyfunc(str.strip, 1, 1)(cells.to_numpy()[1:])
    return pandas.DataFrame(stripped, cells.index[1:], dtype=object)
