"""Means and covariances that stay accurate far from the origin and for near-singular clouds."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.clouds.factors import right_svd
from jaxsets.clouds.mean_maps import probability
from jaxsets.core.numerics import broadcasting, dot, safe_divide, safe_sqrt
from jaxsets.core.sets import PointSet

# Singular values below this many rounding steps of the largest are noise.
NOISE_STEPS = 8


class Mean(NamedTuple):
    """A mean as ``anchor + offset``. One float would round it to half a metre on a map."""

    anchor: Float[Array, "d"]
    offset: Float[Array, "d"]

    def minus(self, other: Mean) -> Float[Array, "d"]:
        return (self.anchor - other.anchor) + (self.offset - other.offset)


def deviations(x: PointSet) -> tuple[Mean, Float[Array, "n d"]]:
    """The mean, and a matrix A of at least d rows for which the covariance is ``A^T A``."""
    x = probability(x.resized(max(x.capacity, x.dimension)))
    columns = x.points.T

    def mean_from(origin: Array) -> Array:
        return (x.weights * (columns - origin[:, None])).sum(1)

    # The second pass hits a coordinate that all points share exactly.
    rough = (x.weights * columns).sum(1)
    anchor = jax.lax.stop_gradient(rough + mean_from(rough))
    offset = mean_from(anchor)
    spread = safe_sqrt(x.weights) * ((columns - anchor[:, None]) - offset[:, None])
    return Mean(anchor, offset), spread.T


def principal_axes(spread: Float[Array, "n d"]) -> tuple[Float[Array, "d"], Float[Array, "d d"]]:
    """The standard deviations, largest first, and their axes as columns; both as constants.

    They come from the points, since forming the covariance would lose half of the digits.
    """
    values, axes = right_svd(spread)
    return without_noise(values), axes.T


def without_noise(singular_values: Float[Array, "d"]) -> Float[Array, "d"]:
    """Zero for the singular values that rounding alone explains."""
    noise = NOISE_STEPS * jnp.finfo(singular_values.dtype).eps * singular_values[0]
    return jnp.where(singular_values <= noise, 0, singular_values)


def covariance_root(spread: Float[Array, "n d"]) -> Float[Array, "d d"]:
    """The symmetric root of ``A^T A``, with finite derivatives at equal and zero eigenvalues."""
    return _root(dot(spread.T, spread), *principal_axes(spread))


@jax.custom_jvp
def _root(covariance: Array, values: Array, axes: Array) -> Array:
    return dot(axes * values, axes.T)


@_root.defjvp
@broadcasting
def _root_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    _, values, axes = primals
    root = _root(*primals)

    def solve(_: Any, change: Array) -> Array:
        turned = safe_divide(dot(dot(axes.T, change), axes), values[:, None] + values)
        return dot(dot(axes, turned), axes.T)

    # R dR + dR R = dS. As an implicit solve it has higher derivatives too.
    return root, jax.lax.custom_linear_solve(
        lambda step: dot(root, step) + dot(step, root), tangents[0], solve, symmetric=True
    )
