"""The route for real diagrams at a narrow scale: many short bars, and a few very long ones."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import dot, jit
from jaxsets.core.parameters import static
from jaxsets.core.sets import PointSet
from jaxsets.matrix.buckets import Buckets
from jaxsets.matrix.routes.base import Batch, Embedded, Route
from jaxsets.matrix.routes.features import OnGrid
from jaxsets.pairwise import Pairwise
from jaxsets.persistence.diffusion import lifetimes


class Split(Route):
    """A grid along the diagonal for all pairs with a short bar, and direct sums between the rest.

    Bars up to ``cut`` are short. No diagram has more than ``capacity`` others.
    """

    strip: OnGrid
    direct: Route
    cut: Float[np.ndarray, ""]
    capacity: int = static()

    @property
    def inner(self) -> tuple[Route, ...]:
        return self.strip, self.direct

    def embed(self, kernel: Pairwise, batch: Batch, unplanned: bool) -> Embedded:
        short, long = self._divide(batch.sets)
        rows = (np.arange(len(long)),)
        rest = Batch(long, Buckets(rows, (long.capacity,), batch.buckets.fillers_from))
        sampled = [
            self.strip.embed(kernel, b, False).many for b in (batch._replace(sets=short), rest)
        ]
        return sampled, self.direct.embed(kernel, rest, False)

    def cross(self, kernel: Pairwise, a: Embedded, b: Embedded | None) -> Float[Array, "a b"]:
        sides = (None, None) if b is None else b
        return _add_products(self.direct.cross(kernel, a[1], sides[1]), a[0], sides[0])

    def diagonal(self, kernel: Pairwise, a: Embedded) -> Float[Array, "a"]:
        short, long = a[0]
        return self.direct.diagonal(kernel, a[1]) + (short * (short + 2 * long)).sum(1)

    @jit
    def _divide(self, sets: PointSet) -> tuple[PointSet, PointSet]:
        is_long = sets.mask & (lifetimes(sets) > self.cut)
        rows = jax.lax.top_k(is_long.astype(jnp.float32), min(self.capacity, sets.capacity))[1]
        points = jnp.take_along_axis(sets.points, rows[..., None], 1)
        weights = jnp.take_along_axis(jnp.where(is_long, sets.weights, 0), rows, 1)
        short = PointSet.unchecked(sets.points, jnp.where(is_long, 0, sets.weights))
        return short.cleared(), PointSet.unchecked(points, weights).cleared()


@jit
def _add_products(values: Array, a: list[Array], b: list[Array] | None) -> Array:
    short, long = a
    if b is not None:
        return values + dot(short + long, b[0].T) + dot(short, b[1].T)
    half = dot(short, (short / 2 + long).T)
    return values + (half + half.T)
