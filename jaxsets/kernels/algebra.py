"""Kernels made from one other kernel."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsets.core.numerics import safe_divide, safe_sqrt
from jaxsets.core.parameters import Parameter, positive, static
from jaxsets.pairwise.kernel import Unary


class Polynomial(Unary):
    """``(kernel + offset) ** degree``. An offset of 0 stays 0 in a fit."""

    degree: int = static(2)
    offset: Parameter = positive(1.0, allow_zero=True)

    def validate(self) -> None:
        super().validate()
        if not isinstance(self.degree, int | np.integer) or self.degree < 1:
            raise ValueError(f"degree must be a whole number from 1 up, not {self.degree!r}.")

    def combine(self, values: list[Array], left: list[Array], right: list[Array]) -> Array:
        return (values[0] + self.offset) ** int(self.degree)


class Normalized(Unary):
    """``k(x, y) / sqrt(k(x, x) k(y, y))``.

    Sets of norm 0, such as empty diagrams, are at 1 from each other and at 0 from the rest.
    """

    uses_diagonals = True

    def combine(self, values: list[Array], left: list[Array], right: list[Array]) -> Array:
        cosine = safe_divide(values[0], safe_sqrt(left[0]) * safe_sqrt(right[0]))
        return jnp.where((left[0] == 0) & (right[0] == 0), 1, cosine)
