"""Choose each part's route by a model of its cost."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from jaxsets.core.numerics import cast, is_traced, is_transformed, known, on_cpu
from jaxsets.core.sets import PointSet
from jaxsets.kernels import Channel
from jaxsets.matrix import gaussians
from jaxsets.matrix.buckets import Buckets, extents, partition
from jaxsets.matrix.packed import packed
from jaxsets.matrix.projected import Projected
from jaxsets.matrix.routes import Combined, Route, Settled
from jaxsets.matrix.selected import Selected, channel_capacity, gathered
from jaxsets.matrix.solved import Solved
from jaxsets.matrix.tiled import Tiled
from jaxsets.ops.grid import MAX_DIMENSION, Bumps, Grid, fitted_grid
from jaxsets.ops.patches import suitable_patch, usual_patch
from jaxsets.pairwise import Derived, Distance, Pairwise
from jaxsets.pairwise.digests import digestible_parts

# A fit's grid has this much room along each axis, so a narrowing bandwidth seldom compiles again.
FIT_ROOM = 1.5

#: Routes serve "these" sets; the same again and again in a "fit"; these and "further" ones
#: against them; "similar" sets that a trace will hide; or so "few" that no grid pays.
Purpose = Literal["these", "fit", "further", "similar", "few"]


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
    digests: Sequence[Any] = (),
    progress: bool | None = None,
    fillers_from: Sequence[int | None] = (None, None),
) -> Plan:
    """Plan for one batch against itself, or for two.

    Grids keep their ``previous`` shapes if they can. ``digests`` are `digests_of` the one batch.
    """
    sizes = [extents(node, sets) for sets in batches]
    stored = dict(zip(map(id, digestible_parts(node)), digests, strict=True)) if digests else {}
    planner = _Planner(batches, sizes, purpose, stored, progress)
    route = planner.route(node, None if previous is None else previous.route)
    by_pairs = route.tiled or purpose == "similar"
    cost = (lambda n, m: node.cost(n, m, batches[0].dimension)) if by_pairs else None
    sides, traced = zip(sizes, fillers_from, strict=False), is_traced((node, list(batches)))
    return Plan(route, tuple(partition(size, cost, n, traced) for size, n in sides))


class _Planner(NamedTuple):
    batches: Sequence[PointSet]
    sizes: list[np.ndarray]
    purpose: Purpose
    digests: dict[int, Any]
    progress: bool | None

    def route(self, node: Pairwise, previous: Any) -> Route:
        if isinstance(node, Distance):
            return Settled(self._fastest(node, getattr(previous, "route", None)))
        if isinstance(node, Channel):
            return self._selected(node, getattr(previous, "route", None))
        return self._fastest(node, previous)

    def _selected(self, node: Channel, previous: Any) -> Route:
        capacity = channel_capacity(node, self.batches)
        with jax.ensure_compile_time_eval():
            batches = [gathered(node, sets, capacity)[0] for sets in self.batches]
        inner = self._replace(batches=batches, sizes=[extents(node, sets) for sets in batches])
        return Selected(inner.route(node.kernel, previous), capacity)

    def _fastest(self, node: Pairwise, previous: Any) -> Route:
        if node.linear:
            return Projected(digests=self.digests.get(id(node)))
        return self._grid(node, previous) or self._basis(node) or self._direct(node, previous)

    def _direct(self, node: Pairwise, previous: Any = None, *, grids: bool = True) -> Route:
        if not isinstance(node, Derived):
            return self._on_host(node) or Tiled(self.progress)
        if not grids:
            return Combined(tuple(self._direct(part, grids=False) for part in node.parts))
        before = getattr(previous, "routes", [None] * len(node.parts))
        return Combined(tuple(map(self.route, node.parts, before)))

    def _on_host(self, node: Pairwise) -> Route | None:
        if (solver := node.solver()) is not None and solver.available:
            return Solved(self.progress)
        return packed(node, self.batches, self.progress) if self._may_pack else None

    @property
    def _may_pack(self) -> bool:
        return self.purpose == "these" and on_cpu() and not is_transformed()

    def _basis(self, node: Pairwise) -> Route | None:
        # A basis is cut at the present weights, so it would lose their gradient.
        steady = not is_traced([sets.weights for sets in self.batches])
        batches = known(list(self.batches)) if steady and self.purpose in ("these", "fit") else None
        basis = (
            None
            if batches is None
            else node.basis(batches, gaussians.Costs(self.sizes).most_features)
        )
        return None if basis is None else Projected(basis)

    def _grid(self, node: Pairwise, previous: Any) -> Route | None:
        costs = gaussians.Costs(self.sizes)
        if costs.direct < gaussians.NEGLIGIBLE or type(node).bumps is Pairwise.bumps:
            return None
        if self.purpose == "few" or self.batches[0].dimension > MAX_DIMENSION:
            return None
        if (values := known((node, list(self.batches)))) is None:
            bumps = jax.eval_shape(_bumps, node, list(self.batches))
        else:
            with jax.ensure_compile_time_eval():
                bumps = _bumps(*values)
        if bumps[0] is None:
            return None
        # A mirrored term takes about twice as long, which is what packing saves.
        if self._may_pack and not bumps[0].mirrored:
            costs = costs._replace(term=gaussians.PACKED_TERM)
        direct = self._direct(node, grids=False)
        if values is None or (concrete := known(bumps)) is None:
            return gaussians.patched(costs, usual_patch(bumps[0]), direct)
        if self.purpose == "similar":
            return gaussians.patched(costs, suitable_patch(concrete), direct)

        before = getattr(previous, "basis", None)
        grid = fitted_grid(
            concrete,
            costs.most_nodes(costs.direct),
            before.shape if isinstance(before, Grid) else (),
            room=FIT_ROOM if self.purpose == "fit" else 1,
            free=costs.most_nodes(gaussians.UNNOTICED) if self.purpose == "these" else 0,
            open_to_others=self.purpose == "further",
        )
        time = costs.direct if grid is None else costs.per_node * math.prod(grid.shape)
        if self.purpose == "these" and concrete[0].mirrored and time > gaussians.WORTH_SPLITTING:
            if isinstance(node, Derived):
                return None  # Its kernel weighs the grid against a split.
            if route := gaussians.split(costs, concrete, direct, time):
                return route
        return None if grid is None else Projected(grid)


@jax.jit
def _bumps(node: Pairwise, batches: list[PointSet]) -> list[Bumps | None]:
    node = cast(node, batches[0].dtype)
    return [jax.vmap(lambda x: node.bumps(x.cleared()))(sets) for sets in batches]
