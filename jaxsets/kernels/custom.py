"""Kernels from users' own functions, and the kernel on counts."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.parameters import Parameter, positive, static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import ANYTHING, Domain
from jaxsets.pairwise import Direct, FeatureVector, Kernel


class Linear(Kernel):
    r"""The base class of kernels with explicit features. Their Gram matrix is one matrix product.

    .. math:: k(X, Y) = \phi(X)^T \phi(Y)

    A subclass defines ``embed(x)``, which gives the ``[f]`` features of one `PointSet`. It must
    give padding, whose weights are 0, no effect.

    >>> class Total(Linear):
    ...     def embed(self, x):
    ...         return x.weights @ x.points
    >>> float(Total()([[1.0], [2.0]], [[2.0]]))
    6.0
    """

    def structure(self) -> FeatureVector:
        return FeatureVector(self.embed)

    def embed(self, x: PointSet) -> Float[Array, "f"]:
        raise NotImplementedError(f"{type(self).__name__} must define embed(x).")


class Features(Linear):
    r"""The linear kernel on features from your own function.

    .. math:: k(X, Y) = \mathrm{fn}(X)^T \mathrm{fn}(Y)

    Args:
        fn: A JAX function from one `PointSet` to an array of a fixed shape, which is flattened.

    >>> total = Features(lambda x: x.weights @ x.points)
    >>> float(total([[1.0, 0.0], [1.0, 2.0]], [[3.0, 1.0]]))
    8.0
    """

    fn: Callable[[PointSet], ArrayLike]

    def structure(self) -> FeatureVector:
        # A function written for full sets may ignore the weights.
        return FeatureVector(self.embed, allows_padding=False)

    def embed(self, x: PointSet) -> Float[Array, "f"]:
        return jnp.asarray(self.fn(x), x.dtype).ravel()


class Count(Linear):
    r"""The linear kernel on the number of points, whatever their weights and positions.

    .. math:: k(X, Y) = \mathrm{variance} \, |X| \, |Y|

    Args:
        variance: The factor on the kernel, by default 1.

    >>> float(Count()([[0.0]], [[0.0], [1.0]]))
    2.0
    """

    variance: Parameter = positive(1.0)
    has_variance = True

    def embed(self, x: PointSet) -> Float[Array, "1"]:
        return jnp.sqrt(self.variance) * x.count[None].astype(x.dtype)


class Function(Kernel):
    """What `from_function` returns."""

    fn: Callable[..., ArrayLike] = static()
    claimed: bool = static(True)

    @property
    def positive_definite(self) -> bool:
        return self.claimed

    @property
    def domain(self) -> Domain:
        """The domain of ``fn``, if it is a function of jaxsets or a partial application of one."""
        return getattr(getattr(self.fn, "func", self.fn), "domain", ANYTHING)

    def structure(self) -> Direct:
        return Direct(self._value, allows_padding=False)

    def _value(self, a: PointSet, b: PointSet) -> Float[Array, ""]:
        value = jnp.asarray(self.fn(a, b, **self.arguments))
        if value.shape:
            raise ValueError(f"{self.fn!r} must give one number for two sets, not {value.shape}.")
        return value


def from_function(
    fn: Callable[..., ArrayLike], *, positive_definite: bool = True, **hyperparameters: Parameter
) -> Kernel:
    """A kernel from your own function, with hyperparameters that `gp.fit` can learn.

    Args:
        fn: ``fn(x, y, **hyperparameters)`` gives one number for two `PointSet` objects, in JAX.
        positive_definite: Whether you claim that it is, by default True. `testing.check_kernel`
            tests the claim.
        **hyperparameters: Their starting values. Each is positive and fitted, unless marked with
            `signed` or `fixed`.

    Returns:
        A `Kernel`.

    >>> def overlap(x, y, rate):
    ...     return jnp.exp(-rate * (x.count - y.count) ** 2)
    >>> round(float(from_function(overlap, rate=0.5)([[0.0]], [[1.0], [2.0]])), 4)
    0.6065
    """
    return Function(fn, positive_definite).with_arguments(hyperparameters)
