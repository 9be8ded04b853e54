"""From a table's first lines: its separator, its decimal mark, its header, and where data start."""

import csv
import re
from collections.abc import Collection
from typing import NamedTuple

from jaxsets.core.sets.columns import HOLDS_NUMBER, UNIT, plain_name

SPACES = " "
SEPARATORS = ("\t", ";", ",", SPACES)
SAMPLE_LINES = 200

NUMBER = r"[-+\u2212]?(?:(?:DIGITS)(?:e[-+]?[0-9]++)?|inf(?:inity)?|∞)"
DIGITS = {".": r"[0-9]++(?:\.[0-9]*+)?|\.[0-9]++", ",": r"[0-9]++(?:,[0-9]++)?"}
NUMBERS = {
    mark: re.compile(NUMBER.replace("DIGITS", digits), re.I | re.A)
    for mark, digits in DIGITS.items()
}
# A spreadsheet's #N/A or #DIV/0! is a damaged cell, and no comment.
COMMENT = re.compile(r"^[ \t]*+#(?!N/?[AV]\b|[A-Z/0]++[!?]|#++[,;\t]).*", re.M)
THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
# A number as people write it, with separators of thousands or a unit. It shows where cells end.
NUMERAL = re.compile(
    r"[-+\u2212$€£]?(?:\d{1,3}(?:[.,'\u2019_\s]\d{3})+(?!\d)|\d++)(?:[.,]\d++)?\s?(?:[^\W\d]{1,6}|[%°€])?"
)
MISSING = re.compile(r"[-+]?nan|#?n/?a|null|none|-+|\?|#.*[!?]|#+", re.I)
# A line with one of these is a title, though it may name the columns too.
PROSE = {"and", "of", "vs"}


class Dialect(NamedTuple):
    """How a table is written. ``start`` is the index of the first line below any header."""

    separator: str
    decimal: str
    names: list[str] | None
    start: int
    width: int


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return any(pattern.fullmatch(cell) for pattern in NUMBERS.values())


def is_numeral(cell: str) -> bool:
    """Whether this is meant as one number, though it may not be readable as one."""
    return is_number(cell) or bool(NUMERAL.fullmatch(cell))


def is_comment(line: str) -> bool:
    """Whether the line starts with ``#``."""
    return bool(COMMENT.match(line))


def find_dialect(lines: list[str], known: Collection[str], decimal: str | None) -> Dialect:
    """``known`` holds the column names that mark a line as the header."""
    filled = [i for i, line in enumerate(lines) if line.strip() and not is_comment(line)]
    splits = {s: {i: _cells(lines[i], s) for i in filled[:SAMPLE_LINES]} for s in SEPARATORS}
    has_quotes = any('"' in lines[i] for i in filled[:SAMPLE_LINES])
    allowed = [s for s in SEPARATORS if s != decimal or has_quotes]
    separator = _separator({s: [*splits[s].values()] for s in allowed}, known)
    rows = {i: cells for i, cells in splits[separator].items() if cells}
    # A table whose numbers are all unreadable is still one, so that its error can name a cell.
    counts = is_number if any(is_number(c) for row in rows.values() for c in row) else is_numeral
    numeric = {i: {k for k, cell in enumerate(row) if counts(cell)} for i, row in rows.items()}
    if not any(numeric.values()):
        return _without_numbers(rows, separator, known, len(lines))

    model = max(reversed(rows), key=lambda i: len(numeric[i]))
    first, width = next(i for i in rows if numeric[i] >= numeric[model]), len(rows[model])
    above = {i: _names(lines[i], separator) for i in range(first) if lines[i].strip()}
    header = _header(above, rows, known, separator, width, max(numeric[model]) + 1)
    if header is None:
        # What could be a damaged row of data must be reported, and never skipped as a title.
        damaged = [i for i in rows if i < first and _could_be_data(rows[i], rows[model])]
        start, names = min([first, *damaged]), None
    else:
        start, names = header + 1, above[header]
        if len(names) == width - 1 and lines[first].lstrip().startswith('"'):
            names = ["", *names]  # R's write.table gives its row names no heading.
        elif separator != SPACES and lines[header].count(separator) == lines[first].count(
            separator
        ):
            names += [""] * (width - len(names))
    data = [row for i, row in rows.items() if i >= start]
    width = len(rows[first]) if names is None else len(names)
    return Dialect(separator, decimal or _decimal_mark(data, separator), names, start, width)


def _cells(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == SPACES else line
    try:
        [cells] = csv.reader([line], delimiter=separator, skipinitialspace=True)
    except csv.Error:
        cells = [line]
    cells = [cell.strip() for cell in cells]
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]


def _names(line: str, separator: str) -> list[str]:
    line = line.lstrip("# ") if is_comment(line) else line
    return [plain_name(cell) for cell in _cells(UNIT.sub("", line), separator)]


def _separator(splits: dict[str, list[list[str]]], known: Collection[str]) -> str:
    """The one that makes the largest share, and then count, of cells numbers or known names."""
    cells, scores = {}, {}
    for separator, rows in splits.items():
        has_numbers = any(is_number(cell) for row in splits[SPACES] + rows for cell in row)
        lower = rows[len(rows) // 2 :] if has_numbers else rows  # Titles are at the top.
        cells[separator] = [cell for row in lower for cell in row if cell]
        if separator != SPACES and _parts_numerals(lower):
            return separator  # Any later one stands within numbers, as in 424.000,5.
        good = sum(is_number(cell) or plain_name(cell) in known for cell in cells[separator])
        scores[separator] = good / max(len(cells[separator]), 1), good
    marked = max((s for s in splits if s != SPACES), key=scores.__getitem__)
    # A label such as "run 2" must not be split.
    joined = any(sum(map(is_number, cell.split())) > 1 for cell in cells[marked])
    return (
        SPACES if (joined or not scores[marked][1]) and scores[SPACES] > scores[marked] else marked
    )


def _parts_numerals(rows: list[list[str]]) -> bool:
    """Whether every row is split, and only between whole numerals."""
    held = [cell for row in rows for cell in row if HOLDS_NUMBER.match(cell)]
    return bool(held) and all(len(row) != 1 for row in rows) and all(map(is_numeral, held))


def _could_be_data(row: list[str], model: list[str]) -> bool:
    """Whether a line above the first whole row has its width, or starts as it does."""
    kinds, expected = [*map(is_numeral, row)], [*map(is_numeral, model)]
    if len(row) == len(model) or all(kinds):
        return True
    cut_short = any(kinds) and kinds == expected[: len(row)]
    return cut_short or (kinds[0] == expected[0] and sum(kinds) >= sum(expected))


def _header(
    above: dict[int, list[str]],
    rows: dict[int, list[str]],
    known: Collection[str],
    separator: str,
    width: int,
    least: int,
) -> int | None:
    """Of the lines above the data, the last that has known names, or else that has the width."""
    certain, possible, narrow = [], [], []
    for i, names in above.items():
        given = [name for name in names if name]
        fits = len(names) == width if separator == SPACES else len(names) >= least
        hits = sum(name in known for name in given)
        numerals = any(map(is_numeral, given))
        if not given or PROSE.intersection(given) or (numerals and hits == 1 and i in rows):
            continue
        if hits == len(given) > 1 or (fits and hits >= (1 if i in rows else min(2, width))):
            certain.append(i)
        elif fits and i in rows and _could_be_names(names):
            possible.append(i)
        elif i in rows and i == max(above) and len(names) < width and _is_terse(names, separator):
            # Its rows have too many cells, as when commas stand within numbers too.
            narrow.append(i)
    return next(iter(certain[::-1] + possible[::-1] + narrow), None)


def _is_terse(names: list[str], separator: str) -> bool:
    """Whether these are several names, and too short for the words of a title."""
    short = all(len(name) <= 2 if separator == SPACES else " " not in name for name in names)
    return short and len(names) > 1 and _could_be_names(names)


def _could_be_names(names: list[str]) -> bool:
    given = [name for name in names if name]
    from_pandas = names == ["", *map(str, range(len(names) - 1))]
    is_data = any(map(HOLDS_NUMBER.match, given)) or all(map(MISSING.fullmatch, given))
    return from_pandas or (len(set(given)) == len(given) and not is_data)


def _without_numbers(
    rows: dict[int, list[str]], separator: str, known: Collection[str], end: int
) -> Dialect:
    """An empty table, or a header alone."""
    if not rows:
        return Dialect(separator, ".", None, end, 0)
    for i, row in rows.items():
        names = [plain_name(cell) for cell in row]
        if sum(name in known for name in names) >= 2:
            return Dialect(separator, ".", names, i + 1, len(names))
    raise ValueError(f"There is no row of numbers from line {min(rows) + 1} to {max(rows) + 1}.")


def _decimal_mark(rows: list[list[str]], separator: str) -> str:
    """A comma only where some number could not be read otherwise, as 1,234 could."""
    cells = [cell for row in rows for cell in row if "," in cell] if separator != "," else []
    telling = (NUMBERS[","].fullmatch(cell) and not THOUSANDS.fullmatch(cell) for cell in cells)
    return "," if any(telling) else "."
