"""The route for Gaussian sums whose extent a trace hides: grids of fixed shapes, chosen in XLA."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxsets.matrix.projected import Projected
from jaxsets.matrix.routes import Batch, Route
from jaxsets.pairwise import Pairwise
from jaxsets.parameters import static
from jaxsets.primitives.grid import floating_grid


class Switched(Route):
    """The first of some ever larger grids that covers the sets, and else the direct route."""

    direct: Route
    shapes: tuple[tuple[int, ...], ...] = static()

    def embed(self, node: Pairwise, batch: Batch, foreign: bool) -> Batch:
        return batch

    @jax.jit
    def cross(self, node: Pairwise, a: Batch, b: Batch | None) -> Float[Array, "a b"]:
        bumps = [jax.vmap(node.bumps)(batch.sets) for batch in (a, b) if batch is not None]
        grids, covered = zip(*(floating_grid(bumps, shape) for shape in self.shapes), strict=True)
        choice = _for_whole_batch(jnp.argmax(jnp.stack([*covered, True])))
        routes = [*map(Projected, grids), self.direct]
        # Unless it is checkpointed, a branch's residuals are stored even when it is not taken.
        branches = [jax.checkpoint(partial(_follow, route), prevent_cse=False) for route in routes]
        return jax.lax.switch(choice, branches, node, a, b)

    def diagonal(self, node: Pairwise, a: Batch) -> Float[Array, "a"]:
        return self.direct.diagonal(node, self.direct.embed(node, a, False))


def _follow(route: Route, node: Pairwise, a: Batch, b: Batch | None) -> Array:
    embedded: list[Any] = [None if x is None else route.embed(node, x, False) for x in (a, b)]
    return route.cross(node, *embedded)


@jax.custom_batching.custom_vmap
def _for_whole_batch(choice: Int[Array, ""]) -> Int[Array, ""]:
    """Under ``vmap``, the one choice that serves all: a batched switch would run every branch."""
    return choice


_for_whole_batch.def_vmap(lambda _size, _batched, choices: (_for_whole_batch(choices.max()), False))
