"""Unit vectors along which sets are sliced."""

from functools import lru_cache
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxsets.core.limits import ALWAYS_FITS, check_memory
from jaxsets.core.numerics import known
from jaxsets.core.parameters import as_leaf

BALANCING_STEPS = 30


def is_count(directions: Any) -> bool:
    """Whether ``directions`` is a number of them, rather than an array."""
    return isinstance(directions, int | np.integer)


def direction_count(directions: Any) -> int:
    """How many there are."""
    return int(directions) if is_count(directions) else len(directions)


def check_directions(directions: Any) -> None:
    """Refuse all but a positive count, or rows that can be scaled to length 1."""
    rows = directions if is_count(directions) else as_leaf("directions", directions)
    if (rows < 1) if is_count(rows) else (np.ndim(rows) != 2 or not len(rows)):
        raise ValueError(
            f"directions must be a positive whole number or an [M, d] array, not {directions}. "
            "Under jit, a number of directions must be static."
        )
    if not is_count(rows) and (rows := known(rows)) is not None:
        bad = ~(np.isfinite(rows).all(1) & rows.any(1))
        if bad.any():
            raise ValueError(f"directions, row {bad.argmax()} is no direction: {rows[bad][0]}.")


def check_slices(directions: int, points: int) -> None:
    """Refuse more projections than the host's memory holds, a few times over in float64."""
    if (size := 32 * directions * points) > ALWAYS_FITS:
        request = f"Slicing {points:,} points along {directions:,} directions"
        check_memory(size, request, "Use fewer directions.", on_host=True)


def unit_vectors(directions: Any, dimension: int, dtype: DTypeLike) -> Float[Array, "M d"]:
    """The directions as rows of length 1."""
    if is_count(directions):
        return jnp.asarray(evenly_spread(int(directions), dimension), dtype)
    if directions.shape[1] != dimension:
        raise ValueError(
            f"directions have shape {directions.shape}, but the points have {dimension} "
            "coordinates. Give one direction in each row."
        )
    return directions / jnp.linalg.norm(directions, axis=1, keepdims=True)


def concrete_unit_vectors(directions: Any, dimension: int) -> Float[np.ndarray, "M d"] | None:
    """`unit_vectors` in float64 NumPy, or None where that would refuse them."""
    if is_count(directions):
        return evenly_spread(int(directions), dimension)
    rows = np.asarray(directions, float)
    return rows / np.linalg.norm(rows, axis=1)[:, None] if rows.shape[1] == dimension else None


@lru_cache(maxsize=32)
def evenly_spread(count: int, dimension: int) -> Float[np.ndarray, "M d"]:
    """A fixed set of directions: one on a line, and the angles -pi/2 + i pi / M in the plane.

    In more dimensions they are balanced, so that a shift counts the same whichever way it points.
    """
    steps = np.arange(count)
    if dimension == 1:
        return np.ones((1, 1))
    if dimension == 2:
        angles = np.pi * (steps / count - 1 / 2)
        return np.stack([np.cos(angles), np.sin(angles)], 1)
    if dimension == 3:
        # A Fibonacci spiral on half of the sphere: opposite directions give the same slice.
        heights, angles = (steps + 1 / 2) / count, np.pi * (3 - np.sqrt(5)) * steps
        radii = np.sqrt(1 - heights**2)
        rows = np.stack([radii * np.cos(angles), radii * np.sin(angles), heights], 1)
    else:
        # NumPy promises that this generator's stream never changes.
        rows = np.random.RandomState(0).standard_normal((count, dimension))
    for _ in range(BALANCING_STEPS if count > dimension else 1):
        left, _, right = np.linalg.svd(rows, full_matrices=False)
        rows = left @ right
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows
