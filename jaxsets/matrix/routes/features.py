"""The routes through feature vectors: the whole matrix is one product."""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import Values, broadcasting, dot, jit, on_cpu, symmetrized, zero_value
from jaxsets.core.sets import PointSet
from jaxsets.matrix.routes.base import Batch, Route
from jaxsets.ops.grid import Grid
from jaxsets.ops.sums import squared_distances
from jaxsets.pairwise import FeatureVector, GaussianSum, Pairwise, Structure
from jaxsets.pairwise.base import is_distance
from jaxsets.pairwise.composite import inner_product

ROWS_PER_BLOCK = 240
MAX_BLOCKS = 4


class Features(NamedTuple):
    """Features for the product, a few to subtract directly, and the squared norm left over."""

    many: Float[Array, "*sets f"]
    few: Float[Array, "*sets k"] | None = None
    rest: Float[Array, "*sets"] | None = None


class FeatureRoute(Route):
    """A subclass gives each set's `features`. A distance is that between those."""

    symmetric = True

    def features(self, structure: Structure, x: PointSet, unplanned: bool) -> Features:
        """For one set with zeros in its padding."""
        raise NotImplementedError

    def cost(self, structure: Structure, n: int) -> int:
        """About how many numbers `features` holds."""
        return 64 * n

    @partial(jit, static_argnums=3)
    def embed(self, kernel: Pairwise, batch: Batch, unplanned: bool) -> Features:
        structure = inner_product(kernel)[0]
        return batch.buckets.map(
            lambda x: self.features(structure, x.cleared(), unplanned),
            batch.sets,
            partial(self.cost, structure),
        )

    @jit
    def cross(self, kernel: Pairwise, a: Features, b: Features | None) -> Float[Array, "a b"]:
        other = a if b is None else b
        if not is_distance(kernel):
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

    @jit
    def diagonal(self, kernel: Pairwise, a: Features) -> Float[Array, "a"]:
        norms = sum((part**2).sum(1) for part in (a.many, a.few) if part is not None)
        return jnp.asarray(norms if a.rest is None else norms + a.rest)


class OwnFeatures(FeatureRoute):
    """The route of a `FeatureVector`."""

    #: Its ``precompute`` of each set that was planned for, where a fit keeps them.
    precomputed: Values | None = None

    def features(self, structure: Structure, x: PointSet, unplanned: bool) -> Features:
        return Features(structure.embed(x))

    def cost(self, structure: Structure, n: int) -> int:
        return structure.set_cost(n)

    def embed(self, kernel: Pairwise, batch: Batch, unplanned: bool) -> Features:
        if self.precomputed is None or unplanned:
            return super().embed(kernel, batch, unplanned)
        structure = inner_product(kernel)[0]
        assert isinstance(structure, FeatureVector)
        return Features(jax.vmap(structure.features)(self.precomputed))


class OnGrid(FeatureRoute):
    """The route of a `GaussianSum` whose range is known: its density, sampled on a grid."""

    grid: Grid

    def features(self, structure: Structure, x: PointSet, unplanned: bool) -> Features:
        assert isinstance(structure, GaussianSum)
        samples = self.grid.sample(structure, x)
        if not unplanned:
            return Features(samples)
        # This set may reach beyond the grid. Its products with the sets on the grid still hold.
        own = structure.embed(x)
        norm = structure.compare(own, own)
        rest = norm - (samples**2).sum()
        return Features(samples, rest=zero_value(rest, rest < 16 * jnp.finfo(x.dtype).eps * norm))

    def cost(self, structure: Structure, n: int) -> int:
        *leading, last = self.grid.shape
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
@broadcasting
def _own_products_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    half = dot(tangents[0], primals[0].T)
    return _own_products(*primals), half + half.T
