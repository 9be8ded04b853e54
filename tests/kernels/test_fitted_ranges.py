"""What lies outside the range that `initialize` saw, or between its samples, is not passed over."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxsets as js
from experiments.benchmarks.inputs import read_shrec
from jaxsets import sklearn
from jaxsets.distances import Induced
from jaxsets.kernels import Landscape, LogImage, PositionSpectrum
from jaxsets.persistence import sampling
from tests.persistence import references

TRAINING = [[[0, 2], [0.5, 1.5]], [[0.2, 1.8]], [[0, 1], [1, 2]]]
ONE_BAR_EACH = [[[0, 100]], [[1, 1.4]], [[2.1, 2.4]]]


def assert_within_a_percent(values, exact):
    norms = np.sqrt(np.diagonal(exact))
    assert (np.abs(np.asarray(values) - exact) <= 0.01 * np.outer(norms, norms)).all()


@pytest.mark.parametrize("bars", [[[5, 9]], [[1, 1.01]], [[0, 2]] * 9], ids=str)
def test_a_sampled_landscape_refuses_what_it_would_miss(bars):
    distance = Induced(Landscape(100)).initialize(TRAINING)
    with pytest.raises(ValueError, match=r"x: diagram would be over 1% off.*exact kernel"):
        distance(bars, [])
    assert np.isnan(jax.jit(lambda f: distance(f, []))(js.PointSet(bars)))


def test_a_sampled_landscape_has_room_for_somewhat_larger_diagrams():
    distance = Induced(Landscape(100)).initialize(TRAINING)
    assert distance([[-0.4, 2.4]], []) == pytest.approx((2.8**3 / 12) ** 0.5, rel=0.005)


def test_a_window_that_the_user_chose_stays():
    kernel = Landscape(100, start=0, stop=1).initialize(TRAINING)
    assert kernel([[0, 9]], [[0, 9]]) == pytest.approx(1 / 3, rel=1e-3)


def test_a_sampled_landscape_resolves_every_diagram_that_it_saw():
    exact = [
        [references.landscape_product(*np.array([f, g])) for g in ONE_BAR_EACH]
        for f in ONE_BAR_EACH
    ]
    assert_within_a_percent(js.gram(Landscape(100).initialize(ONE_BAR_EACH), ONE_BAR_EACH), exact)


def test_shrec_s_diagrams_of_very_different_sizes(shared):
    bars = read_shrec(shared / "data/shrec14/shrec14_synthetic_hks.npz", 10)[0][::30]
    sampled = js.gram(Landscape(100).initialize(bars), bars)
    assert_within_a_percent(sampled, np.asarray(js.gram(Landscape(), bars)))


@given(st.integers(0, 999), st.integers(3, 200), st.integers(1, 6))
def test_the_bounds_on_what_samples_miss(seed, count, levels):
    rng = np.random.default_rng(seed)
    bars = np.c_[rng.uniform(-0.2, 1, 6), rng.exponential(0.3, 6)].cumsum(1)
    step, f = 1 / count, js.PointSet.unchecked(bars, np.ones(6))
    t = step * (np.arange(count) + 0.5)
    tents = np.sort(np.minimum(t - bars[:, :1], bars[:, 1:] - t).clip(0), 0)[::-1][:levels]
    error = abs((tents**2).sum() * step - references.landscape_product(bars, bars))
    bound = sampling.between_samples(f, step) + sampling.outside(f, 0, 1, step)
    assert error <= 1.01 * (bound + sampling.below(f, levels, step)) * step**3


def test_the_vectors_of_short_bars_are_not_zero():
    vectorizer = sklearn.Landscape()
    vectors = vectorizer.fit_transform(ONE_BAR_EACH)
    norms = (vectors**2).sum(1) * np.diff(vectorizer.times_)[0]
    np.testing.assert_allclose(norms, np.diff(ONE_BAR_EACH).ravel() ** 3 / 12, rtol=0.01)


@pytest.mark.parametrize("kind", [sklearn.Landscape, sklearn.Silhouette, sklearn.BettiCurve])
def test_a_curve_too_coarse_for_a_diagram_is_refused(kind):
    with pytest.raises(ValueError, match="Diagram 1 falls between the samples"):
        kind(resolution=100).fit(ONE_BAR_EACH)


@pytest.mark.parametrize("kind", [sklearn.Landscape, sklearn.BettiCurve, sklearn.Silhouette])
def test_vectorisers_refuse_a_diagram_beyond_their_grid(kind):
    vectorizer = kind().fit(TRAINING)
    assert vectorizer.transform([[[0.1, 2.1]]]).any()
    with pytest.raises(ValueError, match="Diagram 1 lies outside"):
        vectorizer.transform([[[0, 1]], [[5, 9]]])


@pytest.mark.parametrize(
    ("f", "g"), [([0, 3], [0, 3000]), ([50, 51], [5e3, 5001]), ([-90, -89], [-9e3, -8999])]
)
def test_bars_far_apart_beyond_a_log_image_stay_apart(f, g):
    distance = Induced(LogImage()).initialize(TRAINING)
    assert distance([f], [g]) > distance([[0, 1]], [[0, 2]])


def test_a_point_outside_the_box_is_not_its_mirror_image():
    distance = Induced(PositionSpectrum()).initialize(TRAINING)
    assert distance([[1.5, 1.5]], [[0.5, 1.5]]) > distance([[0.2, 1.5]], [[0.5, 1.5]])
