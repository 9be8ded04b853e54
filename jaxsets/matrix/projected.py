"""The route through feature vectors: the whole matrix is one product."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import dot, on_cpu, symmetrized, zero_value
from jaxsets.core.sets import PointSet
from jaxsets.matrix.routes import Batch, Route
from jaxsets.ops.grid import Grid
from jaxsets.ops.sums import squared_distances
from jaxsets.pairwise import Distance, Pairwise

ROWS_PER_BLOCK = 240
MAX_BLOCKS = 4


class Projection(NamedTuple):
    """Features for the product, a few to subtract directly, and the squared norm left over."""

    many: Float[Array, "*sets f"]
    few: Float[Array, "*sets k"] | None = None
    rest: Float[Array, "*sets"] | None = None


class Projected(Route):
    """Features on a `Grid`, on the node's own basis, or with neither just what `embed` gives."""

    basis: Any = None
    #: The node's `digest` of each set that was planned for, where a fit keeps them.
    digests: Any = None

    @partial(jax.jit, static_argnums=3)
    def embed(self, node: Pairwise, batch: Batch, foreign: bool) -> Projection:
        if self.digests is not None and not foreign:
            return Projection(jax.vmap(node.refine)(self.digests))
        cost = node.embedding_cost if self.basis is None else self._cost
        return batch.buckets.map(lambda x: self._project(node, x, foreign), batch.sets, cost)

    @jax.jit
    def cross(self, node: Pairwise, a: Projection, b: Projection | None) -> Float[Array, "a b"]:
        other = a if b is None else b
        if not isinstance(node, Distance):
            left, right = (
                x.many if x.few is None else jnp.hstack([x.many, x.few]) for x in (a, other)
            )
            return _own_products(left) if b is None else dot(left, right.T)
        # What all sets share would cancel and take digits along. This centre makes no feature
        # larger, so a small set keeps its accuracy beside large ones.
        spread = jax.lax.stop_gradient(other.many)
        centre = jnp.clip(0, spread.min(0), spread.max(0))
        left, right = a.many - centre, other.many - centre
        products = _own_products(left) if b is None else dot(left, right.T)
        norms = (left**2).sum(1) + (0 if a.rest is None else a.rest)
        values = norms[:, None] + (right**2).sum(1) - 2 * products
        if a.few is None or other.few is None:
            return values
        return values + squared_distances(a.few, other.few)

    @jax.jit
    def diagonal(self, node: Pairwise, a: Projection) -> Float[Array, "a"]:
        norms = sum((part**2).sum(1) for part in (a.many, a.few) if part is not None)
        return jnp.asarray(norms if a.rest is None else norms + a.rest)

    def _project(self, node: Pairwise, x: PointSet, foreign: bool) -> Projection:
        if self.basis is None:
            return Projection(node.embed(x))
        if not isinstance(self.basis, Grid):
            many, few = node.project(self.basis, x)
            return Projection(many, few if few.size else None)
        bumps = node.bumps(x)
        assert bumps is not None
        features = self.basis.sample(bumps)
        if not foreign:
            return Projection(features)
        # A foreign set may reach beyond the grid. Its products with the sets on it still hold.
        norm = bumps.squared_norm()
        rest = norm - (features**2).sum()
        return Projection(
            features, rest=zero_value(rest, rest < 16 * jnp.finfo(x.dtype).eps * norm)
        )

    def _cost(self, n: int) -> int:
        if not isinstance(self.basis, Grid):
            return 64 * n
        *leading, last = self.basis.shape
        return n * (math.prod(leading) + last) + math.prod(leading) * last


@jax.custom_jvp
def _own_products(features: Float[Array, "n f"]) -> Float[Array, "n n"]:
    """``features @ features.T`` from one triangle of blocks, and exactly symmetric."""
    count = len(features) // ROWS_PER_BLOCK if on_cpu() else 1
    strips = jnp.array_split(features, min(max(count, 1), MAX_BLOCKS))
    blocks: list[list[Array]] = []
    for i, strip in enumerate(strips):
        own, *later = (dot(strip, other.T) for other in strips[i:])
        blocks.append([*(row[i].T for row in blocks), symmetrized(own), *later])
    return jnp.block(blocks)


@_own_products.defjvp
def _own_products_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    half = dot(tangents[0], primals[0].T)
    return _own_products(*primals), half + half.T
