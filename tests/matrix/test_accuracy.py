"""Every route keeps an inner product within tol of the product of the norms."""

import jax
import numpy as np
import pytest

import jaxsets as js
from experiments.benchmarks.compilations import compilations
from experiments.benchmarks.inputs import read_shrec
from jaxsets.distances import MMD, Induced
from jaxsets.kernels import MeanMap, ScaleSpace
from jaxsets.matrix.planning import make_plan
from tests import definitions

TOLERANCE = {np.float32: 1e-5, np.float64: 1e-10}
FAMILIES = {
    "clouds": (MeanMap, definitions.mean_map, lambda width: width),
    "diagrams": (ScaleSpace, definitions.scale_space, lambda width: width**2 / 4),
}
traced_gram = jax.jit(js.gram)


def awkward_batches(rng, family, dtype):
    """In the unit square; with one far outlier; and on map coordinates. Each with its range."""
    sets = getattr(definitions, family)(rng, 16, 1, 96)
    sets[1] = sets[0][:1].repeat(96, 0)
    if family == "diagrams":
        sets[2][:, 1] = sets[2][:, 0] + 1e-3
    outlying = [*sets[:-1], np.vstack([sets[-1][:50], [[3e5, 9e5]]])]
    origin = [420_000, 6_100_000] if family == "clouds" else 420_000
    for batch, extent in (sets, 1), (outlying, 1), ([origin + 5000 * x for x in sets], 5000):
        yield [x.astype(dtype) for x in batch], extent


def assert_accurate(values, expected, dtype, left=None, right=None):
    left, right = (expected.diagonal() if own is None else own for own in (left, right))
    assert values.dtype == dtype
    assert (np.abs(values - expected) <= TOLERANCE[dtype] * np.sqrt(np.outer(left, right))).all()


def route_of(node, sets):
    return type(make_plan(node, [js.pad(sets)]).route).__name__


@pytest.mark.parametrize("family", FAMILIES)
def test_inner_products_at_any_bandwidth(family, dtype, rng):
    kind, definition, bandwidth = FAMILIES[family]
    routes = set()
    for sets, extent in awkward_batches(rng, family, dtype):
        for width in extent * np.array([1e-4, 1e-2, 0.2, 1e2]):
            value = float(dtype(bandwidth(width)))
            expected = definitions.matrix(lambda x, y, value=value: definition(x, y, value), sets)
            eager = js.gram(kind(value), sets)
            assert_accurate(eager, expected, dtype)
            assert (eager == eager.T).all()
            assert_accurate(traced_gram(kind(value), js.pad(sets)), expected, dtype)
            routes.add(route_of(kind(value), sets))
    assert routes >= {"OnGrid", "Packed"}


def test_squared_distances_at_any_bandwidth(dtype, rng):
    for sets, extent in awkward_batches(rng, "clouds", dtype):
        for width in extent * np.array([2**-13, 0.25, 128]):
            k = definitions.matrix(definitions.mean_map, sets, lengthscale=width)
            norms = k.diagonal()[:, None] + k.diagonal()
            values = np.asarray(js.distance_matrix(MMD(width), sets))
            assert (np.abs(values**2 - (norms - 2 * k)) <= TOLERANCE[dtype] * norms).all()
            assert not values.diagonal().any()


def test_a_wide_bandwidth_leaves_mmd_its_digits(rng):
    sets = definitions.clouds(rng, 16, 1, 96)
    k = definitions.matrix(definitions.mean_map, sets, lengthscale=30)
    expected = np.sqrt(np.maximum(k.diagonal()[:, None] + k.diagonal() - 2 * k, 0))
    np.testing.assert_allclose(
        js.distance_matrix(MMD(30), sets), expected, atol=1e-3 * expected.max()
    )


@pytest.mark.parametrize("dimension", [1, 3, 5, 40])
def test_other_dimensions_and_two_batches(dimension, rng):
    xs, ys = (definitions.clouds(rng, count, 40, 128, dimension) for count in (12, 7))
    scales = np.sqrt(dimension) * rng.uniform(0.3, 0.6, dimension)
    own = [[definitions.mean_map(x, x, scales) for x in sets] for sets in (xs, ys)]
    expected = definitions.matrix(definitions.mean_map, xs, ys, lengthscale=scales)
    assert_accurate(js.gram(MeanMap(scales), xs, ys), expected, np.float32, *own)
    assert route_of(MeanMap(scales), xs) == ("OnGrid" if dimension <= 3 else "Packed")


def test_many_sets_are_exactly_symmetric(rng):
    sets = definitions.clouds(rng, 1000, 10, 20)
    values = np.asarray(js.gram(MeanMap(0.3), sets))
    assert (values == values.T).all()
    expected = definitions.matrix(definitions.mean_map, sets[::90], lengthscale=0.3)
    assert_accurate(values[::90, ::90], expected, np.float32)


def test_short_bars_with_a_few_long_ones(dtype, rng):
    def diagram():
        short = np.c_[rng.uniform(0, 3, 250), rng.exponential(0.005, 250)]
        return np.vstack([short, rng.uniform(0, 3, (6, 2))]).cumsum(1).astype(dtype)

    sets, kernel = [diagram() for _ in range(64)], ScaleSpace(2.0**-16)
    assert route_of(kernel, sets) == "Split"
    expected = definitions.matrix(definitions.scale_space, sets[:6], sigma=2.0**-16)
    assert_accurate(js.gram(kernel, sets, sets)[:6, :6], expected, dtype)
    norms = expected.diagonal()[:, None] + expected.diagonal()
    squared = js.distance_matrix(Induced(kernel), sets)[:6, :6] ** 2
    assert (np.abs(squared - (norms - 2 * expected)) <= TOLERANCE[dtype] * norms).all()
    with compilations() as names:
        js.gram(kernel.replace(sigma=1.001 * kernel.sigma), sets, sets)
    assert not names


@pytest.mark.slow
def test_shrec_entries_and_retrieval(shared, x64):
    sets, labels = read_shrec(shared / "data/shrec14/shrec14_synthetic_hks.npz", 5)
    assert js.gram(ScaleSpace(1), sets)[0, :2].tolist() == pytest.approx(
        [0.8748066851039477, 0.8739788900984832], rel=1e-10
    )
    right = []
    for exponent in range(-6, 7, 2):
        k = np.asarray(js.gram(ScaleSpace(2.0**exponent), sets))
        squared = k.diagonal()[:, None] + k.diagonal() - 2 * k + np.diag(np.full(300, np.inf))
        right.append((labels[squared.argmin(1)] == labels).sum())
    assert right == [260, 266, 266, 270, 268, 268, 259]


def test_a_large_matrix_of_distances_is_exactly_symmetric(rng):
    sets = np.float32(rng.random((1100, 3, 2)))
    values = np.asarray(js.gram(js.kernels.RBF(js.distances.GaussianWasserstein(), 0.5), sets))
    assert (values == values.T).all()
    distances = js.clouds.gaussian_wasserstein(sets[0], sets)
    np.testing.assert_allclose(values[0], np.exp(-2 * distances**2), rtol=1e-5)
