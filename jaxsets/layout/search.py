"""All starts at once, compiled and run in stages."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.devices import by_rows
from jaxsets.core.limits import within_memory
from jaxsets.core.numerics import is_traced, jit
from jaxsets.core.sets import PointSet
from jaxsets.layout.descent import (
    Optimizer,
    State,
    decaying_adam,
    descend,
    from_optax,
    initial_state,
)
from jaxsets.sites.batches import each_layout
from jaxsets.sites.frame import Frame

if TYPE_CHECKING:
    import optax

# The default optimiser's first step, as a share of the site's half width.
FIRST_STEP = 0.2
STEPS_PER_STAGE = 48

type Args = tuple[object, ...]


class Result(NamedTuple):
    """What `maximize` and `minimize` return: the best feasible layout, and each start's outcome.

    >>> from jaxsets.layout import minimize
    >>> result = minimize(lambda s: (s.points**2).sum(), np.ones((3, 1, 2)), steps=10)
    >>> result.layout, result.values.shape, result.trace.shape
    (PointSet(float32[1, 2]), (3,), (3, 11))
    """

    #: The best feasible layout at any step of any start, ``[n, d]``.
    layout: PointSet
    #: The objective at that layout.
    value: Float[Array, ""]
    #: The best layout of each start, ``[starts, n, d]``.
    layouts: PointSet
    #: Their values, ``[starts]``. NaN for a start that never had a feasible layout with a value.
    values: Float[Array, " starts"]
    #: The value at every step, ``[starts, steps + 1]``. NaN where the layout was not feasible.
    trace: Float[Array, "starts steps+1"]


class ByIdentity:
    """A key for the cache of compiled searches. Not every callable can be hashed."""

    def __init__(self, fn: Callable[..., ArrayLike]) -> None:
        self.fn = fn

    @property
    def key(self) -> tuple[int, int]:
        # A method is a new object each time that it is looked up.
        return id(getattr(self.fn, "__self__", None)), id(getattr(self.fn, "__func__", self.fn))

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByIdentity) and self.key == other.key


@functools.lru_cache(maxsize=32)
def compiled(
    objective: ByIdentity,
    sign: int,
    optimizer: optax.GradientTransformation | None,
    steps: int,
    mesh: Mesh | None,
) -> Callable[..., Result]:
    def transform(starts: PointSet, step_size: Array) -> Optimizer:
        if optimizer is not None:
            return from_optax(optimizer)
        return decaying_adam(jnp.asarray(step_size, starts.dtype), steps)

    def begin_all(rows: tuple[PointSet, Array], frame: Frame | None, step_size: Array) -> State:
        begin = functools.partial(initial_state, frame, transform(rows[0], step_size), steps)
        return jax.vmap(begin)(*rows)

    def descend_all(
        length: int, rows: tuple[PointSet, State], frame: Frame | None, args: Args, size: Array
    ) -> tuple[State, Array]:
        def loss(layout: PointSet) -> Array:
            value = jnp.asarray(objective.fn(layout, *args))
            if value.size != 1:
                raise ValueError(f"fn must return one number for a layout, not {value.shape}.")
            return -sign * value.reshape(())

        one = functools.partial(descend, loss, frame, transform(rows[0], size), length)
        return each_layout(one, frame, *rows)

    @jit
    def begin(
        starts: PointSet, feasible: Array, frame: Frame | None, step_size: ArrayLike | None
    ) -> tuple[PointSet, State, ArrayLike]:
        n, d = starts.points.shape[-2:]
        starts = PointSet.unchecked(starts.points.reshape(-1, n, d), starts.weights.reshape(-1, n))
        starts = starts.cleared()
        if step_size is None:
            widths = _spread(starts) if frame is None else frame.half_widths * frame.unit
            step_size = FIRST_STEP * widths
        states = by_rows(mesh, begin_all, (starts, feasible.ravel()), frame, step_size)
        return starts, states, step_size

    @within_memory("The layout search")
    @functools.partial(jit, static_argnums=0)
    def advance(length: int, *arguments: object) -> tuple[State, Array]:
        return by_rows(mesh, functools.partial(descend_all, length), *arguments)

    @within_memory("The layout search")
    @jit
    def at_once(
        starts: PointSet,
        feasible: Array,
        frame: Frame | None,
        args: Args,
        step_size: ArrayLike | None,
    ) -> Result:
        starts, states, step_size = begin(starts, feasible, frame, step_size)
        return _result(sign, starts, *advance(steps + 1, (starts, states), frame, args, step_size))

    def in_stages(
        starts: PointSet,
        feasible: Array,
        frame: Frame | None,
        args: Args,
        step_size: ArrayLike | None,
    ) -> Result:
        """XLA cannot be interrupted, so Python takes over between the stages."""
        inputs = starts, feasible, frame, args, step_size
        if is_traced(inputs):
            return at_once(*inputs)
        starts, states, step_size = begin(starts, feasible, frame, step_size)
        traces = []
        for _ in range(stages):
            states, trace = advance(
                -(-(steps + 1) // stages), (starts, states), frame, args, step_size
            )
            # A trace may also come in through the closure of fn.
            if is_traced(trace):
                return at_once(*inputs)
            traces.append(np.asarray(trace.block_until_ready()))
        return _result(sign, starts, states, jax.device_put(np.hstack(traces)[:, : steps + 1]))

    stages = -(-(steps + 1) // STEPS_PER_STAGE)
    return in_stages if stages > 1 else at_once


@functools.partial(jit, static_argnums=0)
def _result(sign: int, starts: PointSet, states: State, trace: Array) -> Result:
    layouts, losses = starts.with_points(states.best), states.lowest.astype(trace.dtype)
    # By rank, for an infinite loss must still beat NaN.
    best = jnp.argmax(losses == jnp.nanmin(losses))
    values = -sign * losses
    winner = layouts[best]
    winner = winner.with_points(jnp.where(jnp.isnan(values[best]), jnp.nan, winner.points))
    return Result(winner, values[best], layouts, values, -sign * trace)


def _spread(starts: PointSet) -> Array:
    """A length for a search with no site: half the starts' extent, or else their magnitude."""
    live = starts.mask[..., None]
    high = starts.points.max((0, 1), where=live, initial=-jnp.inf)
    low = starts.points.min((0, 1), where=live, initial=jnp.inf)
    extent = (high - low).max() / 2
    return jnp.where(extent > 0, extent, jnp.maximum(jnp.abs(starts.points).max(), 1))
