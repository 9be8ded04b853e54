"""Sorting networks along the first axis. On a CPU they beat XLA's sort several times over."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

# More parts mean fewer passes over memory, but XLA repeats the work that the outputs share.
PARTS_PER_PASS = 4
ODD_FACTORS = (1, 3, 5, 7)


def sort_columns(values: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """Each column in rising order, by Batcher's bitonic sort as one small loop."""
    rows = np.arange(len(values))
    levels = range((len(values) - 1).bit_length())
    flips = [1 << j if j < k else (2 << k) - 1 for k in levels for j in range(k, -1, -1)]

    def exchange(values: Array, flip: Array) -> tuple[Array, None]:
        # A partner past the end stands for infinity, which would stay where it is.
        partners = jnp.where(rows ^ flip < len(rows), rows ^ flip, rows)
        others = values.at[partners].get(unique_indices=True, mode="promise_in_bounds")
        swap = jnp.where((rows < partners)[:, None], others < values, others > values)
        return jnp.where(swap, others, values), None

    return jax.lax.scan(exchange, values, jnp.array(flips, jnp.int32))[0]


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


def ordered(a: Array, b: Array) -> tuple[Array, Array]:
    """The smaller and the larger. Unlike with min and max, a tie's gradient is not shared out."""
    rising = a < b
    return jnp.where(rising, a, b), jnp.where(rising, b, a)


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
