"""Turn a formula on clean sets into a public function."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsets.core.numerics import cropped, is_traced, nan_where
from jaxsets.core.parameters import Module, as_leaf, check_complete, check_positive, is_static
from jaxsets.core.sets import PointSet, checked_sets
from jaxsets.core.sets.domains import Domain
from jaxsets.ops.batching import over_batches
from jaxsets.ops.caching import remembered
from jaxsets.ops.padding import (
    FOOTPRINT,
    by_size,
    capacities,
    rounded_count,
    with_standard_capacity,
)
from jaxsets.ops.programs import Program, table
from jaxsets.ops.solvers import Shortcut, by_shortcut


@dataclasses.dataclass(frozen=True)
class Call:
    """A function of sets alone, whose other arguments are checked already."""

    program: Program
    domain: Domain
    #: The arguments that hold the sets.
    names: Sequence[str]
    shortcut: Shortcut | None = None
    allows_padding: bool = True

    def __call__(self, *values: Any) -> Any:
        if len(values) == 1 and (result := by_size(self, values[0])) is not None:
            return result
        given = checked_sets(self.domain, **dict(zip(self.names, values, strict=True)))
        if not self.allows_padding:
            return self.program.on_sets(given)
        if is_traced(given):
            return self.program.on_sets(list(map(with_standard_capacity, given)))
        # Sets that the caller has put on certain devices stay there.
        if any(getattr(x.points, "committed", False) for x in given):
            return self.program.on_sets([x.resized(max(x.capacity, 1)) for x in given])
        if not (shapes := {x.batch_shape for x in given} - {()}):
            return self._on_single_sets(given)
        sizes = capacities(given)
        if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
            return self.program.on_tables(list(map(table, given, sizes)))
        count = rounded_count(shape[0], FOOTPRINT * max(sizes) ** len(given))
        counts = [count if x.batch_shape else None for x in given]
        result = self.program.on_tables(list(map(table, given, sizes, counts)))
        return jax.tree.map(lambda leaf: cropped(leaf, (*shape, *leaf.shape[1:])), result)

    def _on_single_sets(self, given: list[PointSet]) -> Any:
        if self.shortcut and (value := by_shortcut(self.shortcut, *given)) is not None:
            return value
        return self.program.on_tables(list(map(table, given, capacities(given))))


class _Formula(NamedTuple):
    """The `Step` of a `set_function`."""

    formula: Callable[..., Any]
    domain: Domain
    positive: tuple[str, ...]
    options: tuple[tuple[str, Any], ...]

    def __call__(self, numbers: dict[str, Any], given: list[PointSet], checked: bool) -> Any:
        for name in numbers.keys() & self.positive:
            numbers[name] = nan_where(numbers[name], numbers[name] <= 0)
        admit = PointSet.cleared if checked else self.domain.admit
        arguments = numbers | dict(self.options)
        return over_batches(lambda *xs: self.formula(*map(admit, xs), **arguments), given)


def set_function[**P, R](
    domain: Domain,
    *,
    sets: int = 2,
    positive: tuple[str, ...] = (),
    static: tuple[str, ...] = (),
    check: Callable[..., None] | None = None,
    shortcut: Callable[..., Shortcut] | None = None,
) -> Callable[[Callable[P, R]], Callable[..., R]]:
    """Give a formula its checks, its compilation and its batching.

    The first ``sets`` arguments reach it admitted to the domain, one at a time and in one
    floating type. Numbers reach it as arrays of that type, unless ``static`` names them.
    ``check`` gets the other arguments that the caller gave, by name, before anything is traced.
    ``shortcut`` gets them too, if they are concrete, and gives a `Shortcut`.
    """

    def decorate(formula: Callable[P, R]) -> Callable[..., R]:
        signature = inspect.signature(formula)
        names = list(signature.parameters)[:sets]

        @remembered
        def bound(*args: Any, **kwargs: Any) -> Call:
            arguments = dict(list(signature.bind(*names, *args, **kwargs).arguments.items())[sets:])
            if check is not None:
                check(**arguments)
            numbers, options = _sorted_arguments(arguments, positive, static)
            step = _Formula(formula, domain, positive, tuple(options.items()))
            program = Program(formula.__name__, step, numbers)
            direct = shortcut(**numbers, **options) if shortcut and not program.traced else None
            return Call(program, domain, names, direct)

        @functools.wraps(formula)
        def call(*args: Any, **kwargs: Any) -> R:
            if len(args) < sets:
                given = signature.bind(*args, **kwargs)
                args, kwargs = given.args, given.kwargs
            return bound(*args[sets:], **kwargs)(*args[:sets])

        vars(call)["domain"] = domain
        return call

    return decorate


def _sorted_arguments(
    arguments: dict[str, Any], positive: tuple[str, ...], static: tuple[str, ...]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments that are traced, and those for which a program is compiled."""
    numbers, options = {}, {}
    for name, value in arguments.items():
        if name in positive:
            check_positive(name, value)
        hashable = is_static(value) or isinstance(value, float | np.floating)
        if isinstance(value, Module):
            check_complete(value)
            numbers[name] = value
        elif value is None or (name in static and hashable):
            options[name] = value
        else:
            numbers[name] = as_leaf(name, value)
    return numbers, options
