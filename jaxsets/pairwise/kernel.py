"""The base class of kernels, and what ``+`` and ``*`` make of them."""

import operator
from typing import Literal

import jax.numpy as jnp

from jaxsets.core.parameters import Parameter, positive
from jaxsets.pairwise.base import Pairwise, check_kind
from jaxsets.pairwise.composite import Composite, Derived

WRAP_FUNCTION = "Wrap a plain function with from_function, and a distance with RBF."


class Kernel(Pairwise):
    """The base class of kernels on sets.

    ``kernel(x, y)`` takes two sets, or batches whose axes broadcast, and gives an array of shape
    ``[*batch]``. ``a + b``, ``a * b`` and ``2.0 * a`` give a `Sum`, a `Product` and a `Scaled`.

    A subclass is a frozen dataclass and a pytree, with fields from `jaxsets.parameters`. It defines
    either ``structure``, or ``compare`` and perhaps ``embed``; ``choose`` may set hyperparameters
    from data. It is taken to be positive definite unless it, or a kernel in its fields, sets
    ``positive_definite`` to False.

    >>> class SameSize(Kernel):
    ...     rate: float = positive(0.5)
    ...     def compare(self, x, y):
    ...         return jnp.exp(-self.rate * (x.count - y.count) ** 2)
    >>> round(float(SameSize()([[0.0]], [[0.0], [1.0]])), 4)
    0.6065
    """

    # NumPy's scalars then leave ``weight * kernel`` to __rmul__.
    __array_ufunc__ = None

    @property
    def positive_definite(self) -> bool:
        """Whether every Gram matrix is positive semidefinite, as a Gaussian process needs."""
        return all(part.positive_definite for part in self._kernels())

    @property
    def has_variance(self) -> bool:
        """Whether a hyperparameter scales the whole kernel. If none does, `gp.fit` adds one."""
        return False

    @property
    def alternative(self) -> str:
        """What to use where this kernel is not positive definite."""
        return "a kernel whose positive_definite is True"

    def fault(self) -> str:
        """Which part is not positive definite, and what to use instead."""
        for part in self._kernels():
            if not part.positive_definite:
                return part.fault()
        return f"{self!r} is not positive definite. Use {self.alternative}."

    def _kernels(self) -> list[Kernel]:
        return [child for child in self.children().values() if isinstance(child, Kernel)]

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self, other)

    def __radd__(self, other: Kernel | Literal[0]) -> Kernel:
        # The built-in sum starts from 0.
        return self if isinstance(other, int) and other == 0 else Sum(other, self)

    def __mul__(self, other: Kernel | Parameter) -> Kernel:
        return Product(self, other) if callable(other) else Scaled(self, other)

    __rmul__ = __mul__


class Binary(Derived, Kernel):
    """A kernel made of two."""

    left: Kernel
    right: Kernel

    def validate(self) -> None:
        check_kind(self, "left", Kernel, WRAP_FUNCTION)
        check_kind(self, "right", Kernel, WRAP_FUNCTION)


class Sum(Binary):
    """The sum of two kernels, which ``left + right`` builds.

    .. math:: k(X, Y) = k_1(X, Y) + k_2(X, Y)

    Args:
        left, right: The two kernels.

    >>> from jaxsets.kernels import Count
    >>> float((Count() + Count())([[0.0]], [[0.0], [1.0]]))
    4.0
    """

    @property
    def has_variance(self) -> bool:
        return self.left.has_variance and self.right.has_variance

    def structure(self) -> Composite:
        return Composite([self.left, self.right], operator.add, features=jnp.append)


class Product(Binary):
    r"""The product of two kernels, which ``left * right`` builds.

    .. math:: k(X, Y) = k_1(X, Y) \, k_2(X, Y)

    Args:
        left, right: The two kernels.

    >>> from jaxsets.kernels import Count
    >>> float((Count() * Count())([[0.0]], [[0.0], [1.0], [2.0]]))
    9.0
    """

    @property
    def has_variance(self) -> bool:
        return self.left.has_variance or self.right.has_variance

    def structure(self) -> Composite:
        return Composite([self.left, self.right], operator.mul, features=jnp.kron)


class Unary(Derived, Kernel):
    """A kernel made of one other."""

    kernel: Kernel

    def validate(self) -> None:
        check_kind(self, "kernel", Kernel, WRAP_FUNCTION)


class Scaled(Unary):
    r"""A positive multiple of a kernel, which ``variance * kernel`` builds.

    .. math:: k(X, Y) = \mathrm{variance} \, k_0(X, Y)

    Args:
        kernel: The inner kernel.
        variance: The factor, by default 1. It is fitted, unless it is `fixed`.

    >>> from jaxsets.kernels import Count
    >>> float((3.0 * Count())([[0.0]], [[0.0], [1.0]]))
    6.0
    """

    variance: Parameter = positive(1.0)
    has_variance = True

    def structure(self) -> Composite:
        return scaled(self.kernel, self.variance)


def scaled(kernel: Kernel, variance: Parameter, channel: int | None = None) -> Composite:
    """The structure of ``variance * kernel``."""
    return Composite(
        [kernel],
        lambda value: variance * value,
        features=lambda features: variance**0.5 * features,
        channel=channel,
    )
