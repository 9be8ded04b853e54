"""Pad sets whose points come joined in one array."""

import math
from typing import Any

import numpy as np

from jaxsets.limits import ALWAYS_FITS, check_memory

# For each number of a padded batch, while it is checked and cast.
BYTES_TO_PAD = 24
# XLA takes over the memory of an array that starts at a multiple of this, and copies any other.
ALIGNMENT = 64
# Smaller arrays are copied sooner than aligned.
WORTH_ALIGNING = 2**15


def capacity_for(counts: Any, size: int | None, noun: str) -> int:
    """``size``, if it holds sets of these counts; by default the least that does."""
    longest = int(np.asarray(counts).max(initial=0))
    if size is not None and size < longest:
        raise ValueError(f"{noun} {np.argmax(counts)} has {longest} points, but size is {size}.")
    return max(longest, 1) if size is None else size


def padded(
    flat: np.ndarray, counts: np.ndarray, size: int | None, dtype: np.dtype, noun: str
) -> tuple[np.ndarray, np.ndarray]:
    """The points and unit weights of consecutive sets. Memory that stays 0 is never touched."""
    shape, dimension = (len(counts), capacity_for(counts, size, noun)), flat.shape[1]
    if (need := BYTES_TO_PAD * shape[0] * shape[1] * (dimension + 1)) > ALWAYS_FITS:
        check_memory(
            need,
            f"Padding {shape[0]:,} {noun}s to {shape[1]:,} rows each",
            "Pass the few largest as a batch of their own, or a slice of the sets at a time.",
            on_host=True,
        )
    points, weights = _zeros((*shape, dimension), dtype), _zeros(shape, dtype)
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


def _zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    if (size := math.prod(shape)) < WORTH_ALIGNING:
        return np.zeros(shape, dtype)
    room = np.zeros(size + ALIGNMENT, dtype)
    return room[-room.ctypes.data % ALIGNMENT // dtype.itemsize :][:size].reshape(shape)
