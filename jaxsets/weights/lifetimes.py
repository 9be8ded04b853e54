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
    r"""A weight on bars that is a power of their lifetime.

    .. math:: w(\ell) = (\ell / \mathrm{scale})^\mathrm{exponent}

    Args:
        exponent: A positive number, by default 1. It is fitted.
        scale: The unit of lifetime. By default it is 1 until `initialize` makes it a typical
            lifetime. That one is fixed, since it would only repeat the kernel's variance.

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
    r"""A weight on bars that levels off for long ones (Kusano, Fukumizu and Hiraoka, 2016).

    .. math:: w(\ell) = \arctan\big((\ell / \mathrm{scale})^\mathrm{exponent}\big)

    Args:
        exponent: A positive number, by default 1. It is fitted.
        scale: The lifetime at which the weight is half its limit. By default it is 1 until
            `initialize` makes it a typical lifetime. It is fitted.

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
