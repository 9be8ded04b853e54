"""Norms of lengths that may be tiny or huge, with no power that overflows."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import safe_divide, safe_power


def in_units(values: Array, unit: Array) -> Array:
    """``values / unit``, and 0 where the unit is 0."""
    # XLA multiplies by the reciprocal, which for the very largest floats is flushed to 0.
    shrink = jnp.where(unit > 1, 1 / 8, 1).astype(unit.dtype)
    return safe_divide(values * shrink, unit * shrink)


def norm(sizes: Float[Array, "k ..."], p: float) -> Float[Array, "..."]:
    """The p-norm of non-negative numbers along the first axis."""
    if p == 1:
        return sizes.sum(0)
    largest = sizes.max(0)
    if p == math.inf:
        return largest
    unit = jax.lax.stop_gradient(largest)
    return unit * safe_power((in_units(sizes, unit) ** p).sum(0), 1 / p)


def total(moves: np.ndarray, p: float) -> float:
    """`norm` of a vector on the host."""
    if p == 1:
        return float(moves.sum())
    longest = float(moves.max(initial=0))
    if math.inf in (p, longest):
        return longest
    return longest and longest * float(((moves / longest) ** p).sum()) ** (1 / p)
