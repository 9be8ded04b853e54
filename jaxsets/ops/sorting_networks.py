"""Sorting networks along the first axis. On a CPU they beat XLA's sort several times over.

The keys are an array, or a tuple of arrays in which each breaks the ties of those before it.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

# More parts mean fewer passes over memory, but XLA repeats the work that the outputs share.
PARTS_PER_PASS = 4
ODD_FACTORS = (1, 3, 5, 7)


def sort_columns[Keys](keys: Keys) -> Keys:
    """Each column in rising order, by Batcher's bitonic sort as one small loop."""
    levels = range((len(jax.tree.leaves(keys)[0]) - 1).bit_length())
    return _exchanged(
        keys, [1 << j if j < k else (2 << k) - 1 for k in levels for j in range(k, -1, -1)]
    )


def merge_in_loop[Keys](rising: Keys, falling: Keys) -> Keys:
    """Each column's union in rising order. Slower than `merge_columns`, but quick to compile."""
    # A valley needs no padding, for the infinities past its end continue it.
    keys = jax.tree.map(lambda up, down: jnp.concatenate([down, up]), rising, falling)
    levels = range((len(jax.tree.leaves(keys)[0]) - 1).bit_length())
    return _exchanged(keys, [1 << j for j in reversed(levels)])


def _exchanged[Keys](keys: Keys, flips: list[int]) -> Keys:
    """For each flip in turn, order the rows whose indices differ by these bits."""
    rows = np.arange(len(jax.tree.leaves(keys)[0]))

    def exchange(keys: Keys, flip: Array) -> tuple[Keys, None]:
        # A partner past the end stands for infinity, which would stay where it is.
        partners = jnp.where(rows ^ flip < len(rows), rows ^ flip, rows)
        others = jax.tree.map(
            lambda a: a.at[partners].get(unique_indices=True, mode="promise_in_bounds"), keys
        )
        swap = jnp.where((rows < partners)[:, None], _less(others, keys), _less(keys, others))
        return _choose(swap, others, keys), None

    return jax.lax.scan(exchange, keys, jnp.array(flips, jnp.int32))[0]


def merge_columns(rising: Float[Array, "n k"], falling: Float[Array, "m k"]) -> Float[Array, "_ k"]:
    """The ranks of each column's union, padded with inf, in an order that only n + m decides."""
    count, columns = len(rising) + len(falling), rising.shape[1]
    size = min(odd << (-(-count // odd) - 1).bit_length() for odd in ODD_FACTORS)
    peak = jnp.full((size - count, columns), jnp.inf, rising.dtype)
    # Each row is a bitonic run. A pass cuts it into runs that do not overlap in value.
    runs = jnp.concatenate([rising, peak, falling]).reshape(1, -1)
    while size > 1:
        parts = np.gcd(size, PARTS_PER_PASS) if size % 2 == 0 else size
        runs = jax.lax.optimization_barrier(jnp.concatenate(_order(jnp.split(runs, parts, 1))))
        size //= parts
    return runs


def merge_on_host(valleys: Float[np.ndarray, "n *columns"]) -> Float[np.ndarray, "n *columns"]:
    """Sort columns that fall and then rise, and overwrite the input. It beats NumPy's own sort."""
    size, width = len(valleys), math.prod(valleys.shape[1:])
    rows, out = valleys.reshape(size, width), np.empty((size, width), valleys.dtype)
    for level in reversed(range((size - 1).bit_length())):
        half = 1 << level
        end = size - size % (2 * half)
        pairs, targets = (a[:end].reshape(-1, 2, half * width) for a in (rows, out))
        np.minimum(pairs[:, 0], pairs[:, 1], out=targets[:, 0])
        np.maximum(pairs[:, 0], pairs[:, 1], out=targets[:, 1])
        # In the last block, a partner past the end stands for infinity.
        paired = end + max(size - end - half, 0)
        np.minimum(rows[end:paired], rows[end + half :], out=out[end:paired])
        np.maximum(rows[end:paired], rows[end + half :], out=out[end + half :])
        out[paired : end + half] = rows[paired : end + half]
        rows, out = out, rows
    return rows.reshape(valleys.shape)


def ordered[Keys](a: Keys, b: Keys) -> tuple[Keys, Keys]:
    """The smaller and the larger. Unlike with min and max, a tie's gradient is not shared out."""
    rising = _less(a, b)
    return _choose(rising, a, b), _choose(rising, b, a)


def _less(a: Any, b: Any) -> Array:
    *leading, (x, y) = zip(jax.tree.leaves(a), jax.tree.leaves(b), strict=True)
    less = x < y
    for x, y in reversed(leading):
        less = (x < y) | ((x == y) & less)
    return less


def _choose[Keys](condition: Array, a: Keys, b: Keys) -> Keys:
    return jax.tree.map(lambda x, y: jnp.where(condition, x, y), a, b)


def _order(parts: list[Array]) -> list[Array]:
    """Sort a short bitonic sequence of arrays, entry by entry."""
    half = len(parts) // 2
    if len(parts) % 2 == 0:
        low, high = zip(*map(ordered, parts[:half], parts[half:]), strict=True)
        return _order(list(low)) + _order(list(high))
    for end in range(1, len(parts)):
        for i in range(end, 0, -1):
            parts[i - 1], parts[i] = ordered(parts[i - 1], parts[i])
    return parts
