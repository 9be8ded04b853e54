"""A quick way past the checks, for the plain NumPy arrays that users mostly hand in."""

import functools
import math
from typing import Any

import numpy as np

from jaxsets.numerics import floating_type
from jaxsets.sets.checks import CAST_TOLERANCE
from jaxsets.sets.domains import Domain
from jaxsets.sets.point_set import PointSet
from jaxsets.sets.ragged import padded

FLOATS = np.dtype("float32"), np.dtype("float64")
ROUNDING = float(np.finfo("float32").eps)
# A magnitude below this leaves every coordinate finite in float32.
LARGEST = 1e19


def plain_set(value: Any, domain: Domain) -> PointSet | None:
    """An ``[n, d]`` NumPy array as a set, if a few operations show that every check would pass."""
    if type(value) is not np.ndarray or not _suits(value, domain):
        return None
    if not (size := math.sqrt(np.vdot(value, value))) < LARGEST:
        return None
    if (dtype := floating_type(value.dtype)) != value.dtype:
        entry = value.item
        spread = max(abs(entry(0, 0) - entry(-1, 0)), abs(entry(0, -1) - entry(-1, -1)))
        if not _survives_cast(spread, size):
            return None
    return PointSet.unchecked(value.astype(dtype), _ones(len(value), dtype))


def plain_batch(arrays: Any, domain: Domain, size: int | None = None) -> PointSet | None:
    """`plain_set` for a list of arrays, which it pads."""
    if not isinstance(arrays, list | tuple) or set(map(type, arrays)) != {np.ndarray}:
        return None
    try:
        flat = np.concatenate(list(filter(len, arrays)))
    except TypeError, ValueError:
        return None
    if not _suits(flat, domain) or not (largest := max(flat.max(), -flat.min())) < LARGEST:
        return None
    counts = np.fromiter(map(len, arrays), int, len(arrays))
    if domain.occupied and np.count_nonzero(counts) < len(counts):
        return None
    if (dtype := floating_type(flat.dtype)) != flat.dtype:
        ends, last = counts.cumsum()[counts > 1], flat[:, -1]
        apart = _survives_cast(abs(last[ends - 1] - last[ends - 2]), largest)
        if 2 * np.count_nonzero(apart) <= len(counts):
            return None
    return PointSet.unchecked(*padded(flat, counts, size, dtype, domain.noun))


def _suits(points: np.ndarray, domain: Domain) -> bool:
    if points.ndim != 2 or points.dtype not in FLOATS or not points.size or domain.channels:
        return False
    return not domain.bars or (
        points.shape[1] == 2 and not np.count_nonzero(points[:, 1] < points[:, 0])
    )


def _survives_cast(gap: Any, magnitude: float) -> Any:
    return gap > (ROUNDING * magnitude + 1 / LARGEST) / CAST_TOLERANCE


@functools.lru_cache(maxsize=1024)
def _ones(count: int, dtype: np.dtype) -> np.ndarray:
    return np.broadcast_to(np.ones((), dtype), count)
