"""The spectrum of a layout's pairs, by distance and bearing."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsets.clouds.waves import cosines, wave
from jaxsets.core.numerics import dot, safe_divide, safe_sqrt
from jaxsets.core.sets import PointSet
from jaxsets.ops.sums import in_blocks

HARMONICS = 24
PAIRS_PER_BLOCK = 4096


def radial_count(dimension: int) -> int:
    """Where there are few angular terms, the distance can have more."""
    return 8 if dimension == 2 else 16


def angular_orders(dimension: int) -> Int[np.ndarray, "angular"]:
    """For each angular term, its order m: the term has 2m periods around the circle."""
    if dimension == 2:
        return np.r_[0, 1 : HARMONICS + 1, 1 : HARMONICS + 1]
    return np.array([0] + [1] * 6 * (dimension == 3))


def pair_spectrum(x: PointSet, core: Array, reach: Array) -> Float[Array, "radial angular"]:
    r"""For pairs at distance r and bearing a, with :math:`u = \log(1 + r/c) / \log(1 + R/c)`,

    .. math:: \sum_{i < j} w_i w_j \frac{\cos(\pi k u)}{1 + r / c} \{1, \cos 2ma, \sin 2ma\}

    for the ``core`` c and ``reach`` R. In three dimensions the angular terms are quadratic in the
    direction, and in others there are none.
    """

    def total(pairs: PointSet) -> Array:
        gaps = list(pairs.points.T)
        r = safe_sqrt(sum(gap**2 for gap in gaps))
        waves = cosines(jnp.log1p(r) / jnp.log1p(reach / core), radial_count(x.dimension))
        angular = _angular([safe_divide(gap, r) for gap in gaps])
        return dot(waves * (pairs.weights / (1 + r)), angular.T)

    x = x.resized(max(x.capacity, 2))
    i, j = np.triu_indices(x.capacity, 1) if x.capacity <= 256 else jnp.triu_indices(x.capacity, 1)
    pairs = PointSet.unchecked((x.points[i] - x.points[j]) / core, x.weights[i] * x.weights[j])
    return in_blocks(total, pairs.cleared(), PAIRS_PER_BLOCK)


def _angular(direction: list[Array]) -> Float[Array, "angular pairs"]:
    one = jnp.ones_like(direction[0])[None]
    if len(direction) == 2:
        east, north = direction
        # Points that coincide have no bearing, so all their harmonics are 0.
        apart = (east != 0) | (north != 0)
        bearing = jnp.arctan2(north, jnp.where(apart, east, 1)) / np.pi
        orders = angular_orders(2)[:, None].astype(east.dtype)
        lags = (np.arange(len(orders)) > HARMONICS)[:, None].astype(east.dtype) / 4
        # As a matrix product, so that its gradient is one too: XLA's reduction is far slower.
        return wave(dot(orders, bearing[None]) - lags) * (apart | (orders == 0))
    if len(direction) == 3:
        squares = [3 * along**2 - 1 for along in direction]
        products = [3 * direction[k] * direction[k - 1] for k in range(3)]
        return jnp.concatenate([one, jnp.stack(squares + products)])
    return one
