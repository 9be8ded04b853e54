"""Gaussian sums as one matrix product.

Two Gaussians multiply and integrate to a Gaussian, and on Gaussians the trapezoid rule is exact
to rounding at a modest step. So a set's smoothed density, sampled on a grid, is a feature vector
whose inner products are the kernel.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.numerics import dot, one_minus_exp, round_up_size
from jaxsets.core.parameters import Module, static
from jaxsets.core.sets import PointSet
from jaxsets.ops.derivatives import forward_in_scalars
from jaxsets.ops.sums import pair_sum

MAX_DIMENSION = 3


class Rule(NamedTuple):
    """The grid's step, and its margin around the points, in widths of a bump.

    The step's error is about ``exp(-pi^2 / (2 step^2))``. The margin's is ``exp(-2 margin^2)``,
    but only ``exp(-margin^2)`` against a set that lies outside the grid.
    """

    step: float
    margin: float
    open_margin: float

    def steps(self, bumps: Bumps) -> np.ndarray:
        """The step on each axis. A bump close to its mirror image is steeper than a Gaussian."""
        steps = np.full(bumps.width.shape[-1], self.step)
        steps[-1] *= 0.92 if bumps.mirrored else 1
        return steps


RULES = {np.dtype("float32"): Rule(0.56, 2.7, 3.9), np.dtype("float64"): Rule(0.42, 3.7, 5.3)}


class Bumps(Module):
    """A sum of Gaussians, for the kernel ``sum w_i w_j exp(-|c_i - c_j|^2 / (2 width^2))``.

    ``residuals`` holds what rounding took from the centres. With ``mirrored``, each bump has a
    negative twin across the plane where the last coordinate is 0.
    """

    centres: Float[Array, "*batch n d"]
    residuals: Float[Array, "*batch n d"]
    weights: Float[Array, "*batch n"]
    width: Float[Array, "*batch d"]
    #: A factor on all the weights.
    height: Float[ArrayLike, "*batch"] = 1.0
    mirrored: bool = static(False)

    def squared_norm(self) -> Float[Array, ""]:
        """The kernel between one set and itself, as a direct sum."""
        d, rates = len(self.width), self.width**-2

        def term(p: Array, q: Array) -> Array:
            gaps = [(p[k] - q[k]) + (p[d + k] - q[d + k]) for k in range(d)]
            value = jnp.exp(-sum(rates[k] * gaps[k] ** 2 for k in range(d)) / 2)
            mirror = one_minus_exp(2 * rates[-1] * p[d - 1] * q[d - 1]) if self.mirrored else 1
            return value * mirror

        x = PointSet.unchecked(jnp.concatenate([self.centres, self.residuals], 1), self.weights)
        return pair_sum(term, x, x) * self.height**2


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
        nodes = jax.lax.optimization_barrier((self.anchors, self.offsets))
        density = partial(_density, bumps.mirrored)
        arrays = (bumps.centres, bumps.residuals, bumps.weights, *nodes)
        cell = jnp.prod(jnp.sqrt(self.steps / bumps.width / math.sqrt(math.pi / 2)))
        return (cell * bumps.height) * forward_in_scalars(
            density, None, list(1 / bumps.width), arrays
        )


def _density(mirrored: bool, rates: list[Array], arrays: Any) -> Float[Array, "nodes"]:
    centres, residuals, weights, anchors, offsets = arrays

    def factor(axis: int, by_point: Any, by_node: Any) -> Array:
        centre, residual = centres[:, axis][by_point], residuals[:, axis][by_point]
        anchor, offset, rate = anchors[axis][by_node], offsets[axis][by_node], rates[axis]
        values = jnp.exp(-((((centre - anchor) + (residual - offset)) * rate) ** 2))
        if mirrored and axis == len(rates) - 1:
            values *= one_minus_exp(4 * (centre * rate) * ((anchor + offset) * rate))
        return values

    down, across, right = np.s_[:, None], np.s_[None, :], weights[:, None]
    for axis in range(len(rates) - 1):
        right = (right[:, :, None] * factor(axis, down, across)[:, None]).reshape(len(right), -1)
    return dot(factor(len(rates) - 1, across, down), right).ravel()


def fitted_grid(
    batches: Sequence[Bumps],
    limit: float,
    shape: Sequence[int] = (),
    *,
    room: float = 1,
    free: float = 0,
    open_to_others: bool = False,
) -> Grid | None:
    """A grid around known bumps that skips empty stretches; None if it needs over ``limit`` nodes.

    It has the given ``shape`` if that is enough, so that nothing compiles again, and else
    ``room`` times the nodes that each axis needs. Up to ``free`` nodes, it rounds to powers of 2.
    """
    centres = live_centres(batches)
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
        shape = [round_up_size(room * count, fine=room == 1) for count in needed]
        if math.prod(coarse := [1 << (size - 1).bit_length() for size in shape]) <= free:
            shape = coarse
    nodes = []
    for (origins, starts, counts), size, step in zip(axes, shape, steps, strict=True):
        counts = counts.astype(int)
        counts[-1] += size - counts.sum()
        ranks = np.arange(size) - np.repeat(np.cumsum(counts) - counts, counts)
        along = np.repeat(starts, counts) + ranks * float(step)
        nodes.append(split_nodes(np.repeat(origins, counts), along, dtype))
    anchors, offsets = zip(*nodes, strict=True)
    return Grid(anchors, offsets, steps)


def live_centres(batches: Sequence[Bumps]) -> np.ndarray:
    """The centres of all known bumps that are not padding."""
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


def split_nodes(origin: Any, along: Any, dtype: np.dtype) -> tuple[Any, Any]:
    """``origin + along`` as anchors and offsets."""
    anchor = (origin + along).astype(dtype)
    if isinstance(anchor, jax.Array):
        anchor = jax.lax.optimization_barrier(anchor)
    return anchor, (along - (anchor - origin)).astype(dtype)
