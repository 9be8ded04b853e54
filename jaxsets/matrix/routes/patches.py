"""The route for Gaussian sums whose extent a trace hides: XLA decides between grid and sum."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import jit
from jaxsets.core.parameters import static
from jaxsets.matrix.routes.base import Batch, Route
from jaxsets.matrix.routes.features import OnGrid
from jaxsets.ops.branches import for_whole_batch
from jaxsets.ops.grid import Axes
from jaxsets.ops.patches import PatchedGrid
from jaxsets.pairwise import GaussianSum, Pairwise
from jaxsets.pairwise.composite import inner_product


class OnPatches(Route):
    """A sum over as many patches of a grid as the sets need; past ``patches``, the direct route."""

    direct: Route
    shape: tuple[int, ...] = static()
    patches: int = static()

    def embed(self, kernel: Pairwise, batch: Batch, unplanned: bool) -> Batch:
        # A branch's input is written out whole, and one huge set would fill it with padding.
        return batch._replace(sets=batch.buckets.groups(batch.sets))  # ty: ignore[invalid-argument-type]

    @jit
    def cross(self, kernel: Pairwise, a: Batch, b: Batch | None) -> Float[Array, "a b"]:
        gaussians = inner_product(kernel)[0]
        assert isinstance(gaussians, GaussianSum)
        groups = [group for x in (a, b) if x is not None for group in x.buckets.groups(x.sets)]
        dimension, dtype = groups[0].dimension, groups[0].dtype
        grid = PatchedGrid.around(Axes.of(gaussians, dimension), groups, self.shape)
        needed = grid.counts.prod()
        needed = for_whole_batch(jnp.where(needed <= self.patches, needed, jnp.inf))

        # Without the outer checkpoint, residuals are stored for a branch that is not taken. Without
        # the inner one, they are filled with zeros.
        @partial(jax.checkpoint, prevent_cse=False)
        def add_patch(total: Array, index: Array) -> tuple[Array, None]:
            @partial(jax.checkpoint, prevent_cse=False)
            def add(total: Array) -> Array:
                return total + _follow(OnGrid(grid.patch(index)), kernel, a, b)

            return jax.lax.cond(index < needed, add, lambda total: total, total), None

        def by_patches() -> Array:
            zeros = jnp.zeros([sum(map(len, x.buckets.members)) for x in (a, b or a)], dtype)
            return jax.lax.scan(add_patch, zeros, jnp.arange(self.patches, dtype=dtype))[0]

        directly = partial(_follow, self.direct, kernel, a, b)
        return jax.lax.cond(needed <= self.patches, by_patches, directly)

    def diagonal(self, kernel: Pairwise, a: Batch) -> Float[Array, "a"]:
        return self.direct.diagonal(kernel, self.direct.embed(kernel, a, False))


def _follow(route: Route, kernel: Pairwise, a: Batch, b: Batch | None) -> Array:
    embedded = [None if x is None else route.embed(kernel, x, False) for x in (a, b)]
    return route.cross(kernel, *embedded)
