import sys
from itertools import permutations

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads
from scipy.spatial.distance import cdist

import jaxsets as js
from jaxsets.clouds import optimal_assignment, sliced_wasserstein, wasserstein

small_clouds = st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=1, max_size=5)


@pytest.fixture(scope="module")
def ot():
    return pytest.importorskip("ot")


@pytest.mark.parametrize("p", [2, 3.5])
def test_transport_agrees_with_pot(p, ot, rng, x64):
    x, y, a, b = rng.normal(size=(30, 3)), rng.random((20, 3)), rng.random(30), rng.random(20)
    a[::4] = 0
    expected = ot.emd2(a / a.sum(), b / b.sum(), cdist(x, y) ** p) ** (1 / p)
    assert wasserstein(js.PointSet(x, a), js.PointSet(y, b), p) == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize(("p", "outlier"), [(2, 1e10), (60, 1.0)])
def test_transport_resolves_costs_far_below_the_largest(p, outlier, ot, rng, x64):
    x, y = (np.append(rng.random(29), outlier)[:, None] for _ in range(2))
    expected = np.mean(np.abs(np.sort(x, 0) - np.sort(y, 0)) ** p) ** (1 / p)
    for distance in wasserstein, jax.jit(wasserstein):
        assert distance(x, y, p) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("sizes", [(90, 90), (70, 110)], ids=["equal", "ragged"])
def test_a_matrix_on_several_threads_agrees_with_pot(sizes, ot, rng):
    clouds = [rng.random((n, 2)) for n in rng.integers(*sizes, 9, endpoint=True)]
    expected = [[ot.emd2([], [], cdist(x, y)) for y in clouds] for x in clouds]
    distance = js.distances.Wasserstein(1)
    np.testing.assert_allclose(js.distance_matrix(distance, clouds), expected, 1e-5)
    across = js.distance_matrix(distance, clouds[:3], clouds)
    np.testing.assert_allclose(across, expected[:3], 1e-5)


def test_a_traced_matrix_with_repeats_an_outlier_and_a_bad_set(ot, rng):
    clouds = [np.float32(rng.random((n, 2))) for n in rng.integers(1, 30, 24)]
    clouds[3], clouds[5] = clouds[0], clouds[5] + 1e4
    expected = np.sqrt([[ot.emd2([], [], cdist(x, y) ** 2) for y in clouds] for x in clouds])
    distance, sets = js.distances.Wasserstein(), js.pad(clouds)
    np.testing.assert_allclose(js.distance_matrix(distance, clouds), expected, 1e-5)
    spoilt = sets.with_points(sets.points.at[7, 0].set(np.nan))
    expected[7] = expected[:, 7] = np.nan
    np.testing.assert_allclose(jax.jit(js.distance_matrix)(distance, spoilt), expected, 1e-5)
    nested = jax.vmap(jax.vmap(wasserstein, (None, 0)), (0, None))
    np.testing.assert_allclose(nested(spoilt, spoilt[:9]), expected[:, :9], 1e-5)


def test_parameters_out_of_range_give_nan_under_a_trace(ot, rng):
    x, y = rng.random((2, 5, 2))
    orders, widths = np.array([[0.5, -1, 0, np.nan, np.inf, 1], [0, -1, 0, np.nan, 0, 1]])
    by_order = jax.vmap(lambda p: wasserstein(x, y, p))(orders)
    by_width = jax.vmap(lambda width: optimal_assignment(x, y, width))(widths)
    assert np.isnan([by_order, by_width]).tolist() == [[True] * 5 + [False]] * 2


def test_vmap_over_lengthscales_solves_each_for_itself(rng):
    sets, y, widths = js.pad(rng.random((4, 6, 2))), rng.random((5, 2)), np.array([0.05, 1, 0.05])
    expected = [[optimal_assignment(x, y, width) for x in sets.unpad()] for width in widths]
    values = jax.vmap(lambda width: optimal_assignment(sets, y, width))(widths)
    np.testing.assert_allclose(values, expected, 1e-5)


@given(small_clouds, small_clouds)
def test_transport_bounds_its_relatives(ot, x, y):
    exact = wasserstein(x, y) + 1e-5
    assert js.clouds.bures_wasserstein(x, y) <= exact
    assert np.sqrt(2) * sliced_wasserstein(x, y) <= exact


@pytest.mark.parametrize("p", [1.5])
def test_transport_has_derivatives_in_both_clouds_weights(p, ot, rng, x64):
    x, y = rng.random((6, 2)), rng.random((5, 2))
    distance = jax.jit(lambda a, b: wasserstein(js.PointSet(x, a), js.PointSet(y, b), p))
    check_grads(distance, (rng.random(6), rng.random(5)), 1, ["rev"], eps=1e-7)


def test_transport_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ot", None)
    with pytest.raises(ImportError, match=r"jaxsets\[transport\]"):
        wasserstein([[0.0]], [[1.0]], p=1.25)


@pytest.mark.parametrize("p", [0.5, np.inf])
def test_transport_refuses_other_orders(p):
    with pytest.raises(ValueError, match="p must be a finite number"):
        wasserstein([[0.0]], [[1.0]], p)


@given(small_clouds, small_clouds)
def test_assignment_is_the_best_of_all_injections(x, y):
    widths = np.array([1.0, 2.0])
    gains = np.exp(-cdist(*sorted((x / widths, y / widths), key=len), "sqeuclidean") / 2)
    n, m = gains.shape
    best = max(gains[range(n), columns].sum() for columns in permutations(range(m), n))
    assert optimal_assignment(x, y, widths) == pytest.approx(best, rel=1e-5)


def test_assignment_takes_empty_sets_and_only_whole_points():
    assert optimal_assignment(np.zeros((0, 2)), [[0, 0]], 1) == 0
    halved = js.PointSet([[0, 0]], [0.5])
    with pytest.raises(ValueError, match=r"row 0 has weight 0\.5"):
        optimal_assignment(halved, [[0, 0]], 1)
    assert np.isnan(jax.jit(optimal_assignment)(halved, js.PointSet([[0, 0]]), 1.0))


def test_huge_sets_are_refused():
    huge = np.zeros((20_000, 2))
    with pytest.raises(ValueError, match="past the limit"):
        optimal_assignment(huge, huge, 1)


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.usefixtures("x64")
def test_small_clouds_that_are_solved_together_agree_with_pot(p, rng):
    ot = pytest.importorskip("ot")
    # On a lattice many costs tie, and some are 0. The scales differ from cloud to cloud.
    clouds = [rng.integers(4, size=(n, 2)) * 10.0 ** (n % 3) for n in rng.integers(1, 30, 70)]
    expected = [
        [ot.emd2([], [], np.linalg.norm(x[:, None] - y, axis=-1) ** p) ** (1 / p) for y in clouds]
        for x in clouds[:12]
    ]
    found = js.distance_matrix(js.distances.Wasserstein(p), clouds[:12], clouds)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)
