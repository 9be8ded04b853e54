"""Run by test_devices.py in processes of their own, as JAX fixes its devices when it starts."""

import contextlib
import sys
import tempfile
from pathlib import Path
from unittest import mock

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import jaxsets as js
from jaxsets.core.devices import to_host
from jaxsets.matrix import buckets
from jaxsets.matrix.planning import make_plan
from jaxsets.matrix.routes.features import OnGrid


def assert_same(result, expected):
    for a, b in zip(jax.tree.leaves(result), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(to_host(a), b, rtol=0, atol=2e-5 * np.abs(b).max())


def clouds(sizes):
    rng = np.random.default_rng(0)
    return js.pad([rng.random((n, 2)) for n in sizes])


def mean_maps(sets, lengthscale):
    """The Gram matrix by its definition, in any array library."""
    masses = sets.weights / sets.weights.sum(1, keepdims=True)
    gaps = sets.points[:, None, :, None] - sets.points[None, :, None, :]
    terms = np.e ** (-(gaps**2).sum(-1) / (2 * lengthscale**2))
    return (masses[:, None, :, None] * terms * masses[None, :, None, :]).sum((2, 3))


def rows_stay_sharded(mesh, sets):
    kernel = js.kernels.MeanMap(0.4)
    host = jax.tree.map(to_host, sets)
    assert isinstance(make_plan(kernel, [host]).route, OnGrid)
    matrix = js.gram(kernel + js.kernels.Count(1e-3), sets, mesh=mesh)
    assert len(matrix.sharding.device_set) == mesh.size
    assert matrix.addressable_shards[0].data.shape == (len(sets) // mesh.size, len(sets))
    assert_same(matrix, mean_maps(host, 0.4) + 1e-3 * np.outer(host.count, host.count))
    np.testing.assert_array_equal(to_host(matrix), to_host(matrix).T)


def gradients_agree(mesh, wrap):
    sets, pull = clouds([3, 4, 2, 4, 4]), np.random.default_rng(1).random((5, 5), np.float32)

    def sharded(points, lengthscale):
        kernel = js.kernels.MeanMap(lengthscale)
        return (pull * js.gram(kernel, sets.with_points(points), mesh=mesh)).sum()

    def plain(points, lengthscale):
        return (pull * mean_maps(sets.with_points(points), lengthscale)).sum()

    expected = jax.jit(jax.grad(plain, (0, 1)))(sets.points, 0.3)
    assert_same(wrap(jax.grad(sharded, (0, 1)))(sets.points, 0.3), expected)


def starts_are_shared(mesh):
    def nearness(layout, target):
        return -((layout.points - target) ** 2).sum()

    starts, options = clouds([2] * 5), {"args": (np.float32([0.2, 0.7]),), "steps": 20}
    result = js.layout.maximize(nearness, starts, mesh=mesh, **options)
    assert len(result.trace.sharding.device_set) == mesh.size
    assert_same(result, js.layout.maximize(nearness, starts, **options))


def one_process():
    jax.config.update("jax_num_cpu_devices", 4)
    line, square = jax.make_mesh((4,), ("sets",)), jax.make_mesh((2, 2), ("a", "b"))
    three = Mesh(np.array(jax.devices()[:3]), ("sets",))
    rows_stay_sharded(square, clouds([20, 16] * 40))
    gradients_agree(line, lambda fn: fn)
    starts_are_shared(three)

    # Buckets, a host solver, two batches, and counts that the devices do not divide.
    buckets.WORTHWHILE_PAIRS = (1, np.inf)
    bars = [np.cumsum(x, 1) for x in clouds([3, 40, 2, 5, 4, 38, 6]).unpad()]
    distance = js.distances.DiagramWasserstein()
    assert len(js.plan(distance, bars).buckets[0].members) == 2
    expected = js.distance_matrix(distance, bars)
    assert_same(js.distance_matrix(distance, bars, mesh=three), expected)
    assert_same(js.distance_matrix(distance, bars, bars[2:4], mesh=line), expected[:, 2:4])

    # Under jit, with explicit axes in force and the sets sharded already.
    sets = clouds([3, 4, 2, 4])
    with jax.set_mesh(line):
        placed = jax.device_put(sets, NamedSharding(line, PartitionSpec("sets")))
        matrix = jax.jit(lambda x: js.gram(js.kernels.MeanMap(0.3), x, mesh=line))(placed)
    assert_same(matrix, mean_maps(jax.device_get(sets), 0.3))

    # A pure function leaves sets where the caller has put them.
    placed = jax.device_put(sets, jax.devices()[1])
    assert js.clouds.mean_map(placed, placed, 0.3).devices() == {jax.devices()[1]}


def the_manuals_script_runs():
    page = (Path(__file__).parents[2] / "docs" / "scale.md").read_text()
    script, names = page.split("```py\n")[1].split("```")[0], {}
    bars = [np.cumsum(x, 1) for x in clouds([3, 4, 2, 4]).unpad()]
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch("jax.distributed.initialize"),  # The processes have met already.
    ):
        js.save("diagrams.jaxsets", js.diagrams(bars))
        exec(script, names)
    assert_same(js.gram(js.kernels.ScaleSpace(1e-3), bars), names["whole"])


def two_processes(port, rank):
    jax.config.update("jax_num_cpu_devices", 2)
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(address, 2, int(rank), coordinator_bind_address=address)
    mesh = jax.make_mesh((jax.device_count(),), ("sets",))
    assert (mesh.size, len(mesh.local_devices)) == (4, 2)
    sets = jax.device_get(clouds([20, 16] * 40))
    rows_stay_sharded(mesh, jax.device_put(sets, NamedSharding(mesh, PartitionSpec("sets"))))
    gradients_agree(mesh, jax.jit)
    starts_are_shared(mesh)
    the_manuals_script_runs()


if __name__ == "__main__":
    two_processes(*sys.argv[1:]) if sys.argv[1:] else one_process()
