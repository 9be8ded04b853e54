"""Diagrams as GUDHI, ripser.py and giotto-tda return them, and the choice of dimension."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsets.core.sets.frames import bars_of, is_frame
from jaxsets.core.sets.point_set import PointSet

# A longer list of arrays is taken for a batch, not for the dimensions of one diagram.
MAX_RIPSER_DIMENSIONS = 4


class Graded(NamedTuple):
    """One diagram's bars, with the homology dimension of each."""

    bars: np.ndarray
    dimensions: np.ndarray
    #: The dimensions that its producer computed, where the form tells.
    computed: tuple[int, ...] | None = None

    @property
    def present(self) -> set[int]:
        return set(self.computed or np.unique(self.dimensions).tolist())

    def only(self, wanted: Sequence[int], name: str) -> Graded:
        """The bars of these dimensions."""
        if self.computed and (absent := sorted(set(wanted) - set(self.computed))):
            raise ValueError(f"{name} has dimensions {list(self.computed)}, and not {absent[0]}.")
        kept = np.isin(self.dimensions, wanted)
        return Graded(self.bars[kept], self.dimensions[kept])


def checked_dimensions(dimension: Any) -> list[int]:
    """One dimension or several, as a list."""
    wanted = np.atleast_1d(dimension)
    if wanted.ndim != 1 or not wanted.size or wanted.dtype.kind not in "iu" or wanted.min() < 0:
        raise ValueError(f"dimension must be 0, 1, ... or a list of those, not {dimension!r}.")
    return wanted.tolist()


def refuse_mixture(present: set[int], subject: str) -> None:
    """Bars of different dimensions must never meet unasked."""
    if len(listed := sorted(present)) > 1:
        raise ValueError(
            f"{subject} bars of dimensions {listed}. Choose one, as dimension={listed[-1]}, "
            f"or keep several apart as channels, as dimension={listed}."
        )


def are_dimensions(values: np.ndarray) -> np.ndarray:
    """Which values are small whole numbers from 0 up."""
    return (values >= 0) & (values < 2**20) & (values == np.floor(values))


def listed_diagrams(given: Any, *, graded: bool) -> list[Any]:
    """One item for each diagram, also where a producer's result for just one was given."""
    if is_frame(given):
        return [given]
    if isinstance(given, Mapping):
        if "dgms" not in given:
            raise TypeError("Expected a list of diagrams, not a dict. Pass its .values().")
        return [given]
    items = list(given)
    if items and _is_interval(items[0]):
        return [items]
    return [items] if graded and _is_one_from_ripser(items) else items


def as_graded(item: Any, name: str) -> Graded | None:
    """The diagram with its dimensions, or None if its form has none."""
    if isinstance(item, Mapping) and "dgms" in item:
        item = item["dgms"]
    if is_frame(item):
        rows = bars_of(item, name)
        return _from_columns(rows[:, 2], rows[:, :2], name) if rows.shape[1] == 3 else None
    if is_triples(item):
        return _from_triples(item)
    if isinstance(item, list | tuple) and item:
        if _is_interval(item[0]):
            return _from_intervals(item, name)
        if np.ndim(item[0]) == 2 or not np.size(item[0]):
            return _from_arrays(item, name)
    return None


def is_triples(item: Any) -> bool:
    """Whether this has the shape of rows of (birth, death, dimension)."""
    if isinstance(item, list | tuple):
        return bool(item) and np.iterable(item[0]) and [*map(np.isscalar, item[0])] == [True] * 3
    return not is_frame(item) and getattr(getattr(item, "points", item), "shape", ())[1:] == (3,)


def _is_interval(entry: Any) -> bool:
    paired = isinstance(entry, list | tuple) and len(entry) == 2
    return paired and np.isscalar(entry[0]) and np.shape(entry[1]) == (2,)


def _is_one_from_ripser(items: list[Any]) -> bool:
    few = 0 < len(items) <= MAX_RIPSER_DIMENSIONS
    if not (few and all(isinstance(x, np.ndarray) and x.shape[1:] == (2,) for x in items)):
        return False
    # In dimension 0, and in no other, all bars are born at 0 and one never dies.
    together = [len(bars) > 0 and not bars[:, 0].any() for bars in items]
    return together[0] and np.isinf(items[0]).any() and not any(together[1:])


def _from_intervals(intervals: Sequence[Any], name: str) -> Graded:
    try:
        dimensions, bars = (np.array(part, float) for part in zip(*intervals, strict=True))
    except TypeError, ValueError:
        raise ValueError(f"{name} must hold (dimension, (birth, death)) throughout.") from None
    return _from_columns(dimensions, bars, name)


def _from_columns(dimensions: np.ndarray, bars: np.ndarray, name: str) -> Graded:
    if not (valid := are_dimensions(dimensions)).all():
        raise ValueError(f"{name} has a bar of dimension {dimensions[~valid][0]:g}.")
    return Graded(bars, dimensions.astype(int))


def _from_arrays(arrays: Sequence[Any], name: str) -> Graded:
    parts = [_plain(bars, name) for bars in arrays]
    for k, bars in enumerate(parts):
        if bars.size and bars.shape[1:] != (2,):
            raise ValueError(f"{name} has shape {bars.shape} in dimension {k}, and not [n, 2].")
    parts = [bars.reshape(-1, 2) for bars in parts]
    dimensions = np.repeat(np.arange(len(parts)), [len(bars) for bars in parts])
    return Graded(np.concatenate(parts), dimensions, tuple(range(len(parts))))


def _plain(rows: Any, name: str) -> np.ndarray:
    if np.ma.is_masked(rows):
        return np.ma.compress_rows(rows)
    return bars_of(rows, name) if is_frame(rows) else np.asarray(rows)


def _from_triples(item: Any) -> Graded | None:
    if isinstance(item, PointSet) and not np.isin(item.weights, (0, 1)).all():
        raise ValueError("Choosing a dimension would lose the bars' weights. Use kernels.Channel.")
    rows: np.ndarray = item.unpad() if isinstance(item, PointSet) else _plain(item, "diagram")
    if rows.dtype.kind not in "iuf" or not are_dimensions(rows[:, 2]).all():
        return None
    # giotto-tda pads each dimension with bars of no length.
    rows = rows[rows[:, 0] != rows[:, 1]]
    return Graded(rows[:, :2], rows[:, 2].astype(int))
