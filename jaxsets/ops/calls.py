"""Turn a formula on clean sets into a public function."""

import functools
import inspect
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from jaxsets.core.limits import within_memory
from jaxsets.core.numerics import cast, cropped, is_traced, jit, nan_where
from jaxsets.core.parameters import Module, as_leaf, check_complete, check_positive, is_static
from jaxsets.core.sets import PointSet, Sets, checked_sets
from jaxsets.core.sets.domains import Domain
from jaxsets.ops.batching import over_batches
from jaxsets.ops.grading import Graded, graded_value
from jaxsets.ops.padding import by_size, with_standard_capacity, with_standard_shapes
from jaxsets.ops.solvers import Solver


class Formula(Hashable, Protocol):
    """A function of traced numbers and single sets, for which a program is compiled."""

    @property
    def name(self) -> str:
        """What an error calls it."""

    def __call__(self, numbers: Any, sets: tuple[PointSet, ...], checked: bool, /) -> Any:
        """Unless the sets are ``checked``, one outside the domain must give NaN."""


def call_on_sets(
    formula: Formula,
    numbers: object,
    domain: Domain,
    given: dict[str, Sets],
    solver: Callable[[], Solver] | None = None,
    *,
    allows_padding: bool = True,
) -> Any:
    """Check the sets, and apply the formula over their batch axes in one compiled program.

    Concrete sets go to the ``solver`` instead, if it accepts them, and nothing is compiled.
    """
    sets = checked_sets(domain, **given)
    if is_traced(sets):
        padded = list(map(with_standard_capacity, sets)) if allows_padding else sets
        return _run(formula, False, numbers, padded)
    if solver and not is_traced(numbers) and (host := solver()).accepts(sets):
        with np.errstate(over="ignore"):
            return jax.device_put(host.of_pairs(*sets).astype(sets[0].dtype))
    # Sets that the caller has put on certain devices stay there.
    if not allows_padding or any(getattr(x.points, "committed", False) for x in sets):
        return _run(formula, True, numbers, [x.resized(max(x.capacity, 1)) for x in sets])
    result = _run(formula, True, numbers, with_standard_shapes(sets))
    if not any(x.batch_shape for x in sets):
        return result
    batch = np.broadcast_shapes(*(x.batch_shape for x in sets))
    return jax.tree.map(lambda leaf: cropped(leaf, (*batch, *leaf.shape[len(batch) :])), result)


@within_memory("{0.name}")
@functools.partial(jit, static_argnums=(0, 1))
def _run(formula: Formula, checked: bool, numbers: object, sets: list[PointSet]) -> Any:
    numbers = cast(numbers, sets[0].dtype)
    return over_batches(lambda *singles: formula(numbers, singles, checked), sets)


def set_function[**P, R](
    domain: Domain,
    *,
    sets: int = 2,
    positive: tuple[str, ...] = (),
    static: tuple[str, ...] = (),
    check: Callable[..., None] | None = None,
    solver: Callable[..., Solver] | None = None,
    order: float | None = None,
) -> Callable[[Callable[P, R]], Callable[..., R]]:
    """Make a public function of a formula whose first ``sets`` arguments are single, valid sets.

    Its other arguments reach it as arrays of the sets' type, unless ``static`` names them.
    ``check`` and ``solver`` get those that the caller gave, by name. A distance with an ``order``
    is given one homology dimension at a time, and joins them in that norm, or in that of its ``p``.
    """

    def decorate(fn: Callable[P, R]) -> Callable[..., R]:
        signature = inspect.signature(fn)
        names = list(signature.parameters)[:sets]

        @functools.wraps(fn)
        def call(*args: object, **kwargs: object) -> R:
            arguments = signature.bind(*args, **kwargs).arguments
            given = {name: arguments.pop(name) for name in names}
            if check is not None:
                check(**arguments)
            numbers, options = _sorted_arguments(arguments, positive, static)
            p = order and options.get("p", order)
            formula = _Function(fn, domain, positive, tuple(options.items()), p)
            make_solver = solver and functools.partial(solver, **numbers, **options)
            if make_solver and p:
                make_solver = functools.partial(Graded.of, make_solver, p)

            def on(*values: Sets) -> R:
                return call_on_sets(
                    formula, numbers, domain, dict(zip(names, values, strict=True)), make_solver
                )

            return by_size(on, *given.values()) if sets == 1 else on(*given.values())

        vars(call)["domain"] = domain
        return call

    return decorate


class _Function(NamedTuple):
    """The `Formula` of a `set_function`."""

    fn: Callable[..., Any]
    domain: Domain
    positive: tuple[str, ...]
    options: tuple[tuple[str, Hashable], ...]
    order: float | None

    @property
    def name(self) -> str:
        return getattr(self.fn, "__name__", "The function")

    def __call__(self, numbers: dict[str, Any], sets: tuple[PointSet, ...], checked: bool) -> Any:
        guarded = {n: nan_where(numbers[n], numbers[n] <= 0) for n in self.positive if n in numbers}
        admit = PointSet.cleared if checked else self.domain.admit
        fn = functools.partial(self.fn, **numbers | guarded | dict(self.options))
        fn = functools.partial(graded_value, fn, self.order) if self.order else fn
        return fn(*map(admit, sets))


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
