"""Sums of a radial kernel over all pairs of points, with a fast gradient in many dimensions."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Bool, Float

from jaxsets.core.numerics import broadcasting, dot, safe_divide, zero_value
from jaxsets.core.sets import PointSet
from jaxsets.ops.branches import for_whole_batch
from jaxsets.ops.derivatives import sparse_jvp
from jaxsets.ops.profiles import profile
from jaxsets.ops.sums import (
    UNROLLED_DIMENSIONS,
    in_blocks,
    rated_sum,
    squared_distance,
    squared_distances,
)

# Up to here, the points' gradient is faster by direct sums than by matrix products.
FEW_DIMENSIONS = 3
# An expanded square is off by a few rounding steps of the sets' squared reach in lengthscales.
# These profiles, and this reach for each size of float, keep that within the stated accuracy.
GENTLE_PROFILES = "gaussian", "matern52", "inverse_multiquadric"
MAX_REACH = {4: 16, 8: 2**15}
ROWS_PER_PRODUCT = 8


def radial_sum(
    base: str, x: PointSet, y: PointSet, rates: Array, lowered: Bool[Array, ""] | None = None
) -> Float[Array, ""]:
    """``sum_ij w_i v_j k(sum_k rates_k (x_ik - y_jk)^2)`` for the profile k named ``base``.

    Where ``lowered`` is true the terms are ``k - 1``, which keeps its digits when k is close to 1.
    """
    if x.dimension <= FEW_DIMENSIONS:
        return _direct(base, x.points, y.points, x.weights, y.weights, rates, lowered)

    def subtracted(x: PointSet) -> Array:
        return _wide(base, x.points, y.points, x.weights, y.weights, rates, lowered)

    def by_products(x: PointSet) -> Array:
        a, b = _centred(x, rates), _centred(y, rates)
        reach = jax.lax.stop_gradient(jnp.maximum(a.squares.max(), b.squares.max()))
        rough = for_whole_batch(reach > MAX_REACH[x.dtype.itemsize])
        expanded = partial(_expanded, base, a, b, rates, lowered)
        return jax.lax.cond(rough, partial(jax.checkpoint(subtracted), x), expanded)

    many = x.dimension > UNROLLED_DIMENSIONS and base in GENTLE_PROFILES
    return in_blocks(by_products if many else subtracted, x)


class _Centred(NamedTuple):
    """A set as offsets from its centre, in lengthscales, with their squared norms."""

    centre: Float[Array, "d"]
    offsets: PointSet
    squares: Float[Array, "n"]


def _centred(x: PointSet, rates: Array) -> _Centred:
    centre = jax.lax.stop_gradient(safe_divide(dot(x.weights, x.points), x.weights.sum()))
    offsets = jnp.where(x.mask[:, None], x.points - centre, 0) * jnp.sqrt(rates)
    return _Centred(centre, x.with_points(offsets), (offsets**2).sum(1))


def _expanded(base: str, a: _Centred, b: _Centred, rates: Array, lowered: Any) -> Array:
    """By matrix products. Each set has its own centre, so only its own reach costs digits."""
    shift = (a.centre - b.centre) * jnp.sqrt(rates)
    left = a.squares + 2 * dot(a.offsets.points, shift) + (shift**2).sum()
    right = b.squares - 2 * dot(b.offsets.points, shift)

    def step(sums: Array, rows: Any) -> tuple[Array, None]:
        points, weights, own = rows
        products = dot(points, b.offsets.points.T)
        for i in range(ROWS_PER_PRODUCT):
            t = (own[i] + right) - 2 * products[i]
            sums += weights[i] * radial_curve(base, zero_value(t, t < 0), lowered)
        return sums, None

    def blocks(rows: Array) -> Array:
        spare = jnp.zeros((-len(rows) % ROWS_PER_PRODUCT, *rows.shape[1:]), rows.dtype)
        return jnp.concatenate([rows, spare]).reshape(-1, ROWS_PER_PRODUCT, *rows.shape[1:])

    rows = tuple(map(blocks, (a.offsets.points, a.offsets.weights, left)))
    sums = jax.lax.scan(jax.checkpoint(step, prevent_cse=False), jnp.zeros_like(right), rows)[0]
    return (sums * b.offsets.weights).sum()


def radial_curve(base: str, t: Array, lowered: Array | bool | None) -> Array:
    """The profile k at the squared distances t; where ``lowered``, ``k - 1``."""
    value, deficit = profile(base)
    return value(t) if lowered is None else jnp.where(lowered, -deficit(t), value(t))


def _direct(base: str, x: Array, y: Array, w: Array, v: Array, rates: Array, lowered: Any) -> Array:
    def term(p: Array, q: Array, rates: Array, lowered: Any) -> Array:
        return radial_curve(base, squared_distance(p, q, rates), lowered)

    return rated_sum(term, rates, PointSet.unchecked(x, w), PointSet.unchecked(y, v), lowered)


_wide = jax.custom_jvp(_direct, nondiff_argnums=(0,))


@partial(_wide.defjvp, symbolic_zeros=True)
@broadcasting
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
