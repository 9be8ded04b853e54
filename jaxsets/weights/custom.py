"""Weight functions of users' own."""

from collections.abc import Callable
from typing import Any

from jaxtyping import Array

from jaxsets.core.parameters import Parameter, static
from jaxsets.pairwise import Tunable


class Function(Tunable):
    """What `from_function` returns."""

    fn: Callable[..., Any] = static()

    def __call__(self, values: Array) -> Array:
        return self.fn(values, **self.arguments)


def from_function(fn: Callable[..., Any], **hyperparameters: Parameter) -> Function:
    """The weights ``fn(values, **hyperparameters)``, of a cloud's points or a diagram's lifetimes.

    Hyperparameters are positive and fitted, unless marked with `signed` or `fixed`.

    >>> from_function(lambda lifetimes, power: lifetimes**power, power=2)(3.0)
    9.0
    """
    return Function(fn).with_arguments(hyperparameters)
