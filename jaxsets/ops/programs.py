"""Compiled functions of sets, with the least work around each call on concrete ones."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, Protocol

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.limits import LARGE, is_small, within_memory
from jaxsets.core.numerics import cast, floating_type, is_traced, is_transformed, on_cpu
from jaxsets.core.sets import PointSet
from jaxsets.core.threads import jit_in_this_thread
from jaxsets.ops.batching import common_type


class Step(Hashable, Protocol):
    """A hashable function of numbers and sets. With ``checked``, those lie in their domain."""

    def __call__(self, numbers: Any, given: list[PointSet], checked: bool, /) -> Any: ...


class Program:
    """A step with its numbers, which are any pytree. ``name`` stands for it in errors."""

    def __init__(self, name: str, step: Step, numbers: Any) -> None:
        self.name, self.step, self.numbers = name, step, numbers
        self.leaves, structure = jax.tree.flatten(numbers)
        self.traced = is_traced(self.leaves)
        small = on_cpu() and is_small(jax.tree.leaves((step, self.leaves)))
        self.immediate = _immediate(step, structure) if small else None

    def on_sets(self, given: list[PointSet]) -> Any:
        """The result for sets as they are, traced or not."""
        return _on_sets(self.name, self.step, self.numbers, given)

    def on_tables(self, tables: list[np.ndarray]) -> Any:
        """The result for checked sets, each as a `table`."""
        if self.immediate and max(tables[0].size, tables[-1].size) < LARGE and not is_transformed():
            return self.immediate(tables, *self.leaves)
        return _on_tables(self.name, self.step, self.numbers, tables)


def table(x: PointSet, capacity: int, count: int | None = None) -> Float[np.ndarray, "... d+1 n"]:
    """A row for each coordinate and one for the weights, since each array costs a call time.

    With ``count``, copies of a batch's first sets make it that long.
    """
    points = np.asarray(x.points)
    *batch, n, d = points.shape
    rows = np.zeros((*batch, d + 1, capacity), floating_type(points.dtype))
    rows[..., :d, :n], rows[..., d, :n] = points.mT, x.weights
    return rows if count is None else rows.take(np.arange(count), 0, mode="wrap")


def _follow(step: Step, numbers: Any, given: list[PointSet], checked: bool) -> Any:
    return step(*cast((numbers, given), common_type(given)), checked)


def _follow_tables(step: Step, numbers: Any, tables: list[Array]) -> Any:
    given = [PointSet.unchecked(t[..., :-1, :].swapaxes(-1, -2), t[..., -1, :]) for t in tables]
    return _follow(step, numbers, given, True)


@within_memory("{0}")
@functools.partial(jax.jit, static_argnums=(0, 1))
def _on_sets(_name: str, step: Step, numbers: Any, given: list[PointSet]) -> Any:
    return _follow(step, numbers, given, False)


@within_memory("{0}")
@functools.partial(jax.jit, static_argnums=(0, 1))
def _on_tables(_name: str, step: Step, numbers: Any, tables: list[Array]) -> Any:
    return _follow_tables(step, numbers, tables)


@functools.lru_cache(maxsize=256)
def _immediate(step: Step, structure: Any) -> Callable[..., Any]:
    def immediate(tables: list[Array], *leaves: Any) -> Any:
        return _follow_tables(step, structure.unflatten(leaves), tables)

    return jit_in_this_thread(immediate)
