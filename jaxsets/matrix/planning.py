"""Choose the route of each part of a kernel, from its structure and a model of the cost."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from jaxsets.clouds.sliced import Sliced
from jaxsets.core.numerics import is_traced, is_transformed, known, on_cpu, round_up_size
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.channels import in_channel
from jaxsets.matrix import costs
from jaxsets.matrix.buckets import Buckets, extents, partition
from jaxsets.matrix.costs import Costs
from jaxsets.matrix.routes.base import Route
from jaxsets.matrix.routes.cells import on_cells
from jaxsets.matrix.routes.combined import Combined, OnChannel, ZeroIfEqual
from jaxsets.matrix.routes.features import OnGrid, OwnFeatures
from jaxsets.matrix.routes.packed import packed
from jaxsets.matrix.routes.solver import BySolver
from jaxsets.matrix.routes.tiles import Tiled
from jaxsets.ops.grid import MAX_DIMENSION, Axes, fitted_grid, snug_shape
from jaxsets.ops.pair_sums import PointPairs
from jaxsets.ops.patches import suitable_patch, usual_patch
from jaxsets.pairwise import Composite, FeatureVector, GaussianSum, HostSolver, Pairwise
from jaxsets.pairwise.base import is_distance, structure_of
from jaxsets.pairwise.composite import inner_product

# A fit's grid has this much room along each axis, so a narrowing bandwidth seldom compiles again.
FIT_ROOM = 1.25

#: What a plan serves:
#: "once": one matrix of these sets, on one device;
#: "sharded": the same, across a mesh;
#: "fit": these sets in a compiled program, which a fit runs with ever new hyperparameters;
#: "predict": these sets, and later any others against them;
#: "jit": sets like these, which a trace will hide.
type Purpose = Literal["once", "sharded", "fit", "predict", "jit"]


class Plan(NamedTuple):
    """The route to a matrix, and the size buckets of its rows and of its columns."""

    route: Route
    buckets: tuple[Buckets, ...]


def make_plan(
    kernel: Pairwise,
    batches: Sequence[PointSet],
    purpose: Purpose = "once",
    *,
    previous: Plan | None = None,
    precomputed: Sequence[np.ndarray] = (),
    progress: bool | None = None,
    counts: Sequence[int | None] = (None, None),
) -> Plan:
    """Plan for one batch against itself, or for two.

    Grids keep their ``previous`` shapes if they can. ``precomputed`` is for the one batch. Sets
    beyond the ``counts`` are fillers.
    """
    traced, concrete = is_traced((kernel, list(batches))), known(list(batches))
    kernel = known(kernel) or kernel
    sizes = [extents(kernel, sets) for sets in batches]
    planner = _Planner(
        concrete,
        sizes,
        batches[0].dimension,
        batches[0].dtype,
        purpose,
        host_allowed=purpose == "once" and not traced and not is_transformed(),
        weights_vary=is_traced([sets.weights for sets in batches]),
        precomputed=iter(precomputed),
        progress=progress,
    )
    route = planner.route(kernel, None if previous is None else previous.route)
    pair_cost = structure_of(kernel).pair_cost
    by_pairs = route.by_pairs or purpose == "jit"
    cost = (lambda n, m: pair_cost(n, m, batches[0].dimension)) if by_pairs else None
    sides = zip(sizes, counts, strict=False)
    return Plan(route, tuple(partition(size, cost, count, traced) for size, count in sides))


class _Planner(NamedTuple):
    #: In NumPy, or None where a trace hides them.
    batches: list[PointSet] | None
    #: For each batch, the capacity that each set needs.
    sizes: list[np.ndarray]
    dimension: int
    dtype: np.dtype
    purpose: Purpose
    host_allowed: bool
    weights_vary: bool
    precomputed: Iterator[np.ndarray]
    progress: bool | None

    def route(self, kernel: Pairwise, previous: Route | None) -> Route:
        if not is_distance(kernel):
            return self._fastest(kernel, previous)
        route = self._fastest(kernel, previous.route if isinstance(previous, ZeroIfEqual) else None)
        return route if isinstance(route, BySolver) else ZeroIfEqual(route)

    def _fastest(self, kernel: Pairwise, previous: Route | None) -> Route:
        structure, induced = inner_product(kernel)
        match structure:
            case FeatureVector():
                return OwnFeatures(next(self.precomputed, None) if structure.precompute else None)
            case GaussianSum() if route := self._on_grid(kernel, structure, previous):
                return route
            case Sliced() if route := self._on_cells(structure):
                return route
            case PointPairs() if not induced or getattr(structure, "unit_mass", False):
                return self._direct(kernel)
        if isinstance(structure := structure_of(kernel), Composite):
            return self._combined(structure, previous)
        return self._direct(kernel)

    def _direct(self, kernel: Pairwise) -> Route:
        """Every pair of sets on its own."""
        structure, route = inner_product(kernel)[0], None
        if self.host_allowed and self.batches is not None:
            if isinstance(structure, HostSolver) and structure.solver().accepts(self.batches):
                route = BySolver(self.progress)
            elif isinstance(structure, PointPairs) and self._may_pack:
                route = packed(structure, self.batches, self.progress)
        return route or Tiled(self.progress)

    @property
    def _may_pack(self) -> bool:
        return self.host_allowed and on_cpu() and Costs(self.sizes).direct > costs.NEGLIGIBLE

    def _combined(self, composite: Composite, previous: Route | None) -> Route:
        if composite.channel is None:
            before = previous.routes if isinstance(previous, Combined) else ()
            return Combined(
                tuple(map(self.route, composite.parts, [*before, *[None] * len(composite.parts)]))
            )
        inner, capacity = self._replace(dimension=self.dimension - 1), None
        if self.batches is not None:
            batches = [in_channel(sets, composite.channel) for sets in self.batches]
            capacity = round_up_size(max(int(sets.count.max()) for sets in batches), fine=True)
            sizes = [np.maximum(sets.count, 1) for sets in batches]
            inner = inner._replace(batches=batches, sizes=sizes)
        whole = dataclasses.replace(composite, channel=None)
        before_channel = previous.route if isinstance(previous, OnChannel) else None
        return OnChannel(inner._combined(whole, before_channel), capacity)

    def _on_cells(self, sliced: Sliced) -> Route | None:
        # The cells are cut at the present weights, so they would lose their gradient.
        if self.batches is None or self.weights_vary or self.purpose in ("predict", "jit"):
            return None
        return on_cells(sliced, self.batches, Costs(self.sizes).most_features)

    def _on_grid(
        self, kernel: Pairwise, gaussians: GaussianSum, previous: Route | None
    ) -> Route | None:
        cost = Costs(self.sizes)
        if cost.direct < costs.NEGLIGIBLE or self.dimension > MAX_DIMENSION:
            return None
        axes = Axes.of(gaussians, self.dimension)
        if self.batches is None or is_traced(axes):
            shape = usual_patch(self.dimension, self.dtype)
            return costs.patched(cost, shape, Tiled(self.progress))
        centres = axes.live_centres(self.batches)
        if self.purpose == "jit":
            shape = suitable_patch(axes, centres, self.dtype)
            return costs.patched(cost, shape, Tiled(self.progress))

        # A mirrored term takes about twice as long, which is what packing saves.
        if self._may_pack and not axes.mirrored:
            cost = cost._replace(term=costs.PACKED_TERM)
        grid = fitted_grid(
            axes,
            centres,
            self.dtype,
            cost.most_nodes(cost.direct),
            round_up=lambda needed: self._grid_shape(needed, cost, previous),
            open_to_others=self.purpose in ("fit", "predict"),
        )
        time = cost.direct if grid is None else cost.per_node * math.prod(grid.shape)
        if self.purpose in ("once", "sharded") and axes.mirrored and time > costs.WORTH_SPLITTING:
            if is_distance(kernel):
                return None  # Its kernel weighs the grid against a split.
            if route := costs.split(cost, axes, self.batches, self._direct(kernel), time):
                return route
        return None if grid is None else OnGrid(grid)

    def _grid_shape(self, needed: list[int], cost: Costs, previous: Route | None) -> Sequence[int]:
        """A shape with at least these nodes along each axis, from few enough to compile seldom."""
        if isinstance(previous, OnGrid):
            shape = np.array(previous.grid.shape)
            if (needed <= shape).all():
                return previous.grid.shape
            # A bandwidth that has narrowed this far is likely to go on.
            doubled = (shape << int(np.ceil(np.log2((needed / shape).max())))).tolist()
            if len(shape) < 3 and math.prod(doubled) <= cost.most_nodes(cost.direct):
                return doubled
        if self.purpose == "fit":
            return [round_up_size(FIT_ROOM * count, fine=True) for count in needed]
        coarse = [max(8, 1 << (count - 1).bit_length()) for count in needed]
        if math.prod(coarse) <= cost.most_nodes(costs.UNNOTICED):
            return coarse
        return snug_shape(needed)
