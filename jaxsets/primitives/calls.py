"""Turn a formula on clean sets into a public function."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxsets.limits import within_memory
from jaxsets.numerics import (
    cast,
    floating_type,
    is_traced,
    on_cpu,
    poison,
)
from jaxsets.parameters import Module, as_leaf, check_complete, check_positive, is_static
from jaxsets.primitives.host import by_shortcut
from jaxsets.primitives.padding import by_size, padded_call
from jaxsets.sets import PointSet, as_sets
from jaxsets.sets.domains import Domain, check_same_space
from jaxsets.sets.plain import plainly_valid

P = ParamSpec("P")
R = TypeVar("R")


def set_function(
    domain: Domain,
    *,
    sets: int = 2,
    positive: tuple[str, ...] = (),
    static: tuple[str, ...] = (),
    check: Callable[..., None] | None = None,
    shortcut: Callable[..., float | None] | None = None,
) -> Callable[[Callable[P, R]], Callable[..., R]]:
    """Give a formula its checks, its compilation and its batching.

    The first ``sets`` arguments reach it admitted to the domain, one at a time and in one
    floating type. Numbers reach it as arrays of that type, unless ``static`` names them.
    ``check`` gets the other arguments that the caller gave, by name, before anything is traced.
    ``shortcut`` gets all the arguments first, as in `by_shortcut`.
    """

    def decorate(formula: Callable[P, R]) -> Callable[..., R]:
        signature = inspect.signature(formula)
        order = list(signature.parameters)
        names = order[:sets]

        @functools.cache
        def check_binding(count: int, *keywords: str) -> None:
            signature.bind(*range(count), **dict.fromkeys(keywords))

        @within_memory(formula.__name__)
        @functools.partial(jax.jit, static_argnums=2)
        def run(given: list[PointSet], numbers: dict[str, Any], options: Any) -> R:
            given, numbers = cast((given, numbers), common_type(given))
            for name in numbers.keys() & positive:
                numbers[name] = poison(numbers[name], numbers[name] <= 0)

            def one(*xs: PointSet) -> R:
                return formula(*map(domain.admit, xs), **numbers, **dict(options))  # type: ignore

            return over_batches(one, given)

        @functools.wraps(formula)
        def call(*args: Any, **kwargs: Any) -> R:
            check_binding(len(args), *kwargs)
            arguments = dict(zip(order, args, strict=False), **kwargs)
            named: dict[str, Any] = {name: arguments.pop(name) for name in names}
            if sets == 1 and (result := by_size(call, named, arguments)) is not None:
                return result
            given = admitted(named, domain)
            if check is not None:
                check(**arguments)
            numbers, options = {}, []
            for name, value in arguments.items():
                if name in positive:
                    check_positive(name, value)
                if isinstance(value, Module):
                    check_complete(value)
                    numbers[name] = value
                elif value is None or (name in static and _is_hashable(value)):
                    options.append((name, value))
                else:
                    numbers[name] = as_leaf(name, value)
            if shortcut and not is_traced(numbers):
                value = by_shortcut(functools.partial(shortcut, **numbers, **dict(options)), given)
                if value is not None:
                    return value
            return padded_call(lambda given: run(given, numbers, tuple(options)), given)

        vars(call)["domain"] = domain
        return call

    return decorate


def admitted(arguments: dict[str, Any], domain: Domain) -> list[PointSet]:
    """The arguments as sets that lie in the domain, and in one space."""
    given, unchecked = [], {}
    for name, value in arguments.items():
        if (x := plainly_valid(value, domain)) is None:
            x = unchecked[name] = as_sets(value, domain.noun)
        given.append(x)
    for other in given[1:]:
        check_same_space(given[0], other)
    for name, x in unchecked.items():
        domain.check(x, name)
    return given


def common_type(given: list[PointSet]) -> np.dtype:
    """The floating type in which these sets are compared."""
    return floating_type(*[x.dtype for x in given])


def over_batches(fn: Callable[..., R], given: list[PointSet]) -> R:
    """Apply a function of single sets over their batch axes, which broadcast."""
    batch = jnp.broadcast_shapes(*(x.batch_shape for x in given))
    if not batch:
        return fn(*given)

    def flatten(x: PointSet) -> PointSet:
        points = jnp.broadcast_to(x.points, (*batch, x.capacity, x.dimension))
        weights = jnp.broadcast_to(x.weights, (*batch, x.capacity))
        rows = (math.prod(batch), x.capacity)
        return PointSet.unchecked(points.reshape(*rows, x.dimension), weights.reshape(rows))

    footprint = (16 if len(given) == 1 else 128) * max(x.capacity for x in given)
    result = map_in_chunks(lambda xs: fn(*xs), [flatten(x) for x in given], footprint)
    return jax.tree.map(lambda leaf: leaf.reshape(*batch, *leaf.shape[1:]), result)


def tile_elements() -> int:
    """How many numbers one step may hold: a cache's worth on a CPU, far more on a device."""
    return 2**22 if on_cpu() else 2**27


def map_in_chunks(fn: Callable[[Any], R], rows: Any, footprint: int) -> R:
    """``vmap``, with memory bounded in the gradient too. One row holds ``footprint`` numbers."""
    count = len(jax.tree.leaves(rows)[0])
    if count == 1:
        # An axis of length 1 makes XLA's reductions on a CPU several times slower.
        return jax.tree.map(lambda a: a[None], fn(jax.tree.map(lambda a: a[0], rows)))
    steps = -(-count * footprint // tile_elements())
    if steps <= 1:
        return jax.vmap(fn)(rows)
    size = -(-count // steps)
    # Equal chunks compile once; the last repeats the final row.
    index = np.minimum(np.arange(-(-count // size) * size), count - 1).reshape(-1, size)
    result = jax.lax.map(jax.checkpoint(jax.vmap(fn)), jax.tree.map(lambda a: a[index], rows))
    return jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:])[:count], result)


def _is_hashable(value: Any) -> bool:
    return is_static(value) or isinstance(value, float | np.floating)
