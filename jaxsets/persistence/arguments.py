"""Checks on the arguments that are not diagrams. A name means the same in every function."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxsets.core.numerics import known
from jaxsets.core.parameters import as_leaf, check_positive
from jaxsets.ops.directions import check_directions


def check_arguments(**arguments: Any) -> None:
    """Refuse the first argument that is not what its name asks for."""
    for name, value in arguments.items():
        if name in _CHECKS:
            _CHECKS[name](name, value)


def check_finite_order(**arguments: Any) -> None:
    """`check_arguments`, where p may not be infinite."""
    check_arguments(**arguments)
    if arguments.get("p") == math.inf:
        raise ValueError("p must be finite here. For p=inf use bottleneck.")


def _order(name: str, value: Any) -> None:
    if not (isinstance(value, int | float | np.integer | np.floating) and value >= 1):
        raise ValueError(f"{name} must be a plain number from 1 to inf, not {_show(value)}.")


def _count(name: str, value: Any) -> None:
    if not (isinstance(value, int | np.integer) and value >= 1):
        raise ValueError(f"{name} must be a plain whole number from 1 up, not {_show(value)}.")


def _axis(name: str, value: Any) -> None:
    nodes = as_leaf(name, value)
    if np.ndim(nodes) != 1:
        raise ValueError(f"{name} has shape {np.shape(nodes)}, but must be a 1-D array.")
    if (nodes := known(nodes)) is not None and np.isnan(nodes).any():
        raise ValueError(f"{name} must hold no NaN, but entry {np.isnan(nodes).argmax()} is one.")


def _directions(name: str, value: Any) -> None:
    check_directions(as_leaf(name, value) if isinstance(value, list | tuple) else value)


def _show(value: Any) -> str:
    return "an array. Under jit it must be static" if isinstance(value, jax.Array) else repr(value)


_CHECKS: dict[str, Callable[[str, Any], None]] = {
    **dict.fromkeys(["p", "ground"], _order),
    **dict.fromkeys(["levels", "resolution", "steps"], _count),
    **dict.fromkeys(["t", "births", "lifetimes"], _axis),
    "directions": _directions,
    "power": lambda name, value: check_positive(name, as_leaf(name, value), allow_zero=True),
}
