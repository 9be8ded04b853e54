"""The names that files use. They are public ones, so code can move without breaking a file."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from jaxsets import clouds, distances, kernels, persistence, weights
from jaxsets.core.parameters import Module, fixed, signed
from jaxsets.kernels.custom import Function as KernelFunction
from jaxsets.weights.custom import Function as WeightFunction

#: For each class, the fields that have one name in files and another in the code.
RENAMED: dict[type, dict[str, str]] = {KernelFunction: {"positive_definite": "claimed"}}


@functools.cache
def library() -> dict[str, Any]:
    """Every class and function that a file may name."""
    found: dict[str, Any] = {
        "kernels.from_function": KernelFunction,
        "weights.from_function": WeightFunction,
    }
    for package in (kernels, distances, weights, clouds, persistence):
        prefix = package.__name__.removeprefix("jaxsets.")
        for name, value in vars(package).items():
            is_module = isinstance(value, type) and issubclass(value, Module)
            is_formula = package in (clouds, persistence) and name in package.__all__
            if is_module or (is_formula and not isinstance(value, type)):
                found[f"{prefix}.{name}"] = value
    return found


def build(
    kind: type[Module], fields: dict[str, Any], held: Sequence[str], real: Sequence[str]
) -> Module:
    """A module through its own checks. ``held`` fields are `fixed`, and ``real`` ones `signed`."""
    declared = {field.name for field in dataclasses.fields(kind)}
    added = {n: signed(v) if n in real else v for n, v in fields.items() if n not in declared}
    if added and "fn" not in declared:
        raise ValueError(
            f"{kind.__name__} has no field {next(iter(added))!r}. "
            "If a later jaxsets wrote this file, upgrade."
        )
    module = kind(**{n: v for n, v in fields.items() if n in declared}).with_arguments(added)
    # Afterwards, because a constructor may take one fixed field to mean that another is too.
    return module.replace(**{name: fixed(getattr(module, name)) for name in held})
