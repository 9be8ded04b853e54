"""Choose among the routes for Gaussian sums, by a model of their cost."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsets.core.numerics import round_up_size
from jaxsets.core.sets import PointSet
from jaxsets.matrix.routes.base import Route
from jaxsets.matrix.routes.features import OnGrid
from jaxsets.matrix.routes.patches import OnPatches
from jaxsets.matrix.routes.split import Split
from jaxsets.ops.grid import Axes, fitted_grid
from jaxsets.persistence.diffusion import lifetimes

# Nanoseconds on one CPU; only their ratios matter, and those are much the same on a GPU.
DIRECT_TERM = 0.8
PACKED_TERM = 0.4
PRODUCT_TERM = 0.01
SAMPLE_TERM = 0.03
# Below this a direct sum is done before a grid is planned.
NEGLIGIBLE = 2e5
# A grid that takes less than this may be rounded up coarsely, so that few shapes compile.
UNNOTICED = 1e6
# Below this a split saves less than it costs to plan.
WORTH_SPLITTING = 2e7
# The features may take as much memory as this many numbers, or as half the result.
FEATURE_BUDGET = 2**26
# Under a trace, even a patch of the grid that is skipped costs a little.
MAX_PATCHES = 48


class Costs(NamedTuple):
    """The time that a matrix takes, from the number of points in each set of each batch."""

    sizes: Sequence[np.ndarray]
    term: float = DIRECT_TERM

    @property
    def direct(self) -> float:
        points = [float(size.sum()) for size in self.sizes]
        return self.term * points[0] * points[-1] * len(points) / 2

    @property
    def per_node(self) -> float:
        points = sum(float(size.sum()) for size in self.sizes)
        return PRODUCT_TERM * len(self.sizes[0]) * len(self.sizes[-1]) + SAMPLE_TERM * points

    @property
    def most_features(self) -> int:
        counts = [len(size) for size in self.sizes]
        return max(FEATURE_BUDGET, counts[0] * counts[-1] // 2) // sum(counts)

    def most_nodes(self, time: float) -> float:
        """The largest grid that fits in this time, and in memory."""
        return min(time / self.per_node, self.most_features)


def patched(costs: Costs, shape: tuple[int, ...], direct: Route) -> Route | None:
    """Patches of this shape, as long as they beat the direct route."""
    if math.prod(shape) > costs.most_nodes(costs.direct):
        return None
    patches = int(costs.direct / costs.per_node / math.prod(shape))
    return OnPatches(direct, shape, min(patches, MAX_PATCHES))


@np.errstate(invalid="ignore")
def split(
    costs: Costs, axes: Axes, batches: Sequence[PointSet], direct: Route, to_beat: float
) -> Route | None:
    """The best division of the bars into short and long ones, if it beats the given time."""
    best, dtype = None, batches[0].dtype
    for cut in (axes.widths[-1] * np.array([4, 8, 16, 32])).astype(dtype):
        long = [(lifetimes(sets) > cut) & sets.mask for sets in batches]
        capacity = round_up_size(max(int(mask.sum(1).max()) for mask in long), fine=True)
        rest = Costs([np.full(len(mask), capacity) for mask in long]).direct
        # The strip holds two sets of features, and takes about twice the time of one.
        limit = costs.most_nodes(to_beat - rest) / 2
        short = [
            PointSet.unchecked(x.points, x.mask & ~m) for x, m in zip(batches, long, strict=True)
        ]
        if limit <= 0:
            continue
        if grid := fitted_grid(axes, axes.live_centres(short), dtype, limit, open_to_others=True):
            best = Split(OnGrid(grid), direct, np.asarray(cut), capacity)
            to_beat = rest + 2 * costs.per_node * math.prod(grid.shape)
    return best
