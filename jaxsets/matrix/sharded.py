"""A matrix across the devices of a mesh.

Each device is dealt an equal hand from every size bucket, and embeds only that. It then compares
its hand with the others', and an exchange puts the rows back in the caller's order.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int

from jaxsets.core.devices import on_each, share
from jaxsets.core.numerics import jit
from jaxsets.core.sets import PointSet
from jaxsets.matrix.buckets import Buckets
from jaxsets.matrix.planning import Plan
from jaxsets.matrix.prepared import Prepared
from jaxsets.pairwise import Pairwise


@partial(jit, static_argnums=0)
def matrix_across(
    mesh: Mesh, plan: Plan, kernel: Pairwise, batches: list[PointSet]
) -> Float[Array, "rows columns"]:
    """The matrix, with its rows sharded if the devices divide them, and else replicated."""
    count = len(batches[0])
    stacked = count % mesh.size == 0

    def local(plan: Plan, kernel: Pairwise, batches: list[PointSet]) -> Array:
        rows = _own_rows(mesh, plan, kernel, batches)
        return rows if stacked else jax.lax.all_gather(rows, mesh.axis_names, tiled=True)[:count]

    return on_each(mesh, local, stacked=stacked)(plan, kernel, batches)


def _own_rows(mesh: Mesh, plan: Plan, kernel: Pairwise, batches: list[PointSet]) -> Array:
    sides = zip(batches, plan.buckets, strict=True)
    dealt = [_hand(mesh, *side) for side in sides]
    hands = [Prepared(kernel, x, Plan(plan.route, (buckets,))).embedded() for x, buckets in dealt]
    everyone = jax.lax.all_gather(hands[0].per_set, mesh.axis_names)

    def against_own(device: Array) -> Array:
        theirs = jax.tree.map(lambda leaf: leaf[device], everyone)
        return hands[0].replace(per_set=theirs).cross(hands[-1])

    if len(hands) == 2:
        columns = _joined(jax.lax.map(against_own, np.arange(mesh.size)))
    else:
        # Each device goes half way round the ring, and the transpose supplies the rest.
        blocks = hands[0].gram()[None] / 2
        own, steps = jax.lax.axis_index(mesh.axis_names), np.arange(1, mesh.size // 2 + 1)
        if steps.size:
            met_twice = (2 * steps == mesh.size)[:, None, None]
            others = jax.lax.map(against_own, (own + steps) % mesh.size)
            blocks = jnp.concatenate([blocks, jnp.where(met_twice, others / 2, others)])
        blocks = jnp.pad(blocks, ((0, mesh.size - len(blocks)), (0, 0), (0, 0)))
        half = _joined(jnp.roll(blocks, own, 0))
        columns = half + _by_rows(mesh, half).T

    down, across = (_places(mesh, buckets) for buckets in (plan.buckets[0], plan.buckets[-1]))
    down = jnp.pad(down, (0, -len(down) % mesh.size))
    return _by_rows(mesh, columns[down])[:, across]


def _hand(mesh: Mesh, sets: PointSet, buckets: Buckets) -> tuple[PointSet, Buckets]:
    """This device's sets, bucket after bucket."""
    dealt = [rows[share(mesh, len(rows))] for rows in buckets.members]
    ends, rows = np.cumsum(list(map(len, dealt))), jnp.concatenate(dealt)
    members = tuple(np.split(np.arange(ends[-1]), ends[:-1]))
    return jax.tree.map(lambda leaf: leaf[rows], sets), Buckets(members, buckets.capacities)


def _places(mesh: Mesh, buckets: Buckets) -> Int[Array, "sets"]:
    """Where each set of the batch lies among all the hands, joined."""
    sizes = [-(-len(rows) // mesh.size) for rows in buckets.members]
    places = []
    for k, rows in enumerate(buckets.members):
        device, rank = np.divmod(np.arange(len(rows)), sizes[k])
        places.append(device * sum(sizes) + sum(sizes[:k]) + rank)
    return jnp.asarray(np.concatenate(places))[buckets.positions()]


def _joined(blocks: Float[Array, "devices n m"]) -> Float[Array, "devices*n m"]:
    return blocks.reshape(-1, blocks.shape[-1])


def _by_rows(mesh: Mesh, columns: Float[Array, "devices*n m"]) -> Float[Array, "n devices*m"]:
    """From this device's columns of a matrix to its rows."""
    return jax.lax.all_to_all(columns, mesh.axis_names, 0, 1, tiled=True)
