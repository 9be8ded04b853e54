"""The route of a `Channel`: its points are gathered, and take the inner kernel's own route."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import known, nan_where, round_up_size
from jaxsets.core.parameters import static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.channels import in_channel
from jaxsets.core.sets.domains import Domain
from jaxsets.kernels import Channel
from jaxsets.matrix.routes import Batch, Route


class Selected(Route):
    """``route`` on the channel's points. A planned set with more than ``capacity`` gets NaN."""

    route: Route
    capacity: int | None = static(None)

    @property
    def tiled(self) -> bool:
        return self.route.tiled

    def embed(self, node: Channel, batch: Batch, foreign: bool) -> Any:
        sets, taint = gathered(node, batch.sets, None if foreign else self.capacity)
        capacities = tuple(min(size, sets.capacity) for size in batch.buckets.capacities)
        inner = Batch(sets, batch.buckets.replace(capacities=capacities))
        return self.route.embed(node.kernel, inner, foreign), taint

    def cross(self, node: Channel, a: Any, b: Any | None) -> Float[Array, "a b"]:
        values = self.route.cross(node.kernel, a[0], None if b is None else b[0])
        return _weigh(node, values, a[1], (b or a)[1])

    def diagonal(self, node: Channel, a: Any) -> Float[Array, "a"]:
        return node.weighted(self.route.diagonal(node.kernel, a[0])) + a[1]


def channel_capacity(node: Channel, batches: Sequence[PointSet]) -> int | None:
    """Room for the channel's points in each of these sets, unless a trace hides their labels."""
    if (values := known(list(batches))) is None:
        return None
    most = max(int(in_channel(sets, node.channel).count.max()) for sets in values)
    return round_up_size(most, fine=True)


def gathered(node: Channel, sets: PointSet, capacity: int | None) -> tuple[PointSet, Array]:
    """The channel's points at the front of each set; and for each set 0, or NaN if it lost any."""
    size = sets.capacity if capacity is None else capacity
    return _gather(sets, int(node.channel), node.kernel.domain, size)


@partial(jax.jit, static_argnums=(1, 2, 3))
def _gather(sets: PointSet, channel: int, domain: Domain, size: int) -> tuple[PointSet, Array]:
    def one(x: PointSet) -> tuple[PointSet, Array]:
        [rows] = jnp.nonzero(x.mask, size=size)
        weights = jnp.where(jnp.arange(size) < x.count, x.weights[rows], 0)
        front, bad = domain.substitute(PointSet.unchecked(x.points[rows], weights))
        return front, nan_where(jnp.zeros((), x.dtype), bad | (x.count > size))

    return jax.vmap(one)(in_channel(sets, channel))


@jax.jit
def _weigh(node: Channel, values: Array, rows: Array, columns: Array) -> Array:
    return node.weighted(values) + (rows[:, None] + columns)
