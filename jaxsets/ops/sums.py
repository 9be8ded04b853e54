"""Direct sums over all pairs of points, in the loop order that XLA runs fastest."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import on_cpu
from jaxsets.core.sets import PointSet
from jaxsets.ops.derivatives import forward_in_scalars

#: A function of two points. The first axis holds their coordinates, and the others broadcast.
Term = Callable[[Array, Array], Array]

ROWS_PER_STEP = 4
ROWS_PER_REDUCTION = 16
# A float32 running sum drifts by 1e-5 after a few hundred equal terms.
ROWS_PER_SUM = 512
# Beyond this the coordinates fill the vector lanes by themselves.
UNROLLED_DIMENSIONS = 32


def squared_distance(p: Array, q: Array, rates: Any = 1.0) -> Array:
    """``sum_k rates_k (p_k - q_k)^2`` over the first axis.

    Subtracting first keeps the digits of map coordinates, and one array for each coordinate is
    ten times faster than a reduction over a short axis.
    """
    if jnp.ndim(rates) == 0 and len(p) <= UNROLLED_DIMENSIONS:
        return rates * sum((p[k] - q[k]) ** 2 for k in range(len(p)))
    rates = jnp.broadcast_to(rates, len(p))
    if len(p) <= UNROLLED_DIMENSIONS:
        return jnp.asarray(sum(rates[k] * (p[k] - q[k]) ** 2 for k in range(len(p))))
    return (rates * (jnp.moveaxis(p, 0, -1) - jnp.moveaxis(q, 0, -1)) ** 2).sum(-1)


def squared_distances(
    x: Float[Array, "n d"], y: Float[Array, "m d"], rates: Any = 1.0
) -> Float[Array, "n m"]:
    """`squared_distance` between every row of ``x`` and every row of ``y``."""
    return squared_distance(x.T[:, :, None], y.T[:, None, :], rates)


def field(term: Term, x: PointSet, at: Float[Array, "m d"], *, unrolled: bool = True) -> Any:
    """``sum_i w_i term(x_i, q)`` at each point q, for each array that ``term`` returns."""
    columns = at.T

    def rows_total(x: PointSet) -> Any:
        rows = [(x.weights[i], term(x.points[i], columns)) for i in range(x.capacity)]
        scaled = [jax.tree.map(lambda value, w=w: w * value, values) for w, values in rows]
        return jax.tree.map(lambda *values: sum(values[1:], values[0]), *scaled)

    def fused_total(x: PointSet) -> Any:
        values = jax.vmap(term, (0, None))(x.points, columns)
        return jax.tree.map(lambda value: (x.weights[:, None] * value).sum(0), values)

    # A CPU is fastest with a few rows in registers, a device with one large reduction.
    if not on_cpu():
        return in_blocks(fused_total, x)
    total, rows = (rows_total, ROWS_PER_STEP) if unrolled else (fused_total, ROWS_PER_REDUCTION)
    return in_blocks(lambda block: _accumulate(total, block, rows), x)


def pair_sum(term: Term, x: PointSet, y: PointSet, *, unrolled: bool = True) -> Any:
    """``sum_ij w_i v_j term(x_i, y_j)``, in memory linear in the number of points."""
    return jax.tree.map(
        lambda value: (value * y.weights).sum(), field(term, x, y.points, unrolled=unrolled)
    )


def rated_sum(
    term: Callable[..., Array], rates: Array, x: PointSet, y: PointSet, *more: Any
) -> Array:
    """`pair_sum` of ``term(p, q, rates, *more)``, with derivatives that compile quickly."""

    def total(unrolled: bool, scalars: list[Array], arrays: Any) -> Array:
        x, y, *more = arrays
        return pair_sum(lambda p, q: term(p, q, *scalars, *more), x, y, unrolled=unrolled)

    if jnp.ndim(rates):
        return total(True, [rates], (x, y, *more))
    return forward_in_scalars(partial(total, True), partial(total, False), [rates], (x, y, *more))


def in_blocks(total: Callable[[PointSet], Any], x: PointSet, rows: int = ROWS_PER_SUM) -> Any:
    """The sum of ``total`` over equal blocks of at most this many of the set's rows."""
    return _accumulate(total, x, -(-x.capacity // -(-x.capacity // rows)))


def _accumulate(total: Callable[[PointSet], Any], x: PointSet, rows: int) -> Any:
    steps = -(-x.capacity // rows)
    if steps == 1:
        return total(x)
    blocks = jax.tree.map(lambda a: a.reshape(steps, rows, *a.shape[1:]), x.resized(steps * rows))
    # One function object, so that the shapes and the loop share a trace.
    total = jax.checkpoint(total, prevent_cse=False)
    shapes = jax.eval_shape(total, jax.tree.map(lambda a: a[0], blocks))
    zeros = jax.tree.map(lambda shape: jnp.zeros(shape.shape, shape.dtype), shapes)
    return jax.lax.scan(
        lambda sums, block: (jax.tree.map(jnp.add, sums, total(block)), None), zeros, blocks
    )[0]
