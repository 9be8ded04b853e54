"""Concrete sets end to end, as they are checked before they are cast and padded."""

import math
import mmap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int

from jaxsets.core.limits import check_memory
from jaxsets.core.numerics import Values, namespace
from jaxsets.core.sets import frames

#: Which entries of each row are at fault, and what `Rows.refuse` says of them.
type Fault = tuple[Values, str]

# For each number of a padded batch, while it is checked and cast.
BYTES_TO_PAD = 24
# Rows of padding, beyond several for each point, from which their memory is worth sparing.
MOSTLY_EMPTY = 2**18


class Rows(NamedTuple):
    """The points of one set after another, at the precision that they came in."""

    points: Float[np.ndarray, "rows d"]
    weights: Float[np.ndarray, "rows"]
    #: The number of rows of each set, in the shape of the batch.
    counts: Int[np.ndarray, "*batch"]
    #: What an error calls one of the sets, as "xs: diagram".
    noun: str

    @staticmethod
    def of_array(points: Any, weights: Any = None, noun: str = "set") -> Rows:
        """From ``[..., n, d]`` points, and ``[..., n]`` weights or None for ones."""
        values, masses = _numbers(points, weights, noun)
        check_shapes(values, masses)
        masses = np.ones(values.shape[:-1], values.dtype) if masses is None else masses
        counts = np.full(values.shape[:-2], values.shape[-2])
        return Rows(values.reshape(-1, values.shape[-1]), masses.ravel(), counts, noun)

    @staticmethod
    def of_list(sets: Sequence[Any], weights: Sequence[Any] | None, noun: str) -> Rows:
        """From ``[n_i, d]`` arrays, and for each its weights or None."""
        if weights is not None and len(weights) != len(sets):
            raise ValueError(f"There are {len(sets)} sets, but weights for {len(weights)}.")
        arrays, masses = list(sets), {}
        for i, x in enumerate(sets):
            if weights is not None or type(x) is not np.ndarray:
                given = None if weights is None else weights[i]
                arrays[i], masses[i] = _numbers(x, given, f"{noun} {i}")
        points, counts = _joined(arrays, noun)
        rows = Rows(points, np.ones(len(points), points.dtype), counts, noun)
        starts = counts.cumsum() - counts
        for i, given in masses.items():
            if given is None:
                continue
            if given.shape != (counts[i],):
                raise ValueError(
                    f"{noun} {i} has points of shape {np.shape(arrays[i])}, "
                    f"but weights of shape {given.shape}."
                )
            rows = rows._replace(weights=rows.weights.astype(float, copy=False))
            rows.weights[starts[i] : starts[i] + counts[i]] = given
        return rows

    @property
    def owners(self) -> Int[np.ndarray, "rows"]:
        """The flat index of each row's set."""
        return np.arange(self.counts.size).repeat(self.counts.ravel())

    def only(self, kept: Bool[np.ndarray, "rows"]) -> Rows:
        """Without the other rows."""
        counts = np.bincount(self.owners[kept], minlength=self.counts.size)
        counts = counts.reshape(self.counts.shape)
        return Rows(self.points[kept], self.weights[kept], counts, self.noun)

    def name(self, owner: int | np.integer) -> str:
        """What an error calls the set with this flat index."""
        return name_set(self.noun, np.unravel_index(owner, self.counts.shape))

    def refuse(self, bad: Bool[ArrayLike, "rows _"], fault: str) -> None:
        """Raise for the first point that has a ``bad`` entry and is not padding.

        ``fault`` is a format string in ``point``, its ``last`` coordinate, and ``weight``.
        """
        if np.count_nonzero(bad) and (live := np.any(bad, 1) & (self.weights != 0)).any():
            row = live.argmax()
            owner = self.owners[row]
            point = self.points[row]
            fault = fault.format(point=point, last=point[-1], weight=self.weights[row])
            place = row - self.counts.ravel()[:owner].sum()
            raise ValueError(f"{self.name(owner)}, row {place} {fault}")

    def padded(self, dtype: np.dtype, size: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """New arrays of points and weights, with ``size`` rows for each set or just enough."""
        counts, dimension = self.counts.ravel(), self.points.shape[1]
        shape = (*self.counts.shape, capacity_for(counts, size, self.noun))
        if len(self.points) == math.prod(shape):
            points = self.points.astype(dtype, order="C").reshape(*shape, dimension)
            return points, self.weights.astype(dtype).reshape(shape)
        check_memory(
            BYTES_TO_PAD * math.prod(shape) * (dimension + 1),
            f"Padding {len(counts):,} sets to {shape[-1]:,} rows each",
            "Pass the few largest as a batch of their own, or a slice of the sets at a time.",
            on_host=True,
        )
        zeros = _untouched if math.prod(shape) > 8 * len(self.points) + MOSTLY_EMPTY else np.zeros
        points, weights = zeros((*shape, dimension), dtype), zeros(shape, dtype)
        places = places_of(counts, np.arange(len(counts)) * shape[-1])
        # As one item a point moves several times sooner than as a row.
        item = np.dtype((np.void, dimension * dtype.itemsize))
        narrow = np.ascontiguousarray(self.points, dtype)
        points.view(item).ravel()[places] = narrow.view(item).ravel()
        weights.ravel()[places] = self.weights
        return points, weights


def invalid_values(points: Values, weights: Values) -> Iterator[Fault]:
    """What no set may hold."""
    valid = (weights >= 0) & (weights < np.inf)
    yield ~valid[..., None], "has weight {weight}. Weights must be finite and not negative."
    yield (
        namespace(points).isnan(points),
        "holds NaN: {point}. Remove the point, or give it weight 0.",
    )


def name_set(noun: str, index: Sequence[int | np.integer]) -> str:
    """``set 3`` within a batch, and just the noun for a single set."""
    return f"{noun} {', '.join(map(str, index))}" if len(index) else noun


def check_shapes(points: ArrayLike, weights: ArrayLike | None) -> None:
    """Points are ``[..., n, d]``, and any weights ``[..., n]``."""
    if len(shape := jnp.shape(points)) < 2 or not shape[-1]:
        raise ValueError(
            f"points must have the shape [..., n, d], not {shape}. Points on a line are [n, 1]."
        )
    if weights is not None and jnp.shape(weights) != shape[:-1]:
        raise ValueError(
            f"weights have shape {jnp.shape(weights)}, but points of shape {shape} "
            f"need {shape[:-1]}."
        )


def check_bar_shape(shape: tuple[int, ...], name: str) -> None:
    """A diagram has two columns."""
    if len(shape) < 2 or shape[-1] != 2:
        advice = " Transpose it." if shape[-2:-1] == (2,) else ""
        if shape[-1:] == (3,):
            advice += (
                " If the third column is the dimension, choose one with diagrams(..., dimension=1),"
                " or put a kernel in kernels.Channel."
            )
        raise ValueError(f"{name} has shape {shape}, but a diagram is [n, 2].{advice}")


def capacity_for(counts: Int[np.ndarray, "sets"], size: int | None, noun: str) -> int:
    """``size``, if it holds sets of these counts; by default the least that does."""
    longest = max(counts.tolist(), default=0)
    if size is not None and size < longest:
        raise ValueError(f"{noun} {np.argmax(counts)} has {longest} points, but size is {size}.")
    return longest if size is None else size


def places_of(counts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The index of each point, once sets of these sizes are moved to these starts."""
    shifts = (starts + counts - counts.cumsum()).repeat(counts)
    return shifts + np.arange(len(shifts))


def _numbers(points: Any, weights: Any, name: str) -> tuple[np.ndarray, np.ndarray | None]:
    """Plain arrays, from any array type. Masked rows get the weight 0."""
    masses = None if weights is None else _floats(np.ma.filled(weights, 0), name)
    if np.ma.is_masked(points):
        present = ~np.ma.getmaskarray(points).any(-1)
        check_shapes(np.ma.getdata(points), masses)
        masses = 1.0 * present if masses is None else np.where(present, masses, 0)
    elif type(points) is not np.ndarray and frames.is_frame(points):
        points = (frames.bars_of if "diagram" in name else frames.points_of)(points, name)
    values = _floats(np.asarray(points), name)
    # An empty list, or GUDHI's array([[]]), tells no dimension.
    return values.reshape(0, 2) if values.shape in ((0,), (1, 0), (0, 0)) else values, masses


def _floats(array: np.ndarray, name: str) -> np.ndarray:
    """As float32 if it is a float no wider than that, and else as float64."""
    if array.dtype.char in "fd":
        return array
    if jnp.issubdtype(array.dtype, jnp.floating) and array.dtype.itemsize < 4:
        return array.astype(np.float32)
    try:
        if array.dtype.kind in "biufO":
            return array.astype(float)
    except TypeError, ValueError:
        pass
    raise TypeError(f"{name} must hold real numbers, not {array.dtype}.")


def _joined(arrays: list, noun: str) -> tuple[np.ndarray, Int[np.ndarray, "sets"]]:
    """The points of all arrays, and how many each has. Empty ones may have any shape."""
    if not (filled := [array for array in arrays if array.size]):
        shaped = [array for array in arrays if array.ndim == 2 and array.shape[1]]
        points = np.concatenate(shaped[:1] or [np.zeros((0, 2))])
        return _floats(points, noun), np.zeros(len(arrays), int)
    columns = filled[0].shape[-1:]
    # Whether a diagram may have a third column is for its domain to say.
    columns = (
        (2,) if noun.endswith("diagram") and {a.shape[-1:] for a in filled} != {(3,)} else columns
    )
    try:
        points = np.concatenate(filled)
    except ValueError:
        _check_columns(arrays, columns, noun)
        raise
    if points.shape[1:] != columns:
        _check_columns(arrays, columns, noun)
    return _floats(points, noun), np.array([array.size for array in arrays]) // points.shape[1]


def _check_columns(arrays: list[np.ndarray], columns: tuple[int, ...], noun: str) -> None:
    """Name the first array that is neither empty nor ``[n, *columns]``."""
    filled = {i: array for i, array in enumerate(arrays) if array.size}
    first = next(iter(filled))
    for i, array in filled.items():
        if array.ndim != 2:
            raise ValueError(
                f"{noun} {i} has shape {array.shape}, but each must be [n, d]. "
                "Put a single one in a list; points on a line are [n, 1]."
            )
        if noun.endswith("diagram") and columns == (2,):
            check_bar_shape(array.shape, f"{noun} {i}")
        if array.shape[1:] != columns:
            raise ValueError(
                f"{noun} {i} has shape {array.shape} and {noun} {first} has shape "
                f"{arrays[first].shape}. All must have the same dimension."
            )


def _untouched(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Zeros that take memory only where they are written, and that XLA does not copy."""
    pages = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, dtype).reshape(shape)
