"""A grid on bumps that a trace hides, as any number of patches of one shape."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import round_up_size
from jaxsets.ops.grid import RULES, Bumps, Grid, live_centres, split_nodes

#: A patch's nodes along each axis in float32, by dimension.
PATCH_SIDES = {1: 256, 2: 28, 3: 14}


class FloatingGrid(NamedTuple):
    """Nodes at ``low + (first + k) * steps``, in ``counts`` patches along each axis."""

    low: Float[Array, "d"]
    first: Float[Array, "d"]
    steps: Float[Array, "d"]
    counts: Float[Array, "d"]
    shape: tuple[int, ...]

    @staticmethod
    def around(batches: Sequence[Any], shape: tuple[int, ...]) -> FloatingGrid:
        """The grid that covers these batches of `Bumps`. Its counts are NaN if there are none."""
        batches = jax.lax.stop_gradient(batches)
        width, rule = batches[0].width[0], RULES[batches[0].width.dtype]
        centres = jnp.concatenate([b.centres.reshape(-1, len(shape)) for b in batches]).T
        live = jnp.concatenate([b.weights.ravel() for b in batches]) != 0
        low = jnp.where(live, centres, jnp.inf).min(1)
        high = jnp.where(live, centres, -jnp.inf).max(1)
        # Whole multiples of a step with few bits are exact.
        steps = 0.995 * rule.steps(batches[0]).astype(width.dtype) * width
        steps = jax.lax.reduce_precision(steps, jnp.finfo(width.dtype).nexp, 8)
        slack = jnp.stack([jnp.abs(b.residuals).max() for b in batches]).max()
        margins = (rule.margin * width + slack) / steps
        first = -jnp.ceil(margins - 0.5)
        if batches[0].mirrored:
            low, first = low.at[-1].set(0), first.at[-1].set(0.5)
        nodes = (high - low) / steps + margins - first + 0.5
        counts = jnp.ceil(nodes / np.array(shape, width.dtype))
        return FloatingGrid(low, first, steps, jnp.where(counts > 0, counts, jnp.nan), shape)

    def patch(self, index: Array | int) -> Grid:
        """One patch. Those past the last lie beyond the bumps."""
        nodes = []
        for axis, size in enumerate(self.shape):
            index, place = (
                divmod(index, self.counts[axis]) if axis + 1 < len(self.shape) else (0, index)
            )
            ranks = self.first[axis] + place * size + jnp.arange(size, dtype=self.low.dtype)
            nodes.append(split_nodes(self.low[axis], ranks * self.steps[axis], self.low.dtype))
        anchors, offsets = zip(*nodes, strict=True)
        return Grid(anchors, offsets, self.steps)


def usual_patch(bumps: Bumps) -> tuple[int, ...]:
    """The shape of a patch for bumps of which only the shapes are known."""
    dimension = bumps.width.shape[-1]
    finer = RULES[np.dtype("float32")].step / RULES[bumps.width.dtype].step
    return (round(PATCH_SIDES[dimension] * finer),) * dimension


def suitable_patch(batches: Sequence[Bumps]) -> tuple[int, ...]:
    """The shape of one patch that covers these known bumps, with a tenth to spare."""
    centres = live_centres(batches).astype(np.float64)
    if not centres.size:
        return usual_patch(batches[0])
    rule, low = RULES[batches[0].width.dtype], centres.min(0)
    margins = np.full(len(low), 2 * rule.margin)
    if batches[0].mirrored:
        low[-1], margins[-1] = 0, rule.margin
    nodes = (1.1 * (centres.max(0) - low) / batches[0].width[0] + margins) / rule.steps(batches[0])
    return tuple(round_up_size(count + 1, fine=True) for count in nodes)
