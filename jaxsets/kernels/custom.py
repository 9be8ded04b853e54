"""Kernels from users' own functions, and the kernel on counts."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.parameters import Parameter, positive, static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import ANYTHING, Domain
from jaxsets.pairwise import Direct, FeatureVector, Kernel


class Linear(Kernel):
    """The inner product of the vectors that `embed` gives. Its Gram matrix is one product."""

    def structure(self) -> FeatureVector:
        return FeatureVector(self.embed)

    def embed(self, x: PointSet) -> Float[Array, "f"]:
        raise NotImplementedError(f"{type(self).__name__} must define embed(x).")


class Features(Linear):
    """The linear kernel on ``fn(x)``, where x is one `PointSet`.

    >>> total = Features(lambda x: x.weights @ x.points)
    >>> float(total([[1.0, 0.0], [1.0, 2.0]], [[3.0, 1.0]]))
    8.0
    """

    fn: Callable[[PointSet], Any]

    def structure(self) -> FeatureVector:
        # A function written for full sets may ignore the weights.
        return FeatureVector(self.embed, allows_padding=False)

    def embed(self, x: PointSet) -> Float[Array, "f"]:
        return jnp.asarray(self.fn(x), x.dtype).ravel()


class Count(Linear):
    """``variance`` times the product of the two sets' numbers of points."""

    variance: Parameter = positive(1.0)
    has_variance = True

    def embed(self, x: PointSet) -> Float[Array, "1"]:
        return jnp.sqrt(self.variance) * x.count[None].astype(x.dtype)


class Function(Kernel):
    """What `from_function` returns."""

    fn: Callable[..., Any] = static()
    claimed: bool = static(True)

    @property
    def positive_definite(self) -> bool:
        return self.claimed

    @property
    def domain(self) -> Domain:
        """That of the library's own functions, also inside `functools.partial`."""
        return getattr(getattr(self.fn, "func", self.fn), "domain", ANYTHING)

    def structure(self) -> Direct:
        return Direct(self._value, allows_padding=False)

    def _value(self, a: PointSet, b: PointSet) -> Float[Array, ""]:
        value = jnp.asarray(self.fn(a, b, **self.arguments))
        if value.shape:
            raise ValueError(f"{self.fn!r} must give one number for two sets, not {value.shape}.")
        return value


def from_function(
    fn: Callable[..., Any], *, positive_definite: bool = True, **hyperparameters: Parameter
) -> Kernel:
    """The kernel ``fn(x, y, **hyperparameters)`` of two `PointSet` objects.

    Hyperparameters are positive and fitted, unless marked with `signed` or `fixed`.

    >>> def overlap(x, y, rate):
    ...     return jnp.exp(-rate * (x.count - y.count) ** 2)
    >>> round(float(from_function(overlap, rate=0.5)([[0.0]], [[1.0], [2.0]])), 4)
    0.6065
    """
    return Function(fn, positive_definite).with_arguments(hyperparameters)
