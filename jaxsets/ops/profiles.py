"""Radial kernels as functions of the squared, scaled distance ``t = r^2 / l^2``."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsets.core.numerics import one_minus_exp, safe_sqrt

Curve = Callable[[Array], Array]


class Profile(NamedTuple):
    """A kernel, and one minus it. The latter keeps its digits where the kernel is close to 1."""

    value: Curve
    deficit: Curve


def _smooth(value: Curve, deficit: Curve, slope: Curve, order: int) -> Profile:
    """A Matern profile from curves in ``a = sqrt(order t)``.

    The slope in t is given, because the chain rule through the root loses it at t = 0.
    """

    def in_t(curve: Curve, sign: int) -> Curve:
        fn = jax.custom_jvp(lambda t: curve(safe_sqrt(order * t)))
        fn.defjvps(lambda dt, _, t: sign * slope(safe_sqrt(order * t)) * dt)
        return fn

    return Profile(in_t(value, 1), in_t(deficit, -1))


def _cubic_tail(a: Array) -> Array:
    """``1 - exp(-a) (1 + a + a^2 / 2)``, from its series where the subtraction would cancel."""
    small = jnp.minimum(a, 0.5)
    series = jnp.zeros_like(a)
    for k in range(15 if a.dtype == jnp.float64 else 9, 2, -1):
        series = series * small + 1 / math.factorial(k)
    return jnp.where(a < 0.5, jnp.exp(-a) * series * small**3, 1 - _damped(a, 1 / 2))


def _damped(a: Array, quadratic: float) -> Array:
    decay = jnp.exp(-a)
    return decay + decay * a * (1 + quadratic * a)


PROFILES = {
    "gaussian": Profile(lambda t: jnp.exp(-t / 2), lambda t: one_minus_exp(t / 2)),
    "matern12": Profile(lambda t: jnp.exp(-safe_sqrt(t)), lambda t: one_minus_exp(safe_sqrt(t))),
    "matern32": _smooth(
        value=lambda a: _damped(a, 0),
        deficit=lambda a: _cubic_tail(a) + jnp.exp(-a) * a * a / 2,
        slope=lambda a: -3 / 2 * jnp.exp(-a),
        order=3,
    ),
    "matern52": _smooth(
        value=lambda a: _damped(a, 1 / 3),
        deficit=lambda a: _cubic_tail(a) + jnp.exp(-a) * a * a / 6,
        slope=lambda a: -5 / 6 * _damped(a, 0),
        order=5,
    ),
    "inverse_multiquadric": Profile(
        lambda t: jax.lax.rsqrt(1 + t), lambda t: t / (1 + t + jnp.sqrt(1 + t))
    ),
}


def profile(base: str) -> Profile:
    """The profile of this name."""
    if base not in PROFILES:
        raise ValueError(f"base must be one of {list(PROFILES)}, not {base!r}.")
    return PROFILES[base]
