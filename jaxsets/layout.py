"""Gradient ascent on the points of a layout, within a site."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Float

from jaxsets.devices import adopt, by_rows
from jaxsets.limits import within_memory
from jaxsets.numerics import floating_type, is_traced
from jaxsets.parameters import check_positive
from jaxsets.sets import PointSet, Sets, as_sets
from jaxsets.sets.domains import POINTS
from jaxsets.sites import Site, contacts, repair
from jaxsets.sites.batches import each_layout
from jaxsets.sites.checks import whole
from jaxsets.sites.frame import Frame

__all__ = ["Result", "maximize", "minimize"]

# The default optimiser's first step, as a share of the site's half width.
FIRST_STEP = 0.2
MOMENTUM, MEMORY = 0.7, 0.9
# A limit counts as touched when it is nearer than this share of the last step.
REACH = 0.8
PUSHES_PER_STEP = 24
STEPS_PER_STAGE = 48


class Result(NamedTuple):
    """The best feasible layout, and what became of each start.

    A start that never had a feasible layout with a value has NaN in ``values``.
    """

    layout: PointSet
    value: Float[Array, ""]
    layouts: PointSet  #: the best layout of each start
    values: Float[Array, " starts"]
    trace: Float[Array, "starts steps+1"]  #: the value at every step; NaN where not feasible


def maximize(
    fn: Callable[..., ArrayLike],
    starts: Sets,
    site: Site | None = None,
    *,
    args: tuple[Any, ...] = (),
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 200,
    step_size: float | None = None,
    mesh: Mesh | None = None,
) -> Result:
    """Climb ``fn(layout, *args)`` from every start at once, and keep the best feasible layout.

    Each step follows the part of the gradient that the site's limits allow, and is then repaired.
    The default is Adam with a step that decays from ``step_size``, a length, which follows the
    site's size if left out. An optax ``optimizer`` works in the user's own units instead.

    The same ``fn`` and ``optimizer`` compile once for given shapes, so pass what changes in
    ``args``. With no feasible result there is an error, or NaN under a trace.
    With a ``mesh``, its devices share the starts.

    >>> from jaxsets.sites import Disc
    >>> result = maximize(lambda s: s.points[:, 0].sum(), [[0.0, 0.5]], Disc((0, 0), 2))
    >>> round(float(result.value), 3)
    2.0
    """
    return _optimize(1, fn, starts, site, args, optimizer, steps, step_size, mesh)


def minimize(
    fn: Callable[..., ArrayLike],
    starts: Sets,
    site: Site | None = None,
    *,
    args: tuple[Any, ...] = (),
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 200,
    step_size: float | None = None,
    mesh: Mesh | None = None,
) -> Result:
    """`maximize`, downhill. The values keep the sign of ``fn``.

    >>> result = minimize(lambda s: ((s.points - 0.5) ** 2).sum() + 3, [[0.0, 1.0]])
    >>> round(float(result.value), 3)
    3.0
    """
    return _optimize(-1, fn, starts, site, args, optimizer, steps, step_size, mesh)


def _optimize(
    sign: int,
    fn: Callable[..., ArrayLike],
    starts: Sets,
    site: Site | None,
    args: tuple[Any, ...],
    optimizer: optax.GradientTransformation | None,
    steps: int,
    step_size: float | None,
    mesh: Mesh | None,
) -> Result:
    if not isinstance(args, tuple | list) or hasattr(args, "_fields"):
        raise TypeError(f"args must be a tuple, as args=(model,), not {type(args).__name__}.")
    if optimizer is not None and not hasattr(optimizer, "update"):
        raise TypeError(f"optimizer must come from optax, as optax.adam(0.1), not {optimizer!r}.")
    if step_size is not None:
        check_positive("step_size", step_size)
        if optimizer is not None:
            raise ValueError("step_size belongs to the default optimizer. Yours has its own rate.")
    if mesh is not None:
        mesh, (starts, args) = adopt(mesh, (starts, args))
    if site is None:
        POINTS.check(layouts := as_sets(starts, "start"))
        feasible: Any = np.ones(layouts.batch_shape, bool)
    elif isinstance(site, Site):
        layouts, feasible = site.attempt(starts)
    else:
        raise TypeError(f"site must be a Box, a Disc, Polygons or None, not {site!r}.")
    if not layouts.weights.size:
        raise ValueError(f"starts must hold a layout with points, not {layouts.points.shape}.")
    if site is not None and not is_traced(feasible) and not np.asarray(feasible).any():
        raise ValueError(site.no_room(int(layouts.count.min())))

    frame = None if site is None else site.frame(layouts.dtype)
    search = _compiled(_Same(fn), sign, optimizer, whole("steps", steps), mesh)
    result = search(layouts, feasible, frame, tuple(args), step_size)
    # Unlike NumPy's conversion, this wait ends on Ctrl-C.
    if not is_traced(result) and np.isnan(np.asarray(result.value.block_until_ready())):
        raise ValueError("fn was NaN at every feasible layout that the starts reached.")
    return result


class _Same:
    """A key for the cache of compiled searches. Not every callable can be hashed."""

    def __init__(self, fn: Callable[..., ArrayLike]) -> None:
        self.fn = fn
        # A method is a new object each time that it is looked up.
        self.key = (id(getattr(fn, "__self__", None)), id(getattr(fn, "__func__", fn)))

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and self.key == other.key


@functools.lru_cache(maxsize=32)
def _compiled(
    same: _Same,
    sign: int,
    optimizer: optax.GradientTransformation | None,
    steps: int,
    mesh: Mesh | None,
) -> Callable[..., Result]:
    def rule(starts: PointSet, step_size: Array) -> optax.GradientTransformation:
        return optimizer or _decaying_adam(jnp.asarray(step_size, starts.dtype), steps)

    def begin_all(rows: Any, frame: Frame | None, step_size: Array) -> _State:
        begin = functools.partial(_at_rest, frame, rule(rows[0], step_size), steps)
        return jax.vmap(begin)(*rows)

    def descend_all(length: int, rows: Any, frame: Frame | None, args: Any, size: Array) -> Any:
        def loss(layout: PointSet) -> Array:
            value = jnp.asarray(same.fn(layout, *args))
            if value.size != 1:
                raise ValueError(f"fn must return one number for a layout, not {value.shape}.")
            return -sign * value.reshape(())

        descend = functools.partial(_descend, loss, frame, rule(rows[0], size), length)
        return each_layout(descend, frame, *rows)

    @jax.jit
    def begin(starts: PointSet, feasible: Array, frame: Frame | None, step_size: Any) -> Any:
        n, d = starts.points.shape[-2:]
        starts = PointSet.unchecked(starts.points.reshape(-1, n, d), starts.weights.reshape(-1, n))
        starts = starts.cleared()
        if step_size is None:
            widths = _spread(starts) if frame is None else frame.half_widths * frame.unit
            step_size = FIRST_STEP * widths
        states = by_rows(mesh, begin_all, (starts, feasible.ravel()), frame, step_size)
        return starts, states, step_size

    @within_memory("The layout search")
    @functools.partial(jax.jit, static_argnums=0)
    def advance(length: int, *arguments: Any) -> tuple[_State, Array]:
        return by_rows(mesh, functools.partial(descend_all, length), *arguments)

    @within_memory("The layout search")
    @jax.jit
    def at_once(starts: PointSet, feasible: Array, frame: Any, args: Any, step_size: Any) -> Result:
        starts, states, step_size = begin(starts, feasible, frame, step_size)
        return _result(sign, starts, *advance(steps + 1, (starts, states), frame, args, step_size))

    def in_stages(*inputs: Any) -> Result:
        """XLA cannot be interrupted, so Python takes over between the stages."""
        if is_traced(inputs):
            return at_once(*inputs)
        starts, feasible, frame, args, step_size = inputs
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
        return _result(sign, starts, states, np.hstack(traces)[:, : steps + 1])

    stages = -(-(steps + 1) // STEPS_PER_STAGE)
    return in_stages if stages > 1 else at_once


class _State(NamedTuple):
    points: Array
    feasible: Array
    stride: Array  #: the longest move of the last step, along each axis
    forces: contacts.Forces | None
    optimizer: optax.OptState
    best: Array
    lowest: Array
    remaining: Array  #: of the steps that count: the last stage may overshoot


def _at_rest(
    frame: Frame | None,
    optimizer: optax.GradientTransformation,
    steps: int,
    start: PointSet,
    feasible: Array,
) -> _State:
    points, still = start.points, jnp.zeros(start.dimension, start.dtype)
    forces = None if frame is None else contacts.at_rest(frame, points)
    # The widest type holds any loss exactly, and finding the loss's own would trace it twice.
    unknown = jnp.full((), jnp.nan, floating_type())
    # Weakly typed leaves would make the second stage compile again.
    memory = jax.tree.map(lambda leaf: _strong(leaf, start.dtype), optimizer.init(points))
    return _State(points, feasible, still, forces, memory, points, unknown, jnp.int32(steps + 1))


def _strong(leaf: Any, dtype: np.dtype) -> Array:
    kind = jnp.result_type(leaf)
    return jnp.asarray(leaf, jnp.result_type(leaf, dtype) if kind.kind == "f" else kind)


@functools.partial(jax.jit, static_argnums=0)
def _result(sign: int, starts: PointSet, states: _State, trace: Array) -> Result:
    layouts, losses = starts.with_points(states.best), states.lowest.astype(trace.dtype)
    # By rank, for an infinite loss must still beat NaN.
    best = jnp.argmax(losses == jnp.nanmin(losses))
    values = -sign * losses
    winner = layouts[best]
    winner = winner.with_points(jnp.where(jnp.isnan(values[best]), jnp.nan, winner.points))
    return Result(winner, values[best], layouts, values, -sign * trace)


def _descend(
    loss: Callable[[PointSet], Array],
    frame: Frame | None,
    optimizer: optax.GradientTransformation,
    steps: int,
    start: PointSet,
    state: _State,
) -> tuple[_State, Array]:
    """One start after this many more steps, and the loss at each."""
    mask, rule = start.mask, optax.with_extra_args_support(optimizer)

    def restore(points: Array) -> tuple[Array, Array]:
        if frame is None:
            return points, jnp.isfinite(points).all()
        local, feasible = repair.separate(frame, frame.to_local(points), mask, PUSHES_PER_STEP)
        return frame.moved(points, local, mask), feasible & jnp.isfinite(local).all()

    def evaluate(points: Array, state: _State) -> tuple[Array, Array, contacts.Forces | None]:
        value, slope = jax.value_and_grad(lambda p: loss(start.with_points(p)))(points)
        slope = jnp.where(mask[:, None] & jnp.isfinite(slope), slope, 0)
        if frame is None or state.forces is None:
            return value, slope, None
        local, reach = frame.to_local(points), REACH * state.stride / frame.unit
        pull, forces = contacts.slide(frame, local, mask, -slope, reach, state.forces)
        return value, -pull, forces

    def step(state: _State, _: None) -> tuple[_State, Array]:
        value, slope, forces = evaluate(state.points, state)
        score = jnp.where(state.feasible, value, jnp.nan)
        better = ((score < state.lowest) | jnp.isnan(state.lowest)) & (state.remaining > 0)
        best = jnp.where(better, state.points, state.best)

        # What a line search sees: the loss after repair, with the gradient that the limits allow.
        @jax.custom_jvp
        def repaired_loss(points: Array) -> Array:
            return loss(start.with_points(restore(points)[0])).astype(start.dtype)

        @repaired_loss.defjvp
        def repaired_slope(points: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
            value, slope, _ = evaluate(restore(*points)[0], state._replace(forces=forces))
            return value.astype(start.dtype), (slope * tangents[0]).sum().astype(start.dtype)

        extras = {"value": value.astype(start.dtype), "grad": slope, "value_fn": repaired_loss}
        update, memory = rule.update(slope, state.optimizer, state.points, **extras)
        update = jnp.where(mask[:, None] & jnp.isfinite(update), update, 0).astype(start.dtype)
        # Where the function is undefined, go half of the way back.
        lost = ~jnp.isfinite(value) & jnp.isfinite(state.lowest)
        update = jnp.where(lost, (best - state.points) / 2, update)
        points, feasible = restore(state.points + update)
        # As attempted: a step that the repair undoes has still met a limit.
        stride = jnp.abs(update).max(0)
        lowest = jnp.where(better, score, state.lowest)
        state = _State(points, feasible, stride, forces, memory, best, lowest, state.remaining - 1)
        return state, score

    return jax.lax.scan(step, state, length=steps)


def _decaying_adam(step_size: Array, steps: int) -> optax.GradientTransformation:
    """Adam with a step that decays as a cubed cosine, whatever the objective's scale."""

    def init(points: Array) -> tuple[Array, Array, Array]:
        return jnp.zeros((), points.dtype), jnp.zeros_like(points), jnp.zeros_like(points)

    def update(slope: Array, state: Any, _: Any = None) -> tuple[Array, Any]:
        count, mean, root = state
        mean = MOMENTUM * mean + (1 - MOMENTUM) * slope
        # The root of the mean square, without the square that could overflow.
        root = jnp.hypot(MEMORY**0.5 * root, (1 - MEMORY) ** 0.5 * slope)
        unbias = jnp.sqrt(1 - MEMORY ** (count + 1)) / (1 - MOMENTUM ** (count + 1))
        rate = step_size * unbias * jnp.cos(jnp.pi / 2 * count / max(steps, 1)) ** 3
        return -rate * (mean / jnp.where(root > 0, root, 1)), (count + 1, mean, root)

    return optax.GradientTransformation(init, update)


def _spread(starts: PointSet) -> Array:
    """A length for a search with no site: half the starts' extent, or else their magnitude."""
    live = starts.mask[..., None]
    high = starts.points.max((0, 1), where=live, initial=-jnp.inf)
    low = starts.points.min((0, 1), where=live, initial=jnp.inf)
    extent = (high - low).max() / 2
    return jnp.where(extent > 0, extent, jnp.maximum(jnp.abs(starts.points).max(), 1))
