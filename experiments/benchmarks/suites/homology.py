"""From data to diagrams with a gradient, and the barycentre."""

from collections.abc import Iterator
from functools import partial

import gudhi
import jax
import numpy as np
import pyRipser
from scipy.spatial import Delaunay
from scipy.spatial.distance import pdist

import jaxsets as js
from experiments.benchmarks.harness import Peer, Row
from experiments.benchmarks.inputs import Inputs
from jaxsets.homology import solvers

#: We may take at most 1.5 times as long as a bare solver.
BARE = 1 / 1.5


def persistence(ends):
    """The sum of the finite bars' lengths."""
    lengths = np.diff(np.reshape(ends, (-1, 2)))
    return lengths[lengths < 1e300].sum()


def with_gradient(function, data, **options):
    def loss(x):
        bars = function(x, dimension=[0, 1], **options).points
        return (bars[..., 1] - bars[..., 0]).sum()

    step = jax.jit(jax.value_and_grad(loss))
    return lambda: jax.block_until_ready(step(data))[0]


def intervals(complex_):
    return np.vstack(
        [complex_.persistence_intervals_in_dimension(k).reshape(-1, 2) for k in (0, 1)]
    )


def rips_cells(points):
    tree = gudhi.RipsComplex(points=points).create_simplex_tree(2)
    tree.compute_persistence()
    tree.flag_persistence_generators()
    return persistence(intervals(tree))


def bare_ripser(points):
    found = pyRipser.doRipsFiltrationDM(pdist(points).astype(np.float32), 1, np.inf, 2, False)
    return persistence(np.concatenate(found["births_and_deaths_by_dim"]))


def cubical_cells(image):
    cubes = gudhi.CubicalComplex(top_dimensional_cells=image)
    cubes.compute_persistence()
    cubes.cofaces_of_persistence_pairs()
    return persistence(intervals(cubes))


def bare_cripser(image):
    return persistence(solvers.of_image(image, 1, only_top=False)[:, 1:3])


def alpha_cells(points):
    tree = gudhi.AlphaComplex(points=points).create_simplex_tree()
    tree.compute_persistence()
    tree.persistence_pairs()
    return persistence(np.sqrt(intervals(tree)))


def lower_star_cells(values, faces):
    tree = gudhi.SimplexTree()
    for simplices in faces:
        tree.insert_batch(simplices.T, values[simplices].max(1))
    tree.compute_persistence()
    tree.lower_star_persistence_generators()
    return persistence(intervals(tree))


def each(solver, items):
    return sum(map(solver, items))


def energy(mean, diagrams):
    return np.mean(js.persistence.wasserstein(mean, diagrams, p=2, ground=2) ** 2)


def rows(inputs: Inputs) -> Iterator[Row]:
    from gudhi.wasserstein.barycenter import lagrangian_barycenter

    rng, homology = np.random.default_rng(inputs.seed), js.homology
    for n, target in (100, 2), (300, 100), (1000, None):
        points = rng.random((n, 2))
        peers = {"GUDHI": Peer(partial(rips_cells, points), target)} if target else {}
        peers["bare ripser"] = Peer(partial(bare_ripser, points), BARE)
        yield Row(f"Rips, {n} points", with_gradient(homology.rips, points, size=2 * n), peers)
    for shape, target in ((28, 28), 2), ((256, 256), 8), ((48, 48, 48), 2):
        image = rng.random(shape)
        peers = {"GUDHI": Peer(partial(cubical_cells, image), target)}
        peers["bare cripser"] = Peer(partial(bare_cripser, image), BARE)
        ours = with_gradient(homology.cubical, image, size=image.size // 2)
        yield Row(f"cubical, {' x '.join(map(str, shape))}", ours, peers)
    for n, d in (300, 2), (10_000, 2), (3000, 3):
        points = rng.random((n, d))
        ours, peer = with_gradient(homology.alpha, points, size=4 * n), partial(alpha_cells, points)
        yield Row(f"alpha, {n:,} points in {d}-D", ours, {"GUDHI": Peer(peer, BARE)})
    triangles, values = np.sort(Delaunay(rng.random((10_000, 2))).simplices), rng.random(10_000)
    edges = np.unique(triangles[:, [0, 1, 0, 2, 1, 2]].reshape(-1, 2), axis=0)
    peer = Peer(partial(lower_star_cells, values, [np.arange(10_000)[:, None], edges, triangles]))
    ours = with_gradient(homology.lower_star, values, simplices=triangles, size=10_000)
    yield Row("lower star, a mesh of 10,000 vertices", ours, {"GUDHI": peer})

    clouds, images = rng.random((32, 200, 2)), rng.random((500, 28, 28))
    peers = {"bare ripser": Peer(partial(each, bare_ripser, clouds), BARE)}
    yield Row("Rips, 32 clouds of 200", with_gradient(homology.rips, clouds, size=400), peers)
    peers = {"bare cripser": Peer(partial(each, bare_cripser, images), BARE)}
    ours = with_gradient(lambda x, **o: jax.vmap(partial(homology.cubical, **o))(x), images)
    yield Row("cubical, 500 images of 28 x 28", ours, peers)

    for count, low, high in (5, 5, 15), (20, 10, 40), (50, 30, 80), (10, 100, 300):
        diagrams = inputs.diagrams(count, low, high)
        ours = partial(js.persistence.barycentre, diagrams)
        theirs = Peer(partial(lagrangian_barycenter, diagrams, init=0), 3, tolerance=None)
        name = f"barycentre, {count} x {low}-{high}"

        def peers(ours=ours, theirs=theirs, diagrams=diagrams):
            share = energy(ours(), diagrams) / energy(theirs.outcome[0], diagrams)
            return {f"GUDHI, of whose energy ours is {share:.1%}": theirs}

        yield Row(name, ours, peers)
