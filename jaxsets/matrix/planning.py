"""Choose each part's route by a model of its cost."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from jaxsets.matrix.buckets import Buckets, extents, partition
from jaxsets.matrix.projected import Projected, embedding_cost
from jaxsets.matrix.routes import Combined, Route, Settled
from jaxsets.matrix.switched import Switched
from jaxsets.matrix.tiled import Tiled
from jaxsets.numerics import cast, is_traced, known
from jaxsets.pairwise import Derived, Distance, Pairwise
from jaxsets.primitives.floating import suitable_patch, usual_patch
from jaxsets.primitives.grid import MAX_DIMENSION, Bumps, Grid, fitted_grid
from jaxsets.sets import PointSet

# Nanoseconds on one CPU; only their ratios matter, and those are much the same on a GPU.
DIRECT_TERM = 0.6
PRODUCT_TERM = 0.01
SAMPLE_TERM = 0.03
# Below this a direct sum is done before a grid is planned.
NEGLIGIBLE = 2e5
# The features may take as much memory as this many numbers, or as half the result.
FEATURE_BUDGET = 2**26
# Under a trace, even a patch of the grid that is skipped costs a little.
MAX_PATCHES = 48
# A fit's grid has this much room along each axis, so a narrowing bandwidth seldom compiles again.
FIT_ROOM = 1.5

#: Routes serve "these" sets; the same again and again in a "fit"; these and "further" ones
#: against them; or "similar" sets that a trace will hide.
Purpose = Literal["these", "fit", "further", "similar"]


class Plan(NamedTuple):
    """The route to a matrix, and the buckets of its rows and of its columns."""

    route: Route
    buckets: tuple[Buckets, ...]


def make_plan(
    node: Pairwise,
    batches: Sequence[PointSet],
    purpose: Purpose = "these",
    *,
    previous: Plan | None = None,
    progress: bool | None = None,
) -> Plan:
    """Plan for one batch against itself, or for two. Grids keep their ``previous`` shapes if they can."""
    sizes = [extents(node, sets) for sets in batches]
    planner = _Planner(batches, sizes, purpose, progress)
    route = planner.route(node, None if previous is None else previous.route)
    cost = node.cost if route.tiled or purpose == "similar" else None
    return Plan(route, tuple(partition(size, cost) for size in sizes))


class _Planner(NamedTuple):
    batches: Sequence[PointSet]
    sizes: list[np.ndarray]
    purpose: Purpose
    progress: bool | None

    def route(self, node: Pairwise, previous: Any) -> Route:
        if isinstance(node, Distance):
            return Settled(self._fastest(node, getattr(previous, "route", None)))
        return self._fastest(node, previous)

    def _fastest(self, node: Pairwise, previous: Any) -> Route:
        if node.linear:
            return Projected(digests=self._digests(node, previous))
        return self._grid(node, previous) or self._basis(node) or self._direct(node, previous)

    def _direct(self, node: Pairwise, previous: Any = None, *, grids: bool = True) -> Route:
        if not isinstance(node, Derived):
            return Tiled(self.progress)
        if not grids:
            return Combined(tuple(self._direct(part, grids=False) for part in node.parts))
        before = getattr(previous, "routes", [None] * len(node.parts))
        return Combined(tuple(map(self.route, node.parts, before)))

    def _digests(self, node: Pairwise, previous: Any) -> Any:
        if previous is not None:
            return previous.digests
        if self.purpose != "fit":
            return None
        return digest_batch(node, self.batches[0], partition(self.sizes[0], None))

    def _basis(self, node: Pairwise) -> Route | None:
        # A basis is cut at the present weights, so it would lose their gradient.
        steady = not is_traced([sets.weights for sets in self.batches])
        batches = known(list(self.batches)) if steady and self.purpose in ("these", "fit") else None
        basis = None if batches is None else node.basis(batches, self._memory_limit())
        return None if basis is None else Projected(basis)

    def _grid(self, node: Pairwise, previous: Any) -> Route | None:
        limit = self._grid_limit()
        if not limit or type(node).bumps is Pairwise.bumps:
            return None
        values = known((node, list(self.batches)))
        if values is None:
            bumps = jax.eval_shape(_bumps, node, list(self.batches))
        else:
            with jax.ensure_compile_time_eval():
                bumps = _bumps(*values)
        if bumps[0] is None or bumps[0].width.shape[-1] > MAX_DIMENSION:
            return None
        concrete = None if values is None else known(bumps)
        if concrete is not None and self.purpose != "similar":
            before = getattr(previous, "basis", None)
            shape = before.shape if isinstance(before, Grid) else ()
            room, further = FIT_ROOM if self.purpose == "fit" else 1, self.purpose == "further"
            limit = min(limit, self._memory_limit())
            grid = fitted_grid(concrete, limit, shape, room=room, open_to_others=further)
            return None if grid is None else Projected(grid)
        shape = usual_patch(bumps[0]) if concrete is None else suitable_patch(concrete)
        if math.prod(shape) > min(limit, self._memory_limit()):
            return None
        patches = min(int(limit / math.prod(shape)), MAX_PATCHES)
        return Switched(self._direct(node, grids=False), shape, patches)

    def _memory_limit(self) -> int:
        counts = [len(size) for size in self.sizes]
        return max(FEATURE_BUDGET, counts[0] * counts[-1] // 2) // sum(counts)

    def _grid_limit(self) -> float:
        """The number of nodes at which a grid takes as long as the direct sum."""
        points = [float(size.sum()) for size in self.sizes]
        direct = DIRECT_TERM * points[0] * points[-1] * len(points) / 2
        per_node = PRODUCT_TERM * len(self.sizes[0]) * len(self.sizes[-1]) + SAMPLE_TERM * sum(
            points
        )
        return 0 if direct < NEGLIGIBLE else direct / per_node


@jax.jit
def digest_batch(node: Pairwise, sets: PointSet, buckets: Buckets) -> Any:
    """The `digest` of each set."""
    node = cast(node, sets.dtype)
    return buckets.map(lambda x: node.digest(x.cleared()), sets, embedding_cost)


@jax.jit
def _bumps(node: Pairwise, batches: list[PointSet]) -> list[Bumps | None]:
    node = cast(node, batches[0].dtype)
    return [jax.vmap(lambda x: node.bumps(x.cleared()))(sets) for sets in batches]
