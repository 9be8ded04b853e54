"""Projected gradient descent from one start, with a repair after each step."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsets.core.numerics import broadcasting, floating_type, strongly_typed
from jaxsets.core.sets import PointSet
from jaxsets.sites import contacts, repair
from jaxsets.sites.frame import Frame

if TYPE_CHECKING:
    import optax

# Adam's decay rates for the mean and the mean square of the gradient.
BETA1, BETA2 = 0.7, 0.9
# A limit counts as touched when it is nearer than this share of the last step.
REACH = 0.8
PUSHES_PER_STEP = 24

#: The count of steps, and the gradient's mean and root mean square.
type AdamState = tuple[Array, Array, Array]


class Optimizer(NamedTuple):
    """As in optax, which takes too long to import for the default."""

    init: Callable[..., optax.OptState]
    update: Callable[..., tuple[optax.Updates, optax.OptState]]


class State(NamedTuple):
    points: Array
    feasible: Array
    stride: Array  #: the longest move of the last step, along each axis
    multipliers: contacts.Multipliers | None
    optimizer: optax.OptState
    best: Array
    lowest: Array
    remaining: Array  #: of the steps that count: the last stage may overshoot


def initial_state(
    frame: Frame | None,
    optimizer: Optimizer,
    steps: int,
    start: PointSet,
    feasible: Array,
) -> State:
    points, still = start.points, jnp.zeros(start.dimension, start.dtype)
    multipliers = None if frame is None else contacts.zero_multipliers(frame, points)
    # The widest type holds any loss exactly, and finding the loss's own would trace it twice.
    unknown = jnp.full((), jnp.nan, floating_type())
    opt_state = strongly_typed(optimizer.init(points), start.dtype)
    return State(
        points, feasible, still, multipliers, opt_state, points, unknown, jnp.int32(steps + 1)
    )


def descend(
    loss: Callable[[PointSet], Array],
    frame: Frame | None,
    optimizer: Optimizer,
    steps: int,
    start: PointSet,
    state: State,
) -> tuple[State, Array]:
    """One start after this many more steps, and the loss at each."""
    mask = start.mask

    def restore(points: Array) -> tuple[Array, Array]:
        if frame is None:
            return points, jnp.isfinite(points).all()
        local, feasible = repair.separate(frame, frame.to_local(points), mask, PUSHES_PER_STEP)
        return frame.moved(points, local, mask), feasible & jnp.isfinite(local).all()

    def evaluate(points: Array, state: State) -> tuple[Array, Array, contacts.Multipliers | None]:
        value, gradient = jax.value_and_grad(lambda p: loss(start.with_points(p)))(points)
        gradient = jnp.where(mask[:, None] & jnp.isfinite(gradient), gradient, 0)
        if frame is None or state.multipliers is None:
            return value, gradient, None
        local, reach = frame.to_local(points), REACH * state.stride / frame.unit
        direction, multipliers = contacts.project_direction(
            frame, local, mask, -gradient, reach, state.multipliers
        )
        return value, -direction, multipliers

    def step(state: State, _: None) -> tuple[State, Array]:
        value, gradient, multipliers = evaluate(state.points, state)
        score = jnp.where(state.feasible, value, jnp.nan)
        better = ((score < state.lowest) | jnp.isnan(state.lowest)) & (state.remaining > 0)
        best = jnp.where(better, state.points, state.best)

        # What a line search sees: the loss after repair, with the gradient that the limits allow.
        @jax.custom_jvp
        def repaired_loss(points: Array) -> Array:
            return loss(start.with_points(restore(points)[0])).astype(start.dtype)

        @repaired_loss.defjvp
        @broadcasting
        def repaired_jvp(points: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
            value, gradient, _ = evaluate(
                restore(*points)[0], state._replace(multipliers=multipliers)
            )
            return value.astype(start.dtype), (gradient * tangents[0]).sum().astype(start.dtype)

        extras = {"value": value.astype(start.dtype), "grad": gradient, "value_fn": repaired_loss}
        update, opt_state = optimizer.update(gradient, state.optimizer, state.points, **extras)
        update = jnp.asarray(update)
        update = jnp.where(mask[:, None] & jnp.isfinite(update), update, 0).astype(start.dtype)
        # Where the function is undefined, go half of the way back.
        lost = ~jnp.isfinite(value) & jnp.isfinite(state.lowest)
        update = jnp.where(lost, (best - state.points) / 2, update)
        points, feasible = restore(state.points + update)
        # As attempted: a step that the repair undoes has still met a limit.
        stride = jnp.abs(update).max(0)
        lowest = jnp.where(better, score, state.lowest)
        state = State(
            points, feasible, stride, multipliers, opt_state, best, lowest, state.remaining - 1
        )
        return state, score

    return jax.lax.scan(step, state, length=steps)


def from_optax(optimizer: optax.GradientTransformation) -> Optimizer:
    """A user's optimiser, which need not take a line search's arguments."""
    import optax

    return Optimizer(*optax.with_extra_args_support(optimizer))


def decaying_adam(step_size: Array, steps: int) -> Optimizer:
    """Adam with a step that decays as a cubed cosine, whatever the objective's scale."""

    def init(points: Array) -> AdamState:
        return jnp.zeros((), points.dtype), jnp.zeros_like(points), jnp.zeros_like(points)

    def update(
        gradient: Array, state: AdamState, *_: object, **__: object
    ) -> tuple[Array, AdamState]:
        count, mean, root = state
        mean = BETA1 * mean + (1 - BETA1) * gradient
        # The root of the mean square, without the square that could overflow.
        root = jnp.hypot(BETA2**0.5 * root, (1 - BETA2) ** 0.5 * gradient)
        unbias = jnp.sqrt(1 - BETA2 ** (count + 1)) / (1 - BETA1 ** (count + 1))
        rate = step_size * unbias * jnp.cos(jnp.pi / 2 * count / max(steps, 1)) ** 3
        return -rate * (mean / jnp.where(root > 0, root, 1)), (count + 1, mean, root)

    return Optimizer(init, update)
