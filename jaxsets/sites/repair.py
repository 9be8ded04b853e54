"""Test and repair one layout under a trace. Points are in a frame's local coordinates."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxsets.core.numerics import safe_sqrt
from jaxsets.core.sets import PointSet
from jaxsets.sites.frame import Frame, Scalar

ROUNDS, PUSHES_PER_ROUND = 48, 48
GENTLE_MOMENTUM, MOMENTUM = 0.5, 0.85


class Separations(NamedTuple):
    """From each neighbour (rows: the layout, then the fixed points) to each point (columns)."""

    distances: Float[Array, "m n"]  #: infinite for padding, and from a point to itself
    offsets: list[Float[Array, "m n"]]  #: one array for each coordinate, which XLA vectorises


def pairs(frame: Frame, points: Array, mask: Array) -> Separations:
    """Every distance that the minimum spacing limits."""
    others, standing = _neighbours(frame, points, mask)
    offsets = [own - other[:, None] for own, other in zip(points.T, others.T, strict=True)]
    real = standing[:, None] & mask & ~jnp.eye(len(others), len(points), dtype=bool)
    return Separations(jnp.where(real, safe_sqrt(sum(o * o for o in offsets)), jnp.inf), offsets)


def satisfied(frame: Frame, layout: PointSet, tolerance: Scalar) -> Bool[Array, ""]:
    """Whether a layout, in the user's coordinates, breaks no limit by more than ``tolerance``."""
    points = frame.to_local(layout.points)
    inside = jnp.all((frame.region.clearance(points) >= -tolerance) | ~layout.mask)
    if frame.spacing is None:
        return inside
    return inside & (pairs(frame, points, layout.mask).distances.min() >= frame.spacing - tolerance)


def project(frame: Frame, layout: PointSet) -> tuple[PointSet, Bool[Array, ""]]:
    """A feasible layout near this one, in the user's coordinates, and whether one was found."""
    mask = layout.mask
    # The other half of the tolerance covers the rounding of this test.
    keep = satisfied(frame, layout, frame.tolerance / 2)
    start = jnp.where(mask[:, None], frame.to_local(layout.points), 0)
    finite = jnp.isfinite(start).all()
    # Squares of distances from far away would overflow.
    start = start / jnp.maximum(1, jnp.abs(start).max(-1, keepdims=True) * 2.0**-40)
    points, done = _untangle(frame, start, mask & ~keep & finite)
    return layout.with_points(frame.moved(layout.points, points, mask & ~keep)), done & finite


class _Push(NamedTuple):
    passes: Array
    shortfall: Array  #: by how much the closest pair is too close
    slack: Array
    points: Array
    step: Array


def separate(
    frame: Frame, points: Array, mask: Array, limit: int, momentum: ArrayLike = GENTLE_MOMENTUM
) -> tuple[Array, Bool[Array, ""]]:
    """Push points inside and apart at most ``limit`` times, and say whether that was enough.

    More ``momentum`` frees a crowd sooner, and moves it further than it had to go.
    """
    if frame.spacing is None:
        return frame.inner.confine(points), jnp.array(True)
    spacing, (n, d) = frame.safe_spacing, points.shape
    # Two free points share the way; against a fixed one, a point goes all of it.
    share = np.where(np.arange(n + len(frame.fixed)) < n, 0.5, 1).astype(points.dtype)[:, None]
    noise = jnp.asarray(np.random.default_rng(0).uniform(-1, 1, (n, d)) / d**0.5, points.dtype)

    def push(state: _Push) -> _Push:
        points = frame.inner.confine(state.points + state.step)
        distances, offsets = pairs(frame, points, mask)
        overlaps = share * jnp.maximum(spacing + frame.resolution + state.slack - distances, 0)
        rates = overlaps / jnp.maximum(distances, frame.resolution / 1024)
        force = jnp.stack([(rates * offset).sum(0) for offset in offsets], -1)
        load = overlaps.sum(0)[:, None]
        # Points that coincide, or lie on one line, need a nudge to find the way out. The push
        # grows by more than the nudge can undo, so that a lone pair parts at once.
        force = 1.003 * force + 0.002 * load * noise * (1 - 2 * (state.passes % 2))
        velocity = jnp.where(state.passes > 0, points - state.points, 0)
        step = momentum * velocity + force / jnp.maximum(1, load / spacing)
        shortfall = spacing - distances.min()
        # Aiming at the limit itself, a crowd would only ever approach it.
        slack = jnp.maximum(0.9 * state.slack, jnp.minimum(0.25 * shortfall, 0.05 * spacing))
        return _Push(
            state.passes + 1, jnp.asarray(shortfall), slack, points, jnp.where(load > 0, step, 0)
        )

    def unfinished(state: _Push) -> Array:
        return (state.passes <= limit) & (state.shortfall > 0)

    zero, rest = jnp.zeros((), points.dtype), jnp.zeros_like(points)
    end = jax.lax.while_loop(unfinished, push, _Push(zero, zero + 1, zero, points, rest))
    return end.points, end.shortfall <= 0


class _Round(NamedTuple):
    number: Array
    deadline: Array
    least: Array  #: the least total overlap so far
    crowding: Float[Array, " n"]
    points: Array
    done: Array


def _untangle(frame: Frame, points: Array, mask: Array) -> tuple[Array, Array]:
    """`separate`, with a jump to the emptiest place for points that pushing does not free."""
    if frame.spacing is None:
        return separate(frame, points, mask, 0)
    spacing, n = frame.safe_spacing, len(points)
    # Small layouts can afford more rounds in all, and more that bring no progress.
    rounds, patience = (int(np.clip(work // n**2, 2, ROUNDS)) for work in (2**23, 2**19))

    def jump(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        points, crowding = state
        worst = crowding.argmax()
        places = jnp.concatenate([points[worst][None], frame.refuges])
        others, standing = _neighbours(frame, points, mask & (jnp.arange(n) != worst))
        squares = sum((a - b[:, None]) ** 2 for a, b in zip(places.T, others.T, strict=True))
        overlaps = jnp.where(standing[:, None], jnp.maximum(spacing - safe_sqrt(squares), 0), 0)
        return points.at[worst].set(places[overlaps.sum(0).argmin()]), crowding.at[worst].set(0)

    def attempt(state: _Round) -> _Round:
        later = state.number > 0
        jumps = jnp.where(later, 1 + n // 16, 0)
        points, _ = jax.lax.fori_loop(0, jumps, jump, (state.points, state.crowding))
        momentum = jnp.where(later, MOMENTUM, GENTLE_MOMENTUM).astype(points.dtype)
        points, done = separate(frame, points, mask, PUSHES_PER_ROUND, momentum)
        crowding = jnp.maximum(spacing - pairs(frame, points, mask).distances, 0).sum(0)
        progress = crowding.sum() < 0.8 * state.least
        deadline = jnp.where(progress, state.number + patience, state.deadline)
        least = jnp.where(progress, crowding.sum(), state.least)
        return _Round(state.number + 1, deadline, least, crowding, points, done)

    def unfinished(state: _Round) -> Array:
        return (state.number <= jnp.minimum(state.deadline, rounds)) & ~state.done

    zero, never = jnp.array(0), jnp.array(jnp.inf, points.dtype)
    start = _Round(zero, zero, never, jnp.zeros(n, points.dtype), points, jnp.array(False))
    end = jax.lax.while_loop(unfinished, attempt, start)
    return end.points, end.done


def _neighbours(frame: Frame, points: Array, mask: Array) -> tuple[Array, Array]:
    standing = jnp.concatenate([mask, jnp.ones(len(frame.fixed), bool)])
    return jnp.concatenate([points, frame.fixed]), standing
