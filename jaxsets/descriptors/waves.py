"""Cosine and sine series."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.numerics import dot
from jaxsets.sets import PointSet

#: The number of cosines along each axis, by dimension. In more dimensions the axes only add up.
MODES = {1: 24, 2: 10, 3: 6}
ADDITIVE_MODES = 6


def harmonics(cos: Array, sin: Array, count: int) -> tuple[Float[Array, "count n"], ...]:
    """The cosines and sines of 1 to ``count`` times an angle. Doubling needs only products."""
    cos, sin = cos[None], sin[None]
    while (have := len(cos)) < count:
        c, s = cos[: count - have], sin[: count - have]
        cos, sin = (
            jnp.concatenate([cos, c * cos[-1] - s * sin[-1]]),
            jnp.concatenate([sin, s * cos[-1] + c * sin[-1]]),
        )
    return cos, sin


def cosines(u: Float[Array, "n"], count: int) -> Float[Array, "count n"]:
    """``cos(pi k u)`` for k from 0."""
    waves = harmonics(jnp.cos(jnp.pi * u), jnp.sin(jnp.pi * u), count - 1)[0]
    return jnp.concatenate([jnp.ones_like(u)[None], waves])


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
