"""The base class of distances."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import safe_power, safe_sqrt
from jaxsets.core.sets import PointSet, Sets
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.pairwise.base import Pairwise, bound


class Distance(Pairwise):
    """A distance between sets. `compare` gives its `power`, so that no root is taken in vain."""

    @property
    def power(self) -> float:
        """The power of the distance that `compare` gives."""
        return 2

    @property
    def hilbertian(self) -> bool:
        """Whether the square is conditionally negative definite: then `RBF` of it is a kernel."""
        return False

    @property
    def negative_type(self) -> bool:
        """Whether the distance itself is so: then `Laplace` of it is a kernel."""
        return self.hilbertian

    @property
    def alternative(self) -> str:
        """What to use where this distance gives no kernel."""
        return "RBF of a Hilbertian distance, such as MMD() or Induced(kernel)"

    def squared(self, x: Sets, y: Sets) -> Float[Array, "*batch"]:
        """The squared distance. Where it is smooth, it never passes through a root."""
        return bound(self, "square")(x, y)

    def square(self, value: Array) -> Array:
        """From what `compare` gives to the squared distance."""
        if self.power == 2:
            return value
        return jnp.square(value) if self.power == 1 else safe_power(value, 2 / self.power)

    def finish(self, value: Array) -> Array:
        if self.power == 1:
            return value
        return safe_sqrt(value) if self.power == 2 else safe_power(value, 1 / self.power)

    def prepare(self, x: PointSet) -> tuple[Any, Array]:
        return self.embed(x), fingerprint(x)

    def measure(self, a: Any, b: Any) -> Float[Array, ""]:
        return zero_if_equal(self.compare(a[0], b[0]), a[1], b[1])
