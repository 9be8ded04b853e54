"""What all estimators share: sets as input, and hyperparameters named as ``kernel__sigma``."""

from collections.abc import Iterator
from typing import Any, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator

from jaxsets.core.parameters import Module
from jaxsets.core.sets import PointSet, Sets, as_batch
from jaxsets.core.sets.batches import joined


class SetEstimator(BaseEstimator):
    """An estimator whose kernels, distances and weights show their fields as nested parameters."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        nested = [pair for item in params.items() for pair in _fields(*item)] if deep else []
        return params | dict(nested)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. Kernels are frozen, so a changed copy takes the place of each."""
        changes: dict[str, dict[str, Any]] = {}
        for key in [key for key in params if "__" in key]:
            name, _, field = key.partition("__")
            if isinstance(params.get(name, getattr(self, name, None)), Module):
                changes.setdefault(name, {})[field] = params.pop(key)
        for name, fields in changes.items():
            params[name] = _replaced(params.get(name, getattr(self, name)), fields)
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def host_batch(sets: Sets, noun: str) -> PointSet:
    """The sets in NumPy, where they pickle and are indexed without compiling."""
    return jax.tree.map(np.asarray, as_batch(sets, noun))


def largest(sets: PointSet) -> PointSet:
    """A batch of just the set with the most points."""
    return jax.tree.map(lambda leaf: leaf[[np.argmax(sets.count)]], sets)


def evened(sets: PointSet, yardstick: PointSet) -> PointSet:
    """The sets, with the `largest` training set appended if it is at most twice their size.

    Test folds then compile to one shape, whichever sets fell into each.
    """
    if not len(sets) or (sets.dimension, sets.dtype) != (yardstick.dimension, yardstick.dtype):
        return sets
    return joined(sets, yardstick) if yardstick.count[0] <= 2 * sets.count.max() else sets


def _fields(prefix: str, value: Any) -> Iterator[tuple[str, Any]]:
    for name in value.tags if isinstance(value, Module) else ():
        yield f"{prefix}__{name}", getattr(value, name)
        yield from _fields(f"{prefix}__{name}", getattr(value, name))


def _replaced(module: Any, params: dict[str, Any]) -> Module:
    fields = list(module.tags) if isinstance(module, Module) else []
    direct: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {}
    for key, value in params.items():
        name, _, rest = key.partition("__")
        if name not in fields:
            raise ValueError(f"Invalid parameter {name!r} for {module!r}. It has {fields}.")
        if rest:
            nested.setdefault(name, {})[rest] = value
        else:
            direct[name] = value
    for name, inner in nested.items():
        direct[name] = _replaced(direct.get(name, getattr(module, name)), inner)
    return module.replace(**direct)
