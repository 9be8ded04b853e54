"""Kernels made from one other kernel."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsets.core.numerics import safe_divide, safe_sqrt
from jaxsets.core.parameters import Parameter, positive, static
from jaxsets.pairwise import Composite
from jaxsets.pairwise.kernel import Unary


class Polynomial(Unary):
    """``(kernel + offset) ** degree``. An offset of 0 stays 0 in a fit."""

    degree: int = static(2)
    offset: Parameter = positive(1.0, allow_zero=True)

    def validate(self) -> None:
        super().validate()
        if not isinstance(self.degree, int | np.integer) or self.degree < 1:
            raise ValueError(f"degree must be a whole number from 1 up, not {self.degree!r}.")

    def structure(self) -> Composite:
        return Composite([self.kernel], lambda value: (value + self.offset) ** int(self.degree))


class Normalized(Unary):
    """``k(x, y) / sqrt(k(x, x) k(y, y))``.

    Sets of norm 0, such as empty diagrams, are at 1 from each other and at 0 from the rest.
    """

    def structure(self) -> Composite:
        def cosine(across: Array, left: Array, right: Array) -> Array:
            value = safe_divide(across, safe_sqrt(left) * safe_sqrt(right))
            return jnp.where((left == 0) & (right == 0), 1, value)

        def unit_vector(features: Array, own: Array) -> Array:
            # Not by the features' own norm, which falls short for a set beyond their grid.
            return jnp.append(safe_divide(features, safe_sqrt(own)), own == 0)

        return Composite([self.kernel], cosine, uses_diagonals=True, features=unit_vector)
