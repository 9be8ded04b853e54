"""The route of the sliced distance at p = 2, between clouds whose points weigh the same.

All their quantile functions are constant on the same cells, so their values there are features.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxsets.clouds.sliced import Cells, Sliced, cells_of, has_equal_weights, is_quadratic, slices
from jaxsets.core.numerics import dot, round_up_size, safe_sqrt
from jaxsets.core.sets import PointSet
from jaxsets.matrix.routes.features import FeatureRoute, Features
from jaxsets.ops.directions import direction_count, is_count
from jaxsets.pairwise import Structure

# Nanoseconds for each direction: a step of a merge, a shared cell of one set, and one of a pair.
MERGE_STEP, CELL_OF_SET, CELL_OF_PAIR = 3.0, 12.0, 0.02
# A step of a merge that all directions share, as they do between clouds of equal weights.
SHARED_STEP = 0.5
# Below this many for each direction, the product costs nothing and has the cheaper gradient.
NEGLIGIBLE = 1e5
# A product of two counts must fit 32 bits.
MAX_COUNT = 2**15


class OnCells(FeatureRoute):
    """A cloud's shape goes into the product, and its position is subtracted directly."""

    cells: Cells
    origin: Float[np.ndarray, "d"]
    open_to_others = False

    def features(self, structure: Structure, x: PointSet, unplanned: bool) -> Features:
        assert isinstance(structure, Sliced)
        units, shares = structure.units_and_shares(x.points)
        anchor, (values, _) = slices(x, units)
        means = (values * (jnp.arange(x.capacity) < x.count)).sum(1) / x.count.astype(x.dtype)
        scales = safe_sqrt(shares)
        centred = (scales[:, None] * (values - means[:, None])).T
        roots = jnp.sqrt(self.cells.widths).astype(x.dtype)
        shape = roots[:, None] * centred[self.cells.ranks(x.count)]
        position = scales * (dot(units, anchor - self.origin.astype(x.dtype)) + means)
        return Features(shape.ravel(), position)


def on_cells(sliced: Sliced, batches: Sequence[PointSet], most_features: int) -> OnCells | None:
    """The route for these NumPy batches, if it applies and is faster than merging each pair."""
    if not is_quadratic(sliced.p) or not all(map(has_equal_weights, batches)):
        return None
    sizes, directions = [sets.count for sets in batches], direction_count(sliced.directions)
    pairs = len(sizes[0]) * len(sizes[-1])
    steps = pairs * len(batches) / 2 * (sizes[0].mean() + sizes[-1].mean())
    per_cell = CELL_OF_SET * sum(map(len, batches)) + CELL_OF_PAIR * pairs
    # Fitted directions need the gradient, for which merging is slow.
    step = SHARED_STEP + MERGE_STEP / (directions if is_count(sliced.directions) else 1)
    limit = min(most_features / directions, max(step * float(steps), NEGLIGIBLE) / per_cell)
    counts = np.unique(np.concatenate(sizes))
    if not 0 < counts[0] <= counts[-1] <= min(limit, MAX_COUNT):
        return None
    cells, origin = cells_of(counts.tolist()), _common_origin(batches)
    if len(cells.widths) > limit or origin is None:
        return None
    spare = 0, round_up_size(len(cells.widths)) - len(cells.widths)
    numerators, widths = np.pad(cells.numerators, spare), np.pad(cells.widths, spare)
    return OnCells(Cells(numerators, np.pad(cells.denominators, spare, "edge"), widths), origin)


def _common_origin(batches: Sequence[PointSet]) -> np.ndarray | None:
    """A point from which the clouds' means keep their digits, if there is one."""
    firsts, reaches = [], []
    for sets in batches:
        first = sets.points[np.arange(len(sets)), sets.mask.argmax(1)]
        offsets = np.where(sets.mask[..., None], sets.points, first[:, None]) - first[:, None]
        firsts.append(first)
        reaches.append(np.abs(offsets).reshape(len(sets), -1).max(1))
    points = np.concatenate(firsts)
    origin = np.median(points, 0)
    room = 32 if points.dtype == np.float32 else 2**17
    near = np.abs(points - origin).max() <= room * np.median(np.concatenate(reaches))
    return origin if near else None
