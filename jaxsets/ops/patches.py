"""Gaussian sums under ``jit``, where the data's range is unknown: cover it with grid patches."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import round_up_size
from jaxsets.core.sets import PointSet
from jaxsets.ops.grid import RULES, Axes, Grid, split_nodes

#: A patch's nodes along each axis in float32, by dimension.
PATCH_SIDES = {1: 256, 2: 28, 3: 14}


class PatchedGrid(NamedTuple):
    """Nodes at ``low + (first + k) * steps``, in ``counts`` patches along each axis."""

    low: Float[Array, "d"]
    first: Float[Array, "d"]
    steps: Float[Array, "d"]
    counts: Float[Array, "d"]
    shape: tuple[int, ...]

    @staticmethod
    def around(axes: Axes, batches: Sequence[PointSet], shape: tuple[int, ...]) -> PatchedGrid:
        """The grid that covers these batches. Its counts are NaN if they have no points."""
        batches, dtype = jax.lax.stop_gradient(batches), batches[0].dtype
        width, rule = jax.lax.stop_gradient(jnp.asarray(axes.widths, dtype)), RULES[dtype]
        points = jnp.concatenate([x.cleared().points.reshape(-1, len(shape)) for x in batches])
        centres, residuals = (part.T for part in axes.centres(points))
        live = jnp.concatenate([x.mask.ravel() for x in batches])
        low = jnp.where(live, centres, jnp.inf).min(1)
        high = jnp.where(live, centres, -jnp.inf).max(1)
        # Whole multiples of a step with few bits are exact.
        steps = 0.995 * rule.steps(len(shape), axes.mirrored).astype(width.dtype) * width
        steps = jax.lax.reduce_precision(steps, jnp.finfo(width.dtype).nexp, 8)
        margins = (rule.margin * width + jnp.abs(residuals).max()) / steps
        first = -jnp.ceil(margins - 0.5)
        if axes.mirrored:
            low, first = low.at[-1].set(0), first.at[-1].set(0.5)
        nodes = (high - low) / steps + margins - first + 0.5
        counts = jnp.ceil(nodes / np.array(shape, width.dtype))
        return PatchedGrid(low, first, steps, jnp.where(counts > 0, counts, jnp.nan), shape)

    def patch(self, index: Array | int) -> Grid:
        """One patch. Those past the last lie beyond the points."""
        nodes = []
        for axis, size in enumerate(self.shape):
            index, place = (
                divmod(index, self.counts[axis]) if axis + 1 < len(self.shape) else (0, index)
            )
            ranks = self.first[axis] + place * size + jnp.arange(size, dtype=self.low.dtype)
            nodes.append(split_nodes(self.low[axis], ranks * self.steps[axis], self.low.dtype))
        anchors, offsets = zip(*nodes, strict=True)
        return Grid(anchors, offsets, self.steps)


def usual_patch(dimension: int, dtype: np.dtype) -> tuple[int, ...]:
    """The shape of a patch for sets of which nothing more is known."""
    finer = RULES[np.dtype("float32")].step / RULES[dtype].step
    return (round(PATCH_SIDES[dimension] * finer),) * dimension


def suitable_patch(axes: Axes, centres: np.ndarray, dtype: np.dtype) -> tuple[int, ...]:
    """The shape of one patch that covers these centres, with a tenth to spare."""
    if not centres.size:
        return usual_patch(len(axes.widths), dtype)
    rule, low = RULES[dtype], centres.min(0)
    margins = np.full(len(low), 2 * rule.margin)
    if axes.mirrored:
        low[-1], margins[-1] = 0, rule.margin
    spans = 1.1 * (centres.max(0) - low) / np.asarray(axes.widths) + margins
    nodes = spans / rule.steps(len(low), axes.mirrored)
    return tuple(round_up_size(count + 1, fine=True) for count in nodes)
