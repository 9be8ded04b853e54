"""Persistence images on logarithmic axes, where short and long bars are both resolved."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.numerics import dot, one_minus_exp
from jaxsets.core.sets import PointSet
from jaxsets.persistence.diffusion import lifetimes

# An axis runs from 0 to 1, and has this much room at each end for bars that are a little outside.
MARGIN = 0.05
# A bar's deviation in pixels: about the least at which it hardly matters where the pixels lie.
BAR_WIDTH = 0.7


def pixels(size: int) -> np.ndarray:
    """The pixels' coordinates along an axis."""
    return np.linspace(-MARGIN, 1 + MARGIN, size)


def bells(places: Float[Array, "n"], size: int, deviation: ArrayLike) -> Float[Array, "n size"]:
    """A Gaussian of height 1 about each place, at ``size`` pixels."""
    return jnp.exp(-(((places[:, None] - pixels(size).astype(places.dtype)) / deviation) ** 2) / 2)


def log_histogram(
    f: PointSet,
    births: Float[Array, "4"],
    lengths: Float[Array, "2"],
    resolution: tuple[int, int],
) -> tuple[Float[Array, "births lifetimes"], Float[Array, "3"]]:
    """Smooth counts of the bars, and how far in all they overshoot each open side of the image.

    A bar beyond the image counts at its edge, so only the overshoot tells how far it is.

    ``births`` holds the least birth, the largest, their centre and their spread, beyond which the
    axis turns logarithmic. ``lengths`` holds a short lifetime and the longest. Bars fade out
    below the short one, so the image is continuous as they reach the diagonal.
    """
    (centre, spread), (short, longest) = births[2:], lengths
    first, last = jnp.arcsinh((births[:2] - centre) / spread)
    along = (jnp.arcsinh((f.points[:, 0] - centre) / spread) - first) / (last - first)
    across = jnp.log1p(lifetimes(f) / short) / jnp.log1p(longest / short)

    def shares(places: Array, size: int) -> Array:
        step = (1 + 2 * MARGIN) / (size - 1)
        values = bells(jnp.clip(places, -MARGIN, 1 + MARGIN), size, BAR_WIDTH * step)
        return values / (BAR_WIDTH * math.sqrt(2 * math.pi))

    masses = f.weights * one_minus_exp(2 * lifetimes(f) / short)
    counts = dot(shares(along, resolution[0]).T * masses, shares(across, resolution[1]))
    overshoots = jax.nn.relu(jnp.stack([-along, along - 1, across - 1]) - MARGIN)
    return counts, dot(overshoots, masses)
