"""Checks on the arguments that are not diagrams."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float


def check_order(name: str, value: Any, *, finite: bool = False) -> None:
    """Refuse what is not the order of a norm."""
    plain = isinstance(value, int | float | np.integer | np.floating)
    if not (plain and value >= 1) or (finite and value == math.inf):
        span = "finite number from 1 up" if finite else "number from 1 to inf"
        raise ValueError(f"{name} must be a plain {span}, not {_show(value)}.")


def check_count(name: str, value: Any) -> None:
    """Refuse what is not a whole number from 1 up."""
    if not (isinstance(value, int | np.integer) and value >= 1):
        raise ValueError(f"{name} must be a plain whole number from 1 up, not {_show(value)}.")


def as_axis(name: str, values: ArrayLike) -> Float[Array, "t"]:
    """The nodes along one axis."""
    values = jnp.asarray(values)
    if values.ndim != 1:
        raise ValueError(f"{name} has shape {values.shape}, but must be a 1-D array.")
    return values


def _show(value: Any) -> str:
    return "an array or a traced value" if isinstance(value, Array) else repr(value)
