"""Numbers with twice the digits, as the sum of two floats (Dekker)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsets.core.numerics import exact_sum, zero_value


class DoubleFloat(NamedTuple):
    """``high + low``, where ``high`` is the rounded value and carries the derivative."""

    high: Array
    low: Array

    @staticmethod
    def of(value: Array) -> DoubleFloat:
        return DoubleFloat(value, jnp.zeros_like(value))


def add(a: DoubleFloat, b: DoubleFloat) -> DoubleFloat:
    high, low = exact_sum(a.high, b.high)
    return DoubleFloat(*exact_sum(high, low + (a.low + b.low)))


def scale(a: DoubleFloat, factor: Array) -> DoubleFloat:
    # Products of halves are exact, so it does not matter which of them XLA fuses with a sum.
    (x, x_rest), (y, y_rest) = _halves(a.high), _halves(factor)
    high, low = exact_sum(x * y, x * y_rest)
    high, lower = exact_sum(high, x_rest * y)
    rest = (low + lower) + (x_rest * y_rest + a.low * factor)
    high, low = jax.lax.stop_gradient(exact_sum(high, rest))
    return DoubleFloat(high + zero_value(a.high * factor, jnp.array(True)), low)


def _halves(value: Array) -> tuple[Array, Array]:
    value, info = jax.lax.stop_gradient(value), jnp.finfo(value.dtype)
    bits, dropped = jax.lax.bitcast_convert_type(value, f"int{info.bits}"), info.nmant // 2 + 1
    upper = jax.lax.bitcast_convert_type(bits >> dropped << dropped, value.dtype)
    return upper, value - upper
