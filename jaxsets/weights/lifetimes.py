"""Weights that grow with a bar's lifetime, so that the noise along the diagonal counts less."""

from typing import Self

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import safe_power
from jaxsets.core.parameters import Parameter, fixed, positive
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import DIAGRAM
from jaxsets.core.sets.summaries import typical_lifetime
from jaxsets.pairwise import Tunable


class Power(Tunable):
    """``(lifetime / scale) ** exponent``.

    The scale is 1 until `initialize` makes it a typical lifetime. It then stays out of the fit,
    where it would only repeat the kernel's variance.

    >>> Power(exponent=2)(jnp.array([0.0, 3.0])).tolist()
    [0.0, 9.0]
    """

    exponent: Parameter = positive(1.0)
    scale: Parameter = positive(optional=True)
    domain = DIAGRAM

    def choose(self, sets: PointSet) -> Self:
        return self.fill(scale=lambda: fixed(typical_lifetime(sets)))

    def __call__(self, lifetimes: Float[Array, "n"]) -> Float[Array, "n"]:
        scaled = lifetimes if self.scale is None else lifetimes / self.scale
        return safe_power(scaled, self.exponent)


class Arctan(Power):
    """``arctan((lifetime / scale) ** exponent)``, which levels off for long bars.

    The scale is 1 until `initialize` makes it a typical lifetime. Both numbers are fitted.

    >>> round(float(Arctan(scale=2)(jnp.array(2.0))), 4)
    0.7854
    """

    def choose(self, sets: PointSet) -> Self:
        return self.fill(scale=lambda: typical_lifetime(sets))

    def __call__(self, lifetimes: Float[Array, "n"]) -> Float[Array, "n"]:
        scaled = lifetimes if self.scale is None else lifetimes / self.scale
        # For long bars the power itself could overflow, and its reciprocal cannot.
        long = scaled > 1
        ratio = jnp.where(long, 1 / jnp.where(long, scaled, 1), scaled)
        angle = jnp.arctan(safe_power(ratio, self.exponent))
        return jnp.where(long, jnp.pi / 2 - angle, angle)
