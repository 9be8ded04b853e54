"""Cosine and sine series."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import dot
from jaxsets.core.sets import PointSet

#: The number of cosines along each axis, by dimension. In more dimensions the axes only add up.
MODES = {1: 24, 2: 10, 3: 6}
ADDITIVE_MODES = 6


@jax.custom_jvp
def wave(turns: Array) -> Array:
    """``cos(2 pi turns)``, as a polynomial: XLA's own cosine is not vectorised on a CPU."""
    angle = 2 * math.pi * (0.25 - jnp.abs(turns - jnp.round(turns)))
    series = jnp.zeros_like(angle)
    for k in range(21 if angle.dtype == jnp.float64 else 11, 0, -2):
        series = 1 / math.factorial(k) - angle * angle * series
    return angle * series


wave.defjvps(lambda tangent, _result, turns: 2 * math.pi * wave(turns + 0.25) * tangent)


def cosines(u: Float[Array, "n"], count: int) -> Float[Array, "count n"]:
    """``cos(pi k u)`` for k from 0."""
    return wave(dot(np.arange(count, dtype=u.dtype)[:, None] / 2, u[None]))


def position_spectrum(x: PointSet, lower: Array, extent: Array) -> Float[Array, "modes"]:
    """The sum over the points of each cosine mode of a box, in the order of `wave_numbers`."""
    unit = jnp.where(x.mask[:, None], (x.points - lower) / extent, 0)
    count = MODES.get(x.dimension, ADDITIVE_MODES)
    axes = cosines(unit.T.ravel(), count).reshape(count, x.dimension, -1)
    if x.dimension not in MODES:
        return dot(axes[1:], x.weights).ravel()
    left = x.weights[None]
    for axis in range(x.dimension - 1):
        left = (left[:, None] * axes[:, axis]).reshape(-1, x.capacity)
    return dot(left, axes[:, -1].T).ravel()[1:]


def overshoots(x: PointSet, lower: Array, extent: Array) -> Float[Array, "2*d"]:
    """The points' total distance beyond each side of a box, in units of its extent."""
    unit = jnp.where(x.mask[:, None], (x.points - lower) / extent, 0)
    return dot(x.weights, jax.nn.relu(jnp.hstack([-unit, unit - 1])))


def wave_numbers(dimension: int) -> Float[np.ndarray, "modes"]:
    """The number of half waves of each mode."""
    if dimension not in MODES:
        return np.repeat(np.arange(1.0, ADDITIVE_MODES), dimension)
    return np.linalg.norm(np.indices((MODES[dimension],) * dimension), axis=0).ravel()[1:]


def circle_basis(
    count: int, dtype: np.dtype
) -> tuple[Float[np.ndarray, "count count"], np.ndarray]:
    """The orthonormal Hartley basis on evenly spaced bearings, and each column's frequency."""
    index = np.arange(count)
    angles = 2 * np.pi * np.outer(index, index) / count
    basis = (np.cos(angles) + np.sin(angles)) / np.sqrt(count)
    return basis.astype(dtype), np.minimum(index, count - index).astype(dtype)
