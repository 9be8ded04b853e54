"""One start's steps: along the site's limits, and then repaired."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from jaxsets.core.numerics import floating_type, strongly_typed
from jaxsets.core.sets import PointSet
from jaxsets.sites import contacts, repair
from jaxsets.sites.frame import Frame

MOMENTUM, MEMORY = 0.7, 0.9
# A limit counts as touched when it is nearer than this share of the last step.
REACH = 0.8
PUSHES_PER_STEP = 24


class State(NamedTuple):
    points: Array
    feasible: Array
    stride: Array  #: the longest move of the last step, along each axis
    forces: contacts.Forces | None
    optimizer: optax.OptState
    best: Array
    lowest: Array
    remaining: Array  #: of the steps that count: the last stage may overshoot


def at_rest(
    frame: Frame | None,
    optimizer: optax.GradientTransformation,
    steps: int,
    start: PointSet,
    feasible: Array,
) -> State:
    points, still = start.points, jnp.zeros(start.dimension, start.dtype)
    forces = None if frame is None else contacts.at_rest(frame, points)
    # The widest type holds any loss exactly, and finding the loss's own would trace it twice.
    unknown = jnp.full((), jnp.nan, floating_type())
    memory = strongly_typed(optimizer.init(points), start.dtype)
    return State(points, feasible, still, forces, memory, points, unknown, jnp.int32(steps + 1))


def descend(
    loss: Callable[[PointSet], Array],
    frame: Frame | None,
    optimizer: optax.GradientTransformation,
    steps: int,
    start: PointSet,
    state: State,
) -> tuple[State, Array]:
    """One start after this many more steps, and the loss at each."""
    mask, rule = start.mask, optax.with_extra_args_support(optimizer)

    def restore(points: Array) -> tuple[Array, Array]:
        if frame is None:
            return points, jnp.isfinite(points).all()
        local, feasible = repair.separate(frame, frame.to_local(points), mask, PUSHES_PER_STEP)
        return frame.moved(points, local, mask), feasible & jnp.isfinite(local).all()

    def evaluate(points: Array, state: State) -> tuple[Array, Array, contacts.Forces | None]:
        value, slope = jax.value_and_grad(lambda p: loss(start.with_points(p)))(points)
        slope = jnp.where(mask[:, None] & jnp.isfinite(slope), slope, 0)
        if frame is None or state.forces is None:
            return value, slope, None
        local, reach = frame.to_local(points), REACH * state.stride / frame.unit
        pull, forces = contacts.slide(frame, local, mask, -slope, reach, state.forces)
        return value, -pull, forces

    def step(state: State, _: None) -> tuple[State, Array]:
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
        state = State(points, feasible, stride, forces, memory, best, lowest, state.remaining - 1)
        return state, score

    return jax.lax.scan(step, state, length=steps)


def decaying_adam(step_size: Array, steps: int) -> optax.GradientTransformation:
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
