"""Gaussian sums as one matrix product.

Two Gaussians multiply and integrate to a Gaussian, and on Gaussians the trapezoid rule is exact
to rounding at a modest step. So a set's smoothed density, sampled on a grid, is a feature vector
whose inner products are the kernel.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxsets.numerics import dot, ladder
from jaxsets.parameters import Module, static
from jaxsets.primitives.sums import pair_sum
from jaxsets.sets import PointSet

MAX_DIMENSION = 3


class Rule(NamedTuple):
    """The grid's step, and its margin around the points, in widths of a bump.

    The step's error is about ``exp(-pi^2 / (2 step^2))``. The margin's is ``exp(-2 margin^2)``,
    but only ``exp(-margin^2)`` against a set that lies outside the grid.
    """

    step: float
    margin: float
    open_margin: float

    def steps(self, bumps: "Bumps") -> np.ndarray:
        """The step on each axis. A bump close to its mirror image is steeper than a Gaussian."""
        steps = np.full(bumps.width.shape[-1], self.step)
        steps[-1] *= 0.92 if bumps.mirrored else 1
        return steps


RULES = {np.dtype("float32"): Rule(0.56, 2.7, 3.9), np.dtype("float64"): Rule(0.42, 3.7, 5.3)}


class Bumps(Module):
    """A set as a sum of Gaussians, for the kernel ``sum w_i w_j exp(-|c_i - c_j|^2 / (2 width^2))``.

    ``residuals`` holds what rounding took from the centres. With ``mirrored``, each bump has a
    negative twin across the plane where the last coordinate is 0.
    """

    centres: Float[Array, "*batch n d"]
    residuals: Float[Array, "*batch n d"]
    weights: Float[Array, "*batch n"]
    width: Float[Array, "*batch d"]
    mirrored: bool = static(False)

    def squared_norm(self) -> Float[Array, ""]:
        """The kernel between one set and itself, as a direct sum."""
        d, rates = len(self.width), self.width**-2

        def term(p: Array, q: Array) -> Array:
            gaps = [(p[k] - q[k]) + (p[d + k] - q[d + k]) for k in range(d)]
            value = jnp.exp(-sum(rates[k] * gaps[k] ** 2 for k in range(d)) / 2)
            mirror = -jnp.expm1(-2 * rates[-1] * p[d - 1] * q[d - 1]) if self.mirrored else 1
            return value * mirror

        x = PointSet.unchecked(jnp.concatenate([self.centres, self.residuals], 1), self.weights)
        return pair_sum(term, x, x)


class Grid(Module):
    """Nodes along each axis, each as ``anchor + offset``: one float would round them unevenly."""

    anchors: tuple[Array, ...]
    offsets: tuple[Array, ...]
    steps: Float[Array, "d"]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(anchors) for anchors in self.anchors)

    def sample(self, bumps: Bumps) -> Float[Array, "nodes"]:
        """The features of one set. The density separates by axis, so they are a small product."""
        # XLA would fold constant anchors and offsets into one rounded number.
        anchors, offsets = jax.lax.optimization_barrier((self.anchors, self.offsets))
        factors = []
        for axis, (anchor, offset) in enumerate(zip(anchors, offsets, strict=True)):
            centres, rate = bumps.centres[:, axis, None], 1 / bumps.width[axis]
            gaps = (centres - anchor) + (bumps.residuals[:, axis, None] - offset)
            factor = jnp.exp(-((gaps * rate) ** 2))
            if bumps.mirrored and axis == len(anchors) - 1:
                factor *= -jnp.expm1(-4 * (centres * rate) * ((anchor + offset) * rate))
            factors.append(factor)
        cell = jnp.prod(jnp.sqrt(self.steps / bumps.width / math.sqrt(math.pi / 2)))
        left = cell * bumps.weights[:, None]
        for factor in factors[:-1]:
            left = (left[:, :, None] * factor[:, None, :]).reshape(len(left), -1)
        return dot(left.T, factors[-1]).ravel()


def fitted_grid(
    batches: Sequence[Bumps],
    limit: float,
    shape: Sequence[int] = (),
    *,
    room: float = 1,
    open_to_others: bool = False,
) -> Grid | None:
    """A grid around known bumps that skips empty stretches; None if it needs over ``limit`` nodes.

    It has the given ``shape`` if that is enough, so that nothing compiles again, and else
    ``room`` times the nodes that each axis needs.
    """
    centres = _live_centres(batches)
    if not centres.size:
        return None
    dtype, width = centres.dtype, np.asarray(batches[0].width[0], np.float64)
    rule, slack = RULES[dtype], max(np.abs(b.residuals).max() for b in batches)
    steps = (rule.steps(batches[0]) * width).astype(dtype)
    margins = (rule.open_margin if open_to_others else rule.margin) * width + slack
    if not (np.isfinite(centres).all() and np.isfinite(margins).all() and steps.all()):
        return None
    mirrored = [batches[0].mirrored and axis == len(width) - 1 for axis in range(len(width))]
    axes = [
        _islands(values, float(step), margin, mirror)
        for values, step, margin, mirror in zip(centres.T, steps, margins, mirrored, strict=True)
    ]
    needed = [counts.sum() for _, _, counts in axes]
    if not math.prod(needed) <= limit:
        return None
    if not shape or any(np.greater(needed, shape)):
        shape = [ladder(room * count, fine=room == 1) for count in needed]
    nodes = []
    for (origins, starts, counts), size, step in zip(axes, shape, steps, strict=True):
        counts = counts.astype(int)
        counts[-1] += size - counts.sum()
        ranks = np.arange(size) - np.repeat(np.cumsum(counts) - counts, counts)
        along = np.repeat(starts, counts) + ranks * float(step)
        nodes.append(_split(np.repeat(origins, counts), along, dtype))
    anchors, offsets = zip(*nodes, strict=True)
    return Grid(anchors, offsets, steps)


def floating_shape(batches: Sequence[Bumps]) -> tuple[int, ...]:
    """A shape with which `floating_grid` covers these known bumps, with a fifth to spare."""
    centres = _live_centres(batches).astype(np.float64)
    if not centres.size:
        return (8,) * centres.shape[1]
    rule, low = RULES[batches[0].width.dtype], centres.min(0)
    margins = np.full(len(low), 2 * rule.margin)
    if batches[0].mirrored:
        low[-1], margins[-1] = 0, rule.margin
    nodes = (1.2 * (centres.max(0) - low) / batches[0].width[0] + margins) / rule.steps(batches[0]) + 2
    return tuple(ladder(count, fine=True) for count in nodes)


def floating_grid(batches: Sequence[Bumps], shape: Sequence[int]) -> tuple[Grid, Bool[Array, ""]]:
    """A grid of this shape on traced bumps, and whether it covers them all."""
    batches = jax.lax.stop_gradient(batches)
    width, dimension = batches[0].width[0], len(shape)
    rule = RULES[width.dtype]

    def pooled(name: str, reduce: Any, fill: float) -> Array:
        parts = [jnp.where(b.weights[..., None] != 0, getattr(b, name), fill) for b in batches]
        return reduce(jnp.concatenate([part.reshape(-1, dimension) for part in parts]), 0)

    low, high = pooled("centres", jnp.min, jnp.inf), pooled("centres", jnp.max, -jnp.inf)
    slack = pooled("residuals", lambda values, axis: jnp.abs(values).max(axis), 0)
    # Whole multiples of a step with few bits are exact.
    steps = 0.995 * rule.steps(batches[0]).astype(width.dtype) * width
    steps = jax.lax.reduce_precision(steps, jnp.finfo(width.dtype).nexp, 8)
    margins = rule.margin * width + slack
    starts = -jnp.ceil(margins / steps)
    if batches[0].mirrored:
        low, starts = low.at[-1].set(0), starts.at[-1].set(0.5)
    along = [
        (starts[k] + jnp.arange(shape[k], dtype=width.dtype)) * steps[k] for k in range(dimension)
    ]
    covered = jnp.stack([nodes[-1] for nodes in along]) + steps >= (high - low) + margins
    anchors, offsets = zip(*map(_split, low, along, [width.dtype] * dimension), strict=True)
    return Grid(anchors, offsets, steps), covered.all() & jnp.isfinite(low).all()


def _live_centres(batches: Sequence[Bumps]) -> np.ndarray:
    rows = [(np.ravel(b.weights != 0), b.centres.reshape(-1, b.width.shape[-1])) for b in batches]
    return np.concatenate([np.compress(live, centres, 0) for live, centres in rows])


def _islands(values: np.ndarray, step: float, margin: float, mirrored: bool) -> tuple[Any, ...]:
    """For each cluster along an axis: its origin, its first node from there, its node count."""
    values = np.sort(values).astype(np.float64)
    breaks = np.flatnonzero(np.diff(values) > 2 * margin + step)
    origins, ends = values[np.r_[0, breaks + 1]], values[np.r_[breaks, -1]]
    starts = np.full(len(origins), -margin)
    if mirrored and origins[0] < margin + step / 2:
        # With their mirror images, these nodes are evenly spaced across the plane.
        origins[0], starts[0] = 0, step / 2
    return origins, starts, np.ceil(((ends - origins) + margin - starts) / step)


def _split(origin: Any, along: Any, dtype: np.dtype) -> tuple[Any, Any]:
    anchor = (origin + along).astype(dtype)
    if isinstance(anchor, jax.Array):
        anchor = jax.lax.optimization_barrier(anchor)
    return anchor, (along - (anchor - origin)).astype(dtype)
