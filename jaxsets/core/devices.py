"""Run one function on every device of a mesh, in one process or in many."""

from collections.abc import Callable
from typing import Any

import jax
import jax.core
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec


def adopt[Tree](mesh: Mesh, inputs: Tree) -> tuple[Mesh, Tree]:
    """The mesh to compute on, and the inputs whole in every process.

    Results get automatic axes where the caller's code allows it: with explicit ones, even
    indexing a matrix would need its sharding spelled out.
    """
    if not isinstance(mesh, Mesh) or mesh.empty:
        raise TypeError(
            "mesh must be a jax.sharding.Mesh with devices, as "
            f"jax.make_mesh((jax.device_count(),), ('sets',)), not {mesh!r}."
        )
    tracers = [leaf for leaf in jax.tree.leaves(inputs) if isinstance(leaf, jax.core.Tracer)]
    in_use = [jax.sharding.get_abstract_mesh(), *(jax.typeof(x).sharding.mesh for x in tracers)]
    automatic = (AxisType.Auto,) * len(mesh.axis_names)
    types = next((other.axis_types for other in in_use if other.shape == mesh.shape), automatic)
    mesh = Mesh(mesh.devices, mesh.axis_names, types)

    def whole(leaf: Any) -> Any:
        if isinstance(leaf, jax.core.Tracer):
            typed = any(jax.typeof(leaf).sharding.spec)
            return (
                jax.sharding.reshard(leaf, NamedSharding(mesh, PartitionSpec())) if typed else leaf
            )
        return to_host(leaf) if isinstance(leaf, jax.Array) and leaf.committed else leaf

    return mesh, jax.tree.map(whole, inputs)


def to_host(array: jax.Array) -> np.ndarray:
    """The whole array in NumPy. If other processes hold parts of it, all must call this."""
    if not array.is_fully_addressable and isinstance(array.sharding, NamedSharding):
        array = jax.device_put(array, array.sharding.update(spec=PartitionSpec()))
    return np.asarray(array)


def on_each[Tree](mesh: Mesh, fn: Callable[..., Tree], *, stacked: bool) -> Callable[..., Tree]:
    """``fn`` on each device, with whole arguments. Results are ``stacked``, or else all equal."""
    results = PartitionSpec(mesh.axis_names) if stacked else PartitionSpec()
    # The check would refuse every loop that starts from zeros, in users' functions too.
    return jax.shard_map(
        fn, mesh=mesh, in_specs=PartitionSpec(), out_specs=results, check_vma=False
    )


def share(mesh: Mesh, count: int) -> jax.Array:
    """Within `on_each`, this device's run of ``range(count)``. The last index fills up."""
    size = -(-count // mesh.size)
    first = size * jax.lax.axis_index(mesh.axis_names)
    return jax.numpy.minimum(first + np.arange(size), count - 1)


def by_rows[Tree](mesh: Mesh | None, fn: Callable[..., Tree], rows: Any, *common: Any) -> Tree:
    """``fn(rows, *common)`` for a function that treats each row alone, whole on every device."""
    if mesh is None:
        return fn(rows, *common)
    count = len(jax.tree.leaves(rows)[0])

    def local(rows: Any, *common: Any) -> Tree:
        result = fn(jax.tree.map(lambda leaf: leaf[share(mesh, count)], rows), *common)
        gathered = jax.lax.all_gather(result, mesh.axis_names, tiled=True)
        return jax.tree.map(lambda leaf: leaf[:count], gathered)

    return on_each(mesh, local, stacked=False)(rows, *common)
