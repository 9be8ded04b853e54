"""Sums of a radial kernel over all pairs of points, with a fast gradient in many dimensions."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Bool, Float

from jaxsets.numerics import dot
from jaxsets.primitives.derivatives import forward_in_scalars, sparse_jvp
from jaxsets.primitives.profiles import profile
from jaxsets.primitives.sums import (
    in_blocks,
    pair_sum,
    squared_distance,
    squared_distances,
)
from jaxsets.sets import PointSet

# Up to here, the points' gradient is faster by direct sums than by matrix products.
FEW_DIMENSIONS = 3


def radial_sum(
    base: str, x: PointSet, y: PointSet, rates: Array, lowered: Bool[Array, ""] | None = None
) -> Float[Array, ""]:
    """``sum_ij w_i v_j k(sum_k rates_k (x_ik - y_jk)^2)`` for the profile k named ``base``.

    Where ``lowered`` is true the terms are ``k - 1``, which keeps its digits when k is close to 1.
    """
    if x.dimension <= FEW_DIMENSIONS:
        return _direct(base, x.points, y.points, x.weights, y.weights, rates, lowered)
    return in_blocks(
        lambda b: _wide(base, b.points, y.points, b.weights, y.weights, rates, lowered), x
    )


def _curve(base: str, t: Array, lowered: Array | None) -> Array:
    value, deficit = profile(base)
    return value(t) if lowered is None else jnp.where(lowered, -deficit(t), value(t))


def _direct(base: str, x: Array, y: Array, w: Array, v: Array, rates: Array, lowered: Any) -> Array:
    def total(rates: list[Array], arrays: Any) -> Array:
        x, y, lowered = arrays
        return pair_sum(lambda p, q: _curve(base, squared_distance(p, q, *rates), lowered), x, y)

    arrays = PointSet.unchecked(x, w), PointSet.unchecked(y, v), lowered
    return total([rates], arrays) if rates.ndim else forward_in_scalars(total, [rates], arrays)


_wide = jax.custom_jvp(_direct, nondiff_argnums=(0,))


@partial(_wide.defjvp, symbolic_zeros=True)
def _wide_jvp(base: str, primals: Any, tangents: Any) -> tuple[Array, Array]:
    x, y, w, v, rates, _ = primals
    others = (None, None, *tangents[2:5], None)
    value, change = sparse_jvp(partial(_direct, base), primals, others)
    t = squared_distances(x, y, rates)
    pulls = jax.jvp(profile(base).value, (t,), (jnp.ones_like(t),))[1]
    # Only the change in t comes from the expanded square, so the values keep their digits.
    centre = jax.lax.stop_gradient(y[jnp.argmax(v)])
    x, y = jnp.where(w[:, None] != 0, x - centre, 0), jnp.where(v[:, None] != 0, y - centre, 0)
    if not isinstance(tangents[0], SymbolicZero):
        change += (pulls * _growth(x, tangents[0] * rates, y, w, v)).sum()
    if not isinstance(tangents[1], SymbolicZero):
        change += (pulls.T * _growth(y, tangents[1] * rates, x, v, w)).sum()
    return value, change


def _growth(x: Array, dx: Array, y: Array, w: Array, v: Array) -> Float[Array, "n m"]:
    """``w_i v_j 2 (x_i - y_j) . dx_i``, as one matrix product."""
    left = jnp.concatenate([dx, (x * dx).sum(1, keepdims=True)], 1)
    right = jnp.concatenate([-y, jnp.ones_like(y[:, :1])], 1)
    return dot(2 * w[:, None] * left, (v[:, None] * right).T)
