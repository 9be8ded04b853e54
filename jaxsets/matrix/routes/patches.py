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
        return batch

    @jit
    def cross(self, kernel: Pairwise, a: Batch, b: Batch | None) -> Float[Array, "a b"]:
        gaussians = inner_product(kernel)[0]
        assert isinstance(gaussians, GaussianSum)
        batches = [batch.sets for batch in (a, b) if batch is not None]
        grid = PatchedGrid.around(Axes.of(gaussians, a.sets.dimension), batches, self.shape)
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
            zeros = jnp.zeros((len(a.sets), len((b or a).sets)), a.sets.dtype)
            return jax.lax.scan(add_patch, zeros, jnp.arange(self.patches, dtype=a.sets.dtype))[0]

        directly = partial(_follow, self.direct, kernel, a, b)
        return jax.lax.cond(needed <= self.patches, by_patches, directly)

    def diagonal(self, kernel: Pairwise, a: Batch) -> Float[Array, "a"]:
        return self.direct.diagonal(kernel, self.direct.embed(kernel, a, False))


def _follow(route: Route, kernel: Pairwise, a: Batch, b: Batch | None) -> Array:
    embedded = [None if x is None else route.embed(kernel, x, False) for x in (a, b)]
    return route.cross(kernel, *embedded)
