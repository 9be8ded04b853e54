"""Weight functions of users' own."""

from collections.abc import Callable

from jaxtyping import Array

from jaxsets.core.parameters import Parameter, static
from jaxsets.pairwise import Tunable


class Function(Tunable):
    """What `from_function` returns."""

    fn: Callable[..., Array] = static()

    def __call__(self, values: Array) -> Array:
        return self.fn(values, **self.arguments)


def from_function(fn: Callable[..., Array], **hyperparameters: Parameter) -> Function:
    """A weight from your own function, with hyperparameters that `gp.fit` can learn.

    Args:
        fn: ``fn(values, **hyperparameters)`` gives ``[n]`` weights. The values are a cloud's
            ``[n, d]`` points or a diagram's ``[n]`` lifetimes.
        **hyperparameters: Their starting values. Each is positive and fitted, unless marked with
            `signed` or `fixed`.

    Returns:
        A callable pytree, for the ``weight=`` of a kernel or distance.

    >>> from_function(lambda lifetimes, power: lifetimes**power, power=2)(3.0)
    9.0
    """
    return Function(fn).with_arguments(hyperparameters)
