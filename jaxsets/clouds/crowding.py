"""Saturating local densities, summed over the points: features that no sum over pairs gives.

Lengths are in units of the typical spacing between points.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import dot
from jaxsets.core.sets import PointSet
from jaxsets.ops.sums import in_blocks, squared_distances

BEARINGS = 64
STRIP_WIDTHS = (0.12, 0.24, 0.48)
STRIP_GAINS = (1.5, 6.0)
# A neighbour's effect along a strip has halved at this distance.
STRIP_DECAY = 0.4
BALL_RADII = (0.4, 0.8, 1.6)
BALL_GAINS = (0.3, 1.0, 3.0)
PAIRS_PER_BLOCK = 2**14


def along_strips(x: PointSet, spacing: Array) -> Float[Array, "strips bearings"]:
    """For each strip width, gain and bearing, the sum of the points' saturated densities."""
    angles = 2 * np.pi * np.arange(BEARINGS // 2) / BEARINGS
    frames = np.array(
        [[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]], x.dtype
    )
    origin = jax.lax.stop_gradient(x.points[jnp.argmax(x.mask)])
    local = jnp.where(x.mask[:, None], (x.points - origin) / spacing, 0)
    along, across = dot(local, frames)

    def total(others: PointSet) -> Array:
        ahead, beside = dot(others.points, frames)[:, :, None]
        terms = _blocking(ahead - along, beside - across, others.weights[:, None, None])
        return jnp.stack([term.sum(0) for term in terms])

    zero = jnp.zeros((), x.dtype)
    itself = jnp.stack(_blocking(zero, zero, x.weights[:, None]))
    crowding = in_blocks(total, x.with_points(local), _rows(x)) - itself
    blocked = jnp.stack([_saturated(gain * crowding) for gain in STRIP_GAINS])
    return (x.weights[:, None] * blocked).sum(-2).reshape(-1, BEARINGS)


def in_balls(x: PointSet, spacing: Array) -> Float[Array, "balls"]:
    """For each radius and gain, the sum of the points' saturated Gaussian neighbour densities."""

    radii = np.array(BALL_RADII, x.dtype)[:, None]

    def total(others: PointSet) -> Array:
        squared = squared_distances(x.points, others.points, spacing**-2)
        return dot(jnp.exp(-squared / (2 * radii[..., None] ** 2)), others.weights)

    # Scaled to be near 1 in an even layout.
    crowding = (in_blocks(total, x, _rows(x)) - x.weights) / (2 * radii ** min(x.dimension, 3))
    gains = np.array(BALL_GAINS, x.dtype)[:, None, None]
    return dot(_saturated(gains * crowding), x.weights).ravel()


def _rows(x: PointSet) -> int:
    return max(PAIRS_PER_BLOCK // x.capacity, 1)


def _blocking(along: Array, across: Array, weights: Array) -> list[Array]:
    """For each width, what a neighbour adds to the strip ahead and to the strip behind."""
    distance = jnp.sqrt(along**2 + STRIP_WIDTHS[0] ** 2)
    share = weights / (2 * distance * (1 + distance / STRIP_DECAY))
    sides = share * (distance + along), share * (distance - along)
    profiles = [(1 + across**2 * (1 / (3 * width**2))) ** -2 for width in STRIP_WIDTHS]
    return [profile * side for profile in profiles for side in sides]


def _saturated(crowding: Array) -> Array:
    return crowding / (1 + crowding)
