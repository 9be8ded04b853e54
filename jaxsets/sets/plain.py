"""A quick way past the checks, for the plain arrays that a loop over pairs hands in."""

import functools
import math
from typing import Any

import numpy as np

from jaxsets.numerics import floating_type
from jaxsets.sets.checks import CAST_TOLERANCE
from jaxsets.sets.domains import Domain
from jaxsets.sets.point_set import PointSet

FLOATS = np.dtype("float32"), np.dtype("float64")
ROUNDING = float(np.finfo("float32").eps)
# A norm below this leaves every coordinate finite in float32.
LARGEST = 1e19


def plainly_valid(value: Any, domain: Domain) -> PointSet | None:
    """An ``[n, d]`` NumPy array as a set, if a few operations show that every check would pass."""
    if type(value) is not np.ndarray or value.ndim != 2 or value.dtype not in FLOATS:
        return None
    if len(value) < 2 or not value.size or domain.channels:
        return None
    if not (size := math.sqrt(np.vdot(value, value))) < LARGEST:
        return None
    if domain.bars and (value.shape[1] != 2 or np.count_nonzero(value[:, 1] < value[:, 0])):
        return None
    if (dtype := floating_type(value.dtype)) != value.dtype:
        entry = value.item
        spread = max(abs(entry(0, 0) - entry(-1, 0)), abs(entry(0, -1) - entry(-1, -1)))
        if not CAST_TOLERANCE * spread > ROUNDING * size + 1 / LARGEST:
            return None
    return PointSet.unchecked(value.astype(dtype), _ones(len(value), dtype))


def plainly_stored(flat: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the joined points of sets of these sizes are finite, and float32 keeps them apart."""
    if flat.dtype not in FLOATS or not (largest := np.abs(flat).max(initial=0)) < LARGEST:
        return False
    ends = np.cumsum(counts)[counts > 1]
    gaps = np.abs(flat[ends - 1, -1] - flat[ends - 2, -1])
    apart = CAST_TOLERANCE * gaps > ROUNDING * largest + 1 / LARGEST
    return 2 * int(np.count_nonzero(apart)) > len(counts)


@functools.lru_cache(maxsize=1024)
def _ones(count: int, dtype: np.dtype) -> np.ndarray:
    return np.broadcast_to(np.ones((), dtype), count)
