"""Follow a plan. Sets outside the kernel's domain spoil their own rows and no others."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxsets.core.numerics import cast, is_traced, nan_where, symmetrized
from jaxsets.core.parameters import out_of_range
from jaxsets.core.sets import PointSet
from jaxsets.matrix.buckets import Buckets
from jaxsets.matrix.concrete import Concrete
from jaxsets.matrix.planning import Plan
from jaxsets.matrix.projected import Projected
from jaxsets.matrix.routes import Batch, Route
from jaxsets.ops.batching import tile_elements
from jaxsets.pairwise import Pairwise


class Embedded(NamedTuple):
    """A batch after the work for each set: 0 for each valid set in ``taint``, else NaN."""

    parts: Any
    taint: Float[Array, "sets"]


def embed(
    route: Route, node: Pairwise, sets: PointSet, buckets: Buckets, *, foreign: bool = False
) -> Embedded:
    """The work for each set. The node's hyperparameters must have the sets' type."""
    # Within a program, the test can skip the padding beyond each bucket.
    bad = buckets.map(node.domain.violated, sets, lambda n: n) if is_traced(sets) else None
    sets, taint = _admit(node, sets, bad, buckets.overflow(sets))
    return Embedded(route.embed(node, Batch(sets, buckets), foreign), taint)


def cross(route: Route, node: Pairwise, a: Embedded, b: Embedded | None) -> Float[Array, "a b"]:
    """The matrix of two embedded batches, or the exactly symmetric one of ``a``."""
    values = route.cross(node, a.parts, None if b is None else b.parts)
    symmetrize = b is None and not isinstance(route, Projected)
    return _finish(node, values, a.taint, (b or a).taint, symmetrize)


def diagonal(route: Route, node: Pairwise, a: Embedded) -> Float[Array, "a"]:
    """Each set against itself."""
    return node.finish(route.diagonal(node, a.parts).astype(a.taint.dtype)) + a.taint


def evaluate(plan: Plan, node: Pairwise, batches: list[PointSet]) -> Float[Array, "rows columns"]:
    """The matrix of one batch, or of two of the same floating type."""
    node = cast(node, batches[0].dtype)
    sides = [embed(plan.route, node, *side) for side in zip(batches, plan.buckets, strict=True)]
    return cross(plan.route, node, sides[0], sides[1] if len(sides) > 1 else None)


def is_stepwise(plan: Plan, node: Pairwise, batches: list[PointSet]) -> bool:
    """Whether to `evaluate` from Python, tile by tile, rather than as one compiled program."""
    if not plan.route.tiled or is_traced((node, batches, plan)):
        return False
    parts = jax.tree.leaves(plan.route, lambda route: isinstance(route, Concrete))
    if any(isinstance(part, Concrete) for part in parts):
        return True
    xs, ys = batches[0], batches[-1]
    return len(xs) * len(ys) * node.cost(xs.capacity, ys.capacity, xs.dimension) > tile_elements()


@jax.jit
def _admit(
    node: Pairwise, sets: PointSet, bad: Any, lost: Bool[Array, "sets"]
) -> tuple[PointSet, Array]:
    sets, bad = jax.vmap(node.domain.substitute)(sets, bad)
    return sets, nan_where(jnp.zeros(len(sets), sets.dtype), bad | lost | out_of_range(node))


@partial(jax.jit, static_argnums=4)
def _finish(node: Pairwise, values: Array, rows: Array, columns: Array, symmetrize: bool) -> Array:
    values = values.astype(rows.dtype)
    return node.finish(symmetrized(values) if symmetrize else values) + (rows[:, None] + columns)
