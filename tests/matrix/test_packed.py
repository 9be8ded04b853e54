"""Sums over packed points against their definitions, wherever a set meets the edge of a strip."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import jaxsets as js
from jaxsets.distances import MMD, Induced
from jaxsets.kernels import MeanMap, Normalized, ScaleSpace
from jaxsets.matrix.planning import make_plan
from tests import definitions
from tests.matrix.test_accuracy import TOLERANCE, assert_accurate, route_of

# Empty sets, sets that end inside a group, and one that spans three strips.
SIZES = [0, 1, 5, 0, 255, 3, 2900, 4, 700, *[2] * 30, 0]


def test_diagrams_of_awkward_sizes(dtype, rng):
    xs = [definitions.diagrams(rng, 1, n, n)[0].astype(dtype) for n in SIZES]
    ys, kernel = xs[::-3], ScaleSpace(2.0**-22)
    assert route_of(kernel, xs) == "Packed"
    expected = definitions.matrix(definitions.scale_space, xs, sigma=2.0**-22)
    own = expected.diagonal()
    assert_accurate(js.gram(kernel, xs), expected, dtype)
    assert_accurate(js.gram(kernel, xs, ys), expected[:, ::-3], dtype, own, own[::-3])
    norms = own[:, None] + own[::-3]
    squared = np.asarray(js.distance_matrix(Induced(kernel), xs, ys), float) ** 2
    assert (np.abs(squared - (norms - 2 * expected[:, ::-3])) <= TOLERANCE[dtype] * norms).all()


def test_weights_and_holes_in_the_padding(rng):
    points, weights = rng.random((20, 90, 2)), rng.random((20, 90)) * (rng.random((20, 90)) < 0.6)
    sets = js.PointSet(np.where(weights[..., None] > 0, points, np.nan), weights)
    kernel = Normalized(MeanMap([0.1, 0.3], "matern12"))
    masses = weights / weights.sum(1, keepdims=True)
    scaled = (np.float32(points) / [0.1, 0.3]).reshape(-1, 2)
    terms = np.exp(-cdist(scaled, scaled)).reshape(20, 90, 20, 90)
    sums = np.einsum("ai,aibj,bj->ab", masses, terms, masses)
    expected = sums / np.sqrt(np.outer(sums.diagonal(), sums.diagonal()))
    assert_accurate(js.gram(kernel, sets), expected, np.float32)


def test_a_long_sum_of_equal_terms_does_not_drift():
    sets = [np.full((n, 2), 0.1 * n / 1280) for n in (1279, 1280, 1277, 3000)]
    gaps = cdist(*[[np.float32(x[0]) for x in sets]] * 2)
    assert_accurate(js.gram(MeanMap(1.0, "matern12"), sets), np.exp(-gaps), np.float32)


@pytest.mark.parametrize("dimension", [4, 700])
@pytest.mark.parametrize(
    ("reach", "route"), [(15, "one product"), (2000, "split"), (1e5, "subtraction")]
)
def test_many_dimensions_keep_their_digits_at_any_reach(dimension, reach, route, rng):
    # The worst case for an expanded square: single points, close to each other, far from the mean.
    points = rng.normal(size=(64, dimension))
    points *= np.sqrt(reach) / np.linalg.norm(points, axis=1, keepdims=True)
    points = np.vstack([points, points + 0.1 * rng.normal(size=points.shape) / dimension**0.5])
    points = np.float32(np.vstack([points, -points]) * 0.95 + 50)
    sets, expected = list(points[:, None]), np.exp(-cdist(points, points, "sqeuclidean") / 2)
    assert_accurate(js.gram(MeanMap(1.0), sets), expected, np.float32)
    expansion = getattr(make_plan(MeanMap(1.0), [js.pad(sets)]).route, "expansion", None)
    assert route == (
        "subtraction" if expansion is None else "split" if expansion.step else "one product"
    )


@pytest.mark.parametrize("dimension", [2, 6])
def test_a_wide_bandwidth_leaves_mmd_its_digits(dimension, rng):
    xs, ys = (definitions.clouds(rng, count, 1, 60, dimension) for count in (20, 30))

    def mean_map(x, y):
        a = np.sqrt(5) * cdist(np.float32(x), np.float32(y)) / 100
        return ((1 + a + a * a / 3) * np.exp(-a)).mean()

    left, right = ([mean_map(x, x) for x in sets] for sets in (xs, ys))
    expected = np.sqrt(np.add.outer(left, right) - 2 * definitions.matrix(mean_map, xs, ys))
    values = js.distance_matrix(MMD(100, "matern52"), xs, ys)
    np.testing.assert_allclose(values, expected, atol=1e-3 * expected.max())


@pytest.mark.parametrize("two_batches", [False, True])
def test_one_spread_cloud_leaves_the_others_their_digits(two_batches, rng):
    xs = [*definitions.clouds(rng, 20, 3, 12), np.array([[0, 0], [5e3, 0], [0, 5e3]])]
    distance = MMD(1000, "matern52")
    values = js.distance_matrix(distance, xs, xs[:5] if two_batches else None)[:, :5]
    np.testing.assert_allclose(values, [[distance(x, y) for y in xs[:5]] for x in xs], rtol=0.01)


def test_an_overflow_stays_with_its_set(rng):
    xs = [np.float32([[1e20, 0], [0, 0]]), *definitions.clouds(rng, 20, 3, 12)]
    assert np.isfinite(js.gram(MeanMap(0.3, "matern32"), xs)[1:, 1:]).all()
