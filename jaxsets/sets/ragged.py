"""Pad sets whose points come joined in one array."""

import math
import mmap
from typing import Any

import numpy as np

from jaxsets.limits import ALWAYS_FITS, check_memory

# For each number of a padded batch, while it is checked and cast.
BYTES_TO_PAD = 24
# Rows of padding, beyond several for each point, from which their memory is worth sparing.
MOSTLY_EMPTY = 2**18


def capacity_for(counts: Any, size: int | None, noun: str) -> int:
    """``size``, if it holds sets of these counts; by default the least that does."""
    longest = int(np.asarray(counts).max(initial=0))
    if size is not None and size < longest:
        raise ValueError(f"{noun} {np.argmax(counts)} has {longest} points, but size is {size}.")
    return max(longest, 1) if size is None else size


def padded(
    flat: np.ndarray, counts: np.ndarray, size: int | None, dtype: np.dtype, noun: str
) -> tuple[np.ndarray, np.ndarray]:
    """The points and unit weights of consecutive sets."""
    shape, dimension = (len(counts), capacity_for(counts, size, noun)), flat.shape[1]
    if (need := BYTES_TO_PAD * shape[0] * shape[1] * (dimension + 1)) > ALWAYS_FITS:
        check_memory(
            need,
            f"Padding {shape[0]:,} {noun}s to {shape[1]:,} rows each",
            "Pass the few largest as a batch of their own, or a slice of the sets at a time.",
            on_host=True,
        )
    if len(flat) == math.prod(shape):
        return flat.astype(dtype, order="C").reshape(*shape, dimension), np.ones(shape, dtype)
    zeros: Any = _untouched if math.prod(shape) > 8 * len(flat) + MOSTLY_EMPTY else np.zeros
    points, weights = zeros((*shape, dimension), dtype), zeros(shape, dtype)
    places = places_of(counts, np.arange(shape[0]) * shape[1])
    # As one item a point moves several times sooner than as a row.
    item = np.dtype((np.void, dimension * dtype.itemsize))
    points.view(item).ravel()[places] = np.ascontiguousarray(flat, dtype).view(item).ravel()
    weights.ravel()[places] = 1
    return points, weights


def places_of(counts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The index of each point, once sets of these sizes are moved to these starts."""
    shifts = (starts + counts - counts.cumsum()).repeat(counts)
    return shifts + np.arange(len(shifts))


def _untouched(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Zeros that take memory only where they are written, and that XLA does not copy."""
    pages = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, dtype).reshape(shape)
