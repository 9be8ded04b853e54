"""Data frames as arrays, with their columns chosen by name as a file's are."""

import contextlib
from collections.abc import Generator
from typing import Any

import numpy as np

from jaxsets.core.sets import columns

__all__ = ["bars_of", "is_frame", "points_of"]

#: A frame of pandas or polars, or a structured array. Neither library is imported for its type.
type Frame = Any

CHOOSE = "Select the columns that you mean, or pass .to_numpy() to take all as they stand."
SPLIT = "Split it by {column}, or leave that column out for one set."


def is_frame(value: object) -> bool:
    """Whether this is a pandas or polars frame, or a structured array of rows."""
    if isinstance(value, np.ndarray):
        return value.dtype.names is not None and value.ndim == 1
    return hasattr(type(value), "columns") and hasattr(type(value), "to_numpy")


def points_of(frame: Frame, name: str) -> np.ndarray:
    """``[n, d]``: the named axes in their order, then any other numbers. Labels are left out.

    >>> rows = np.array([(7, 2.0, 1.0)], [("id", int), ("y", float), ("x", float)])
    >>> points_of(rows, "set 0").tolist()
    [[1.0, 2.0]]
    """
    with _naming(name):
        names, cells = _columns(frame)
        axes = columns.axis_columns(names, CHOOSE) or _bar_axes(names)
        others = _other_numbers(names, cells, axes)
        if axes and 0 in others and columns.counts_rows(cells[0]):
            raise ValueError(f"Column {columns.describe(names, 0)} may number the rows. {CHOOSE}")
        return _stacked(names, cells, [*axes, *others] if axes else columns.in_order(names, others))


def bars_of(frame: Frame, name: str) -> np.ndarray:
    """``[n, 2]`` births and deaths, or ``[n, 3]`` with the dimensions, wherever those stand.

    Columns whose names say nothing are taken in that order.
    """
    with _naming(name):
        names, cells = _columns(frame)
        found = columns.bar_columns(names, CHOOSE)
        if not found.chosen:
            return _stacked(names, cells, _unnamed_bars(names, cells, found))
        for k in sorted(set(range(len(names))) - {*found}):
            columns.refuse_groups(names, k, _texts(cells[k]), SPLIT)
            unexplained = found.dimension is None and not columns.is_label(names[k])
            if unexplained and cells[k].size and np.isin(cells[k], range(10)).all():
                raise ValueError(
                    f"Column {columns.describe(names, k)} may hold the bars' dimensions. "
                    "Name it dimension, or leave it out."
                )
        return _stacked(names, cells, found.chosen)


@contextlib.contextmanager
def _naming(name: str) -> Generator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read the columns of {name}. {error}") from None


def _columns(frame: Frame) -> tuple[list[str], list[np.ndarray]]:
    """Plain names, which are empty unless they are text, and the cells of each column."""
    if isinstance(frame, np.ndarray):
        headings = frame.dtype.names or ()
        cells = [frame[heading] for heading in headings]
    elif hasattr(frame, "iloc"):
        headings = frame.columns
        cells = [_from_pandas(column) for _, column in frame.items()]
    else:
        headings = frame.columns
        cells = [frame[heading].to_numpy() for heading in headings]
    names = [columns.plain_name(h) if isinstance(h, str) else "" for h in headings]
    return names, [*map(_as_numbers, cells)]


def _from_pandas(column: Any) -> np.ndarray:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy()
    if column.dtype.kind in "biuf":
        inner = getattr(column.dtype, "numpy_dtype", np.float64)
        if column.hasnans:
            return column.to_numpy(inner if inner == np.float32 else np.float64, na_value=np.nan)
        return column.to_numpy(inner)
    return np.where(column.isna(), np.nan, column.to_numpy(object))


def _as_numbers(cells: np.ndarray) -> np.ndarray:
    """The cells as numbers if all are, with NaN for masked ones; otherwise as text."""
    if cells.ndim != 1:
        raise ValueError(f"A column has shape {cells.shape}, and not one number for each row.")
    if cells.dtype.kind in "OSU":
        with contextlib.suppress(TypeError, ValueError):
            cells = cells.astype(np.float64)
    if cells.dtype.kind not in "biuf":
        return np.asarray(cells).astype(str)
    mask = np.ma.getmaskarray(cells)
    return np.where(mask, np.nan, cells) if mask.any() else np.asarray(cells)


def _texts(cells: np.ndarray) -> np.ndarray:
    """As a file would hold them, with nothing where a value is missing."""
    texts = cells.astype(str)
    return np.where(texts == "nan", "", texts)


def _bar_axes(names: list[str]) -> list[int]:
    """Among a, b, c and d, two are not birth and death."""
    if not any(word in name for name in names for word in ("birth", "death")):
        loose = columns.LOOSE_BIRTH | columns.LOOSE_DEATH | columns.DIMENSION
        if not all(name in loose or columns.is_label(name) for name in names):
            return []
    return columns.bar_columns(names, CHOOSE).chosen


def _other_numbers(names: list[str], cells: list[np.ndarray], taken: list[int]) -> list[int]:
    """The remaining columns but for labels and plain text."""
    kept = []
    for k in sorted(set(range(len(names))) - set(taken)):
        is_text, is_label = cells[k].dtype.kind == "U", columns.is_label(names[k])
        if not is_text and (is_label or columns.may_be_label(names[k])):
            whole = columns.are_whole(cells[k].astype(np.float64))
            if whole != is_label and cells[k].size:
                raise ValueError(
                    f"Column {columns.describe(names, k)} may hold labels or coordinates. {CHOOSE}"
                )
        if is_label or (is_text and not any(map(columns.HOLDS_NUMBER.match, cells[k]))):
            columns.refuse_groups(names, k, _texts(cells[k]), SPLIT)
        else:
            kept.append(k)
    return kept


def _unnamed_bars(
    names: list[str], cells: list[np.ndarray], found: columns.BarColumns
) -> list[int]:
    """Columns in the usual order, unless a name contradicts it."""
    if not names:
        return []
    chosen = columns.in_order(names, _other_numbers(names, cells, []))
    usual = [*chosen, None, None, None][:3]
    agree = all(k in (None, place) for k, place in zip(found, [*usual, None], strict=True))
    if len(chosen) not in (2, 3) or not agree:
        listed = ", ".join(columns.describe(names, k) for k in range(min(len(names), 20)))
        raise ValueError(f"They are {listed}. Name them birth, death and perhaps dimension.")
    return chosen


def _stacked(names: list[str], cells: list[np.ndarray], chosen: list[int]) -> np.ndarray:
    if not chosen:
        if names:
            raise ValueError(f"All hold labels or text. {CHOOSE}")
        return np.zeros((0, 2))
    for k in chosen:
        if cells[k].dtype.kind == "U":
            raise ValueError(
                f"Column {columns.describe(names, k)} does not hold numbers throughout. "
                "Convert it, as with pandas.to_numeric, or leave it out."
            )
    return np.stack([cells[k] for k in chosen], 1, dtype=_floating_type([cells[k] for k in chosen]))


def _floating_type(cells: list[np.ndarray]) -> type[np.floating]:
    """Small whole numbers, such as kinds or dimensions, do not widen float32 coordinates."""
    floats = [column for column in cells if column.dtype.kind == "f"]
    exact = all((c == c.astype(np.float32)).all() for c in cells if c.dtype.kind != "f")
    return np.float32 if floats and exact and all(c.itemsize <= 4 for c in floats) else np.float64
