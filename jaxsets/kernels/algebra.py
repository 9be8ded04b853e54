"""Kernels made from one other kernel."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsets.core.numerics import safe_divide, safe_sqrt
from jaxsets.core.parameters import Parameter, positive, static
from jaxsets.pairwise import Composite
from jaxsets.pairwise.kernel import Unary


class Polynomial(Unary):
    r"""A polynomial of another kernel.

    .. math:: k(X, Y) = (k_0(X, Y) + \mathrm{offset})^\mathrm{degree}

    Args:
        kernel: The inner kernel.
        degree: A whole number from 1 up, by default 2.
        offset: A number from 0 up, by default 1. A 0 stays 0 in a fit.

    >>> from jaxsets.kernels import Count
    >>> float(Polynomial(Count())([[0.0]], [[0.0], [1.0]]))
    9.0
    """

    degree: int = static(2)
    offset: Parameter = positive(1.0, allow_zero=True)

    def validate(self) -> None:
        super().validate()
        if not isinstance(self.degree, int | np.integer) or self.degree < 1:
            raise ValueError(f"degree must be a whole number from 1 up, not {self.degree!r}.")

    def structure(self) -> Composite:
        return Composite([self.kernel], lambda value: (value + self.offset) ** int(self.degree))


class Normalized(Unary):
    r"""The cosine normalisation of another kernel.

    .. math:: k(X, Y) = k_0(X, Y) \big/ \sqrt{k_0(X, X) \, k_0(Y, Y)}

    Sets of norm 0, such as empty diagrams, give 1 with each other and 0 with the rest.

    Args:
        kernel: The inner kernel.

    >>> from jaxsets.kernels import Count
    >>> round(float(Normalized(Count())([[0.0]], [[0.0], [1.0]])), 4)
    1.0
    """

    def structure(self) -> Composite:
        def cosine(across: Array, left: Array, right: Array) -> Array:
            value = safe_divide(across, safe_sqrt(left) * safe_sqrt(right))
            return jnp.where((left == 0) & (right == 0), 1, value)

        def unit_vector(features: Array, own: Array) -> Array:
            # Not by the features' own norm, which falls short for a set beyond their grid.
            return jnp.append(safe_divide(features, safe_sqrt(own)), own == 0)

        return Composite([self.kernel], cosine, uses_diagonals=True, features=unit_vector)
