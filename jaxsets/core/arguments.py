"""Coordinates, lengths and counts as plain numbers, or an error that names them."""

from typing import Any

import numpy as np

from jaxsets.core.numerics import is_traced, unmasked
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.batches import live_points
from jaxsets.core.sets.frames import is_frame


def coordinates(name: str, value: Any) -> np.ndarray:
    """A finite, read-only copy."""
    if is_traced(value):
        raise TypeError(
            f"{name} is traced, but a site is built from numbers. Build it outside jit and grad."
        )
    unmasked(name, value)
    try:
        array = np.array(value, np.float64)
    except TypeError, ValueError:
        raise ValueError(f"{name} must be an array of numbers, not {value!r}.") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, not {array}.")
    array += 0.0  # -0.0 would give an equal site another description.
    array.flags.writeable = False
    return array


def position(name: str, value: Any) -> np.ndarray:
    """One point. A bare number is a point on a line."""
    array = np.atleast_1d(coordinates(name, value))
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be one point, of shape [d], not {array.shape}.")
    return array


def positions(name: str, value: Any, dimension: int) -> np.ndarray:
    """Any number of points, or None for none."""
    if isinstance(value, PointSet) or is_frame(value) or np.ma.is_masked(value):
        value = live_points(value, name)
    array = coordinates(name, () if value is None else value)
    if array.size and (array.ndim != 2 or array.shape[1] != dimension):
        raise ValueError(f"{name} must have shape [k, {dimension}], not {array.shape}.")
    return array.reshape(-1, dimension)


def length(name: str, value: Any, *, allow_zero: bool = True) -> float:
    """One distance."""
    array = coordinates(name, value)
    if array.ndim or array < 0 or (array == 0 and not allow_zero):
        wanted = "zero or positive" if allow_zero else "positive"
        raise ValueError(f"{name} must be one number, {wanted}, not {array}.")
    return float(array)


def whole(name: str, value: Any) -> int:
    """A count."""
    if is_traced(value) or np.ndim(value) or np.asarray(value).dtype.kind not in "iu" or value < 0:
        raise ValueError(f"{name} must be an integer that is not negative, not {value!r}.")
    return int(value)
