"""Quantile functions of weighted points on lines, and the L_p distance between them.

Each set is sorted once. A pair then only merges the two lists of levels, into cells on which both
quantile functions are constant.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxsets.core.numerics import broadcasting, on_cpu, safe_power
from jaxsets.ops.branches import for_whole_batch
from jaxsets.ops.derivatives import sparse_jvp

# Up to here, counting the smaller values is faster than XLA's sort on a CPU.
MAX_COUNTED = 1024
# A merge is split into runs that proceed in parallel. Short ones limit float32 summation error.
MAX_RUN = 128
# Empty cells may hold gaps beyond the largest. Their powers are capped, so that none overflows.
MAX_POWER = 1e20

#: Folds ``(total, width, gap, *numbers)`` of one more cell into the total.
Visit = Callable[..., Array]


class Quantiles(NamedTuple):
    """Sorted values, and the level up to which each of them holds.

    Levels above 1/2 are stored minus 1, so that a tiny weight keeps its digits in either tail.
    They thus run from just above 0 to 1/2, and on from -1/2 to 0.
    """

    values: Float[Array, "lines n"]
    levels: Float[Array, "lines n"]


def quantiles(values: Float[Array, "lines n"], weights: Float[Array, "n"]) -> Quantiles:
    """The quantile function on each line. Padding comes last."""
    keys = jax.lax.stop_gradient(jnp.where(weights != 0, values, jnp.inf))
    order = jax.vmap(_argsort)(keys)
    # Equal weights become 1 and integer weights stay exact, so that tied levels stay tied.
    largest = jax.lax.stop_gradient(weights.max())
    whole = (weights == jnp.round(weights)).all() & (largest < 2**24 / len(weights))
    masses = weights / jnp.where(whole, 1, largest)
    total, masses = masses.sum(), _pick(masses, order)
    below = jnp.cumsum(masses, 1)
    above = jax.lax.cumsum(jnp.pad(masses[:, 1:], ((0, 0), (0, 1))), 1, reverse=True)
    levels = jnp.where(below <= above, jnp.maximum(below / total, _start(below)), -above / total)
    return Quantiles(jax.vmap(_pick)(values, order), levels)


def mean_square(a: Quantiles, b: Quantiles, shifts: Array, shares: Array) -> Float[Array, ""]:
    """The sum over lines of ``share`` times the integral of ``(a - b + shift)^2``."""
    return (shares * _integrate(_add_square, a, b, shifts).sum(1)).sum()


def norm(
    a: Quantiles, b: Quantiles, shifts: Array, shares: Array, p: float | Array
) -> Float[Array, ""]:
    """The L_p norm of ``a - b + shift``, over the lines weighted by their shares."""
    fixed = None if isinstance(p, jax.Array) else p
    if fixed == 1:
        return (shares * _integrate(_add_absolute, a, b, shifts).sum(1)).sum()
    if fixed == jnp.inf:
        return _integrate(_keep_largest, a, b, shifts).max()
    # In units of the largest gap, no power leaves the floating range.
    largest = _integrate(_keep_largest, *jax.lax.stop_gradient((a, b, shifts))).max()
    unit, p = jnp.where(largest > 0, largest, 1), jnp.asarray(p, shifts.dtype)
    cap = jax.lax.stop_gradient(MAX_POWER ** (1 / p))
    numbers = (jnp.full_like(shifts, number) for number in (unit, cap, p))
    total = (shares * _integrate(_add_power, a, b, shifts, *numbers).sum(1)).sum()
    return unit * safe_power(total, 1 / p)


def _add_square(total: Array, width: Array, gap: Array) -> Array:
    return total + width * gap**2


def _add_absolute(total: Array, width: Array, gap: Array) -> Array:
    return total + width * (jnp.sign(gap) * gap)


def _add_power(total: Array, width: Array, gap: Array, unit: Array, cap: Array, p: Array) -> Array:
    ratio = jnp.abs(gap) / unit
    return total + width * safe_power(jnp.where(ratio > cap, cap, ratio), p)


def _keep_largest(total: Array, width: Array, gap: Array) -> Array:
    return jnp.maximum(total, jnp.where(width <= 0, 0, jnp.abs(gap)))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _integrate(
    visit: Visit, a: Quantiles, b: Quantiles, *numbers: Array
) -> Float[Array, "lines _"]:
    """Partial totals of the cells of each line. ``numbers`` are the shifts, then ``visit``'s."""
    lines = jnp.arange(len(a.values))
    return _merger(visit, len(lines))(a, b, (lines, lines, *numbers))


@partial(_integrate.defjvp, symbolic_zeros=True)
@broadcasting
def _integrate_jvp(visit: Visit, primals: Any, tangents: Any) -> tuple[Array, Array]:
    # A loop's own derivative would copy both tables at every step. This one reads them once.
    fixed = jax.lax.stop_gradient(primals[:2])
    count = len(fixed[0].values)

    def along_path(i: Array, a: Quantiles, b: Quantiles, shift: Array, *numbers: Array) -> Array:
        """For values ``[n, k]`` on the same levels, and numbers ``[k]``."""
        j = jnp.minimum(jnp.arange(i.size).reshape(i.shape) - i, len(b.values) - 1)
        top = _next_level(_pick(a.levels, i), _pick(b.levels, j))[1].ravel()
        width = _width(jnp.append(_start(top), top[:-1]), top).reshape(*i.shape, 1)
        gap = _pick(a.values, i) - _pick(b.values, j) + shift
        cells = visit(jnp.zeros_like(gap), width, gap, *numbers)
        return cells.max(1) if visit is _keep_largest else cells.sum(1)

    def paths(count: int) -> Array:
        lines, tables = jnp.arange(count), jax.tree.map(lambda leaf: leaf[:count], fixed)
        return _merger(None, count)(*tables, (lines, lines))

    def line_by_line(a: Quantiles, b: Quantiles, *numbers: Array) -> Array:
        a, b = (table._replace(values=table.values[..., None]) for table in (a, b))
        return jax.vmap(along_path)(paths(count), a, b, *(n[:, None] for n in numbers))[..., 0]

    def all_at_once(a: Quantiles, b: Quantiles, *numbers: Array) -> Array:
        a, b = (Quantiles(table.values.T, table.levels[0]) for table in (a, b))
        return along_path(paths(1)[0], a, b, *numbers).T

    def either(*arguments: Any) -> Array:
        differ = jnp.logical_or(*((table.levels != table.levels[0]).any() for table in fixed))
        branches = jax.checkpoint(line_by_line), jax.checkpoint(all_at_once)
        return jax.lax.cond(for_whole_batch(differ), *branches, *arguments)

    # Lines that share their levels still have different derivatives in the weights.
    steady = all(isinstance(table.levels, SymbolicZero) for table in tangents[:2])
    return sparse_jvp(either if steady and count > 1 else line_by_line, primals, tangents)


def _merger(visit: Visit | None, lines: int) -> Callable[..., Array]:
    """`_merge` with a ``vmap`` rule that flattens the batch, which XLA gathers twice as fast."""
    merge = jax.custom_batching.custom_vmap(partial(_merge, visit, lines))

    @merge.def_vmap
    @broadcasting
    def in_more_lanes(size: int, batched: Any, *arguments: Any) -> tuple[Array, bool]:
        *tables, lanes = arguments
        lanes = [
            lane if mapped else jnp.broadcast_to(lane, (size, *lane.shape))
            for lane, mapped in zip(lanes, batched[2], strict=True)
        ]
        for side, table in enumerate(tables):
            if any(batched[side]):
                rows, n = table.values.shape[-2:]
                stacks = (jnp.broadcast_to(leaf, (size, rows, n)) for leaf in table)
                tables[side] = Quantiles(*(stack.reshape(-1, n) for stack in stacks))
                lanes[side] = lanes[side] + rows * jnp.arange(size)[:, None]
        result = merge(*tables, tuple(lane.ravel() for lane in lanes))
        return result.reshape(size, -1, *result.shape[1:]), True

    return merge


def _merge(visit: Visit | None, lines: int, a: Quantiles, b: Quantiles, lanes: Any) -> Array:
    """`_walk` for each (row of a, row of b, numbers) in ``lanes``. A set has ``lines`` rows."""

    def in_bundles(size: int) -> Array:
        def bundled(table: Quantiles) -> Quantiles:
            values = table.values.reshape(-1, size, table.values.shape[1]).swapaxes(1, 2)
            return Quantiles(values, table.levels[::size])

        rows, columns = (lane[::size] // size for lane in lanes[:2])
        numbers = [lane.reshape(-1, size) for lane in lanes[2:]]
        result = _walk(visit, bundled(a), bundled(b), rows, columns, numbers)
        return result if visit is None else result.swapaxes(1, 2).reshape(len(lanes[0]), -1)

    if visit is None or lines == 1 or len(lanes[0]) == lines:
        return in_bundles(1)
    # With equal weights all of a set's lines have the same levels, and one walk serves them all.
    stacks = [table.levels.reshape(-1, lines, table.levels.shape[1]) for table in (a, b)]
    alike = jnp.logical_and(*((stack == stack[:, :1]).all() for stack in stacks))
    return jax.lax.cond(alike, partial(in_bundles, lines), partial(in_bundles, 1))


def _walk(
    visit: Visit | None, a: Quantiles, b: Quantiles, rows: Array, columns: Array, numbers: Any
) -> Array:
    """Merge the levels of pairs of rows, and fold ``visit`` over the resulting cells.

    The values have a further axis for a bundle, the lines that share their levels. The result is
    each run's total, or without ``visit`` the index into ``a`` at each step.
    """
    n, m = a.levels.shape[1], b.levels.shape[1]
    runs = -(-(n + m - 1) // MAX_RUN)
    length = -(-(n + m - 1) // runs)
    done = jnp.tile(jnp.arange(runs) * length, len(rows))
    rows, columns, *numbers = (jnp.repeat(lane, runs, 0) for lane in (rows, columns, *numbers))
    values, levels = (
        [jax.lax.collapse(leaf, 0, 2) for leaf in pair] for pair in zip(a, b, strict=True)
    )

    def read(tables: list[Array], i: Array, j: Array) -> tuple[Array, Array]:
        return _pick(tables[0], rows * n + i), _pick(tables[1], columns * m + jnp.minimum(j, m - 1))

    def bisect(bit: Array, i: Array) -> Array:
        further = i + (1 << (n.bit_length() - 1 - bit))
        safe = jnp.clip(further, 1, jnp.clip(done, 1, n))
        passed = _next_level(*read(levels, safe - 1, jnp.maximum(done - safe, 0)))[0]
        return jnp.where(passed & (further <= jnp.minimum(done, n)), further, i)

    i = jnp.zeros_like(done)
    bottom = jnp.full(i.shape, _start(a.levels))
    if runs > 1:
        i = jax.lax.fori_loop(0, n.bit_length(), bisect, i)
        left, right = read(levels, jnp.maximum(i - 1, 0), jnp.maximum(done - i - 1, 0))
        left, right = jnp.where(i > 0, left, bottom), jnp.where(done > i, right, bottom)
        bottom = jnp.where(_not_after(left, right), right, left)

    def step(state: Any, t: Array) -> tuple[Any, Any]:
        i, bottom, total = state
        advance, top = _next_level(*read(levels, i, done + t - i))
        if visit is not None:
            gap = jnp.subtract(*read(values, i, done + t - i)) + numbers[0]
            total = visit(total, _width(bottom, top)[:, None], gap, *numbers[1:])
        return (i + advance, top, total), i if visit is None else None

    total = jnp.zeros((len(i), a.values.shape[2]), bottom.dtype)
    (_, _, total), path = jax.lax.scan(step, (i, bottom, total), jnp.arange(length))
    return (
        total.reshape(-1, runs, total.shape[1])
        if path is None
        else path.T.reshape(-1, runs, length)
    )


def _next_level(left: Array, right: Array) -> tuple[Bool[Array, "..."], Array]:
    """Whether the left list moves on, which it never does from its end; and the lower level."""
    advance = _not_after(left, right) & (left != 0)
    return advance, jnp.where(advance, left, right)


def _not_after(left: Array, right: Array) -> Bool[Array, "..."]:
    return (left <= right) ^ ((left > 0) != (right > 0))


def _width(bottom: Array, top: Array) -> Array:
    return (top - bottom) + ((bottom > 0).astype(top.dtype) - (top > 0))


def _start(like: Array) -> ArrayLike:
    """Level 0, which is stored as the least positive number because 0 stands for level 1."""
    return jnp.finfo(like.dtype).tiny


def _pick(array: Array, index: ArrayLike) -> Array:
    return array.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _argsort(keys: Float[Array, "n"]) -> Int[Array, "n"]:
    if len(keys) > MAX_COUNTED or not on_cpu():
        return jnp.argsort(keys)
    rows = jnp.arange(len(keys), dtype=jnp.int32)
    # As integers in the same order, "less, or equal and earlier" is a single comparison.
    bits = jax.lax.bitcast_convert_type(jnp.abs(keys), f"int{8 * keys.dtype.itemsize}")
    keys = jnp.where(keys < 0, -bits, bits)

    def count(ranks: Array, other: tuple[Array, Array]) -> tuple[Array, None]:
        row, key = other
        return ranks + (key - (row < rows) < keys), None

    ranks = jax.lax.scan(count, jnp.zeros_like(rows), (rows, keys))[0]
    return jnp.zeros_like(rows).at[ranks].set(rows, mode="promise_in_bounds")
