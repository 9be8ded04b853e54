"""The route for Gaussian sums whose extent a trace hides: XLA decides between grid and sum."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.parameters import static
from jaxsets.matrix.projected import Projected
from jaxsets.matrix.routes import Batch, Route
from jaxsets.ops.branches import for_whole_batch
from jaxsets.ops.patches import FloatingGrid
from jaxsets.pairwise import Pairwise


class Switched(Route):
    """A sum over as many patches of a grid as the sets need; past ``patches``, the direct route."""

    direct: Route
    shape: tuple[int, ...] = static()
    patches: int = static()

    def embed(self, node: Pairwise, batch: Batch, foreign: bool) -> Batch:
        return batch

    @jax.jit
    def cross(self, node: Pairwise, a: Batch, b: Batch | None) -> Float[Array, "a b"]:
        bumps = [jax.vmap(node.bumps)(batch.sets) for batch in (a, b) if batch is not None]
        grid = FloatingGrid.around(bumps, self.shape)
        needed = grid.counts.prod()
        needed = for_whole_batch(jnp.where(needed <= self.patches, needed, jnp.inf))

        # Without the outer checkpoint, residuals are stored for a branch that is not taken. Without
        # the inner one, they are filled with zeros.
        @partial(jax.checkpoint, prevent_cse=False)
        def add_patch(total: Array, index: Array) -> tuple[Array, None]:
            @partial(jax.checkpoint, prevent_cse=False)
            def add(total: Array) -> Array:
                return total + _follow(Projected(grid.patch(index)), node, a, b)

            return jax.lax.cond(index < needed, add, lambda total: total, total), None

        def by_patches() -> Array:
            zeros = jnp.zeros((len(a.sets), len((b or a).sets)), a.sets.dtype)
            return jax.lax.scan(add_patch, zeros, jnp.arange(self.patches, dtype=a.sets.dtype))[0]

        directly = partial(_follow, self.direct, node, a, b)
        return jax.lax.cond(needed <= self.patches, by_patches, directly)

    def diagonal(self, node: Pairwise, a: Batch) -> Float[Array, "a"]:
        return self.direct.diagonal(node, self.direct.embed(node, a, False))


def _follow(route: Route, node: Pairwise, a: Batch, b: Batch | None) -> Array:
    embedded: list[Any] = [None if x is None else route.embed(node, x, False) for x in (a, b)]
    return route.cross(node, *embedded)
