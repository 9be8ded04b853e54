"""Gaussian sums as one matrix product.

Two Gaussians multiply and integrate to a Gaussian, and on Gaussians the trapezoid rule is exact
to rounding at a modest step. So a set's smoothed density, sampled on a grid, is a feature vector
whose inner products are the kernel.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import Values, dot, exact_sum, namespace, one_minus_exp, round_up_size
from jaxsets.core.parameters import Module
from jaxsets.core.sets import PointSet
from jaxsets.ops.derivatives import forward_in_scalars
from jaxsets.ops.pair_sums import GaussianSum, MirroredGaussianSum

MAX_DIMENSION = 3


class Rule(NamedTuple):
    """The grid's step, and its margin around the points, in widths of a Gaussian.

    The step's error is about ``exp(-pi^2 / (2 step^2))``. The margin's is ``exp(-2 margin^2)``,
    but only ``exp(-margin^2)`` against a set that lies outside the grid.
    """

    step: float
    margin: float
    open_margin: float

    def steps(self, dimension: int, mirrored: bool) -> np.ndarray:
        """The step on each axis. A Gaussian less its mirror image is steeper than one alone."""
        steps = np.full(dimension, self.step)
        steps[-1] *= 0.92 if mirrored else 1
        return steps


RULES = {np.dtype("float32"): Rule(0.56, 2.7, 3.9), np.dtype("float64"): Rule(0.42, 3.7, 5.3)}


class Axes(NamedTuple):
    """The coordinates in which a `GaussianSum` is sampled, and its Gaussians' widths in them.

    Diagrams are sampled along and across the diagonal, so that the mirror is the last axis's 0.
    """

    widths: Float[Values, "d"]
    mirrored: bool

    @staticmethod
    def of(gaussians: GaussianSum, dimension: int) -> Axes:
        mirrored, widths = isinstance(gaussians, MirroredGaussianSum), gaussians.widths(dimension)
        widths = namespace(widths).broadcast_to(widths, dimension)
        return Axes(math.sqrt(2) * widths if mirrored else widths, mirrored)

    def centres(self, points: Values) -> tuple[Values, Values]:
        """The points in these coordinates, and what rounding took from them."""
        if not self.mirrored:
            return points, namespace(points).zeros_like(points)
        return exact_sum(*_turned_terms(namespace(points).asarray(points)))

    def live_centres(self, batches: Sequence[PointSet]) -> Float[np.ndarray, "n d"]:
        """The centres of all points of these NumPy batches that are not padding, in float64."""
        rows = [np.compress(x.mask.ravel(), x.points.reshape(-1, x.dimension), 0) for x in batches]
        points = np.concatenate(rows, dtype=float)
        return np.add(*_turned_terms(points)) if self.mirrored else points


def _turned_terms[V: (np.ndarray, Array)](bars: V) -> tuple[V, V]:
    """Their sum is each bar's position along and across the diagonal."""
    births, deaths = bars[..., :1], bars[..., 1:]
    return deaths, namespace(bars).concatenate([births, -births], -1)


class Grid(Module):
    """Nodes along each axis, each as ``anchor + offset``: one float would round them unevenly."""

    anchors: tuple[Array, ...]
    offsets: tuple[Array, ...]
    steps: Float[Values, "d"]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(anchors) for anchors in self.anchors)

    def sample(self, gaussians: GaussianSum, x: PointSet) -> Float[Array, "nodes"]:
        """The features of one set. The density separates by axis, so they are a small product."""
        axes, x = Axes.of(gaussians, x.dimension), gaussians.embed(x)
        widths = jnp.asarray(axes.widths, x.dtype)
        # XLA would fold constant anchors and offsets into one rounded number.
        nodes = jax.lax.optimization_barrier((self.anchors, self.offsets))
        arrays = (*axes.centres(x.points), x.weights, *nodes)
        cell = jnp.prod(jnp.sqrt(self.steps / widths / math.sqrt(math.pi / 2)))
        height = 1 / (math.sqrt(math.pi) * widths[0]) if axes.mirrored else 1
        density = partial(_density, axes.mirrored)
        return (cell * height) * forward_in_scalars(density, None, list(1 / widths), arrays)


def _density(mirrored: bool, rates: list[Array], arrays: tuple) -> Float[Array, "nodes"]:
    centres, residuals, weights, anchors, offsets = arrays

    def factor(axis: int, by_point: tuple, by_node: tuple) -> Array:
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


def snug_shape(needed: list[int]) -> list[int]:
    """A grid's shape with at most a quarter more nodes along each axis than it needs."""
    return [round_up_size(count, fine=True) for count in needed]


def fitted_grid(
    axes: Axes,
    centres: Float[np.ndarray, "n d"],
    dtype: np.dtype,
    limit: float,
    *,
    round_up: Callable[[list[int]], Sequence[int]] = snug_shape,
    open_to_others: bool = False,
) -> Grid | None:
    """A grid around the centres that skips empty stretches; None if it needs over ``limit`` nodes.

    ``round_up`` gives its shape from the nodes that each axis needs.
    """
    rule, widths = RULES[dtype], np.asarray(axes.widths, float)
    steps = (rule.steps(len(widths), axes.mirrored) * widths).astype(dtype)
    if not (
        centres.size and np.isfinite(centres).all() and np.isfinite(steps).all() and steps.all()
    ):
        return None
    margins = (rule.open_margin if open_to_others else rule.margin) * widths
    margins += np.spacing(np.abs(centres).max())
    mirrored = [axes.mirrored and axis == len(widths) - 1 for axis in range(len(widths))]
    islands = list(map(_islands, centres.T, steps.tolist(), margins, mirrored))
    needed = [counts.sum() for _, _, counts in islands]
    if not math.prod(needed) <= limit:
        return None
    nodes, shape = [], round_up(list(map(int, needed)))
    for (origins, starts, counts), size, step in zip(islands, shape, steps, strict=True):
        counts = counts.astype(int)
        counts[-1] += size - counts.sum()
        ranks = np.arange(size) - np.repeat(np.cumsum(counts) - counts, counts)
        along = np.repeat(starts, counts) + ranks * float(step)
        nodes.append(split_nodes(np.repeat(origins, counts), along, dtype))
    anchors, offsets = zip(*nodes, strict=True)
    return Grid(anchors, offsets, steps)


def _islands(
    values: np.ndarray, step: float, margin: float, mirrored: bool
) -> tuple[np.ndarray, ...]:
    """For each cluster along an axis: its origin, its first node from there, its node count."""
    values = np.sort(values)
    breaks = np.flatnonzero(np.diff(values) > 2 * margin + step)
    origins, ends = values[np.r_[0, breaks + 1]], values[np.r_[breaks, -1]]
    starts = np.full(len(origins), -margin)
    if mirrored and origins[0] < margin + step / 2:
        # With their mirror images, these nodes are evenly spaced across the plane.
        origins[0], starts[0] = 0, step / 2
    return origins, starts, np.ceil(((ends - origins) + margin - starts) / step)


def split_nodes(origin: Values, along: Values, dtype: np.dtype) -> tuple[Values, Values]:
    """``origin + along`` as anchors and offsets."""
    anchor = (origin + along).astype(dtype)
    if isinstance(anchor, jax.Array):
        anchor = jax.lax.optimization_barrier(anchor)
    return anchor, (along - (anchor - origin)).astype(dtype)
