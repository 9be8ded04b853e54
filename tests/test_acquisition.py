import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from jaxsets import acquisition, pareto
from jaxsets.gp import Prediction

SCORES = np.array([-1e4, -300, -40, -8, -2.51, -2.49, -1, 0, 3, 50])


def log_improvement_by_quadrature(z):
    if z > 0:
        return np.log(z * stats.norm.cdf(z) + stats.norm.pdf(z))
    scale = 1 / (1 - z)
    area = integrate.quad(lambda u: u * np.exp(z * scale * u - (scale * u) ** 2 / 2), 0, np.inf)[0]
    return stats.norm.logpdf(z) + np.log(area * scale**2)


def test_log_expected_improvement_holds_far_into_the_tail(dtype):
    ours = acquisition.log_expected_improvement(Prediction(dtype(2 * SCORES + 1), dtype(4)), 1.0)
    expected = np.log(2) + np.array([log_improvement_by_quadrature(z) for z in SCORES])
    np.testing.assert_allclose(ours, expected, rtol=1e-5 if dtype is np.float32 else 1e-8)


@pytest.mark.parametrize("variance", [0.0, 1e-30, 1.0])
def test_a_higher_mean_is_always_better(variance):
    def total(mean, variance):
        return acquisition.log_noisy_expected_improvement(Prediction(mean, variance), 0, 0.1).sum()

    slopes = jax.grad(total, (0, 1))(SCORES[SCORES != 0], jnp.full(len(SCORES) - 1, variance))
    assert np.isfinite(slopes).all() and (slopes[0] > 0).all()


def test_noise_only_lowers_the_expected_improvement():
    prediction = Prediction(SCORES[4:], 1.0)
    plain = acquisition.log_expected_improvement(prediction, 0)
    exact, noisy = (acquisition.log_noisy_expected_improvement(prediction, 0, v) for v in (0, 1))
    np.testing.assert_allclose(exact, plain, atol=1e-6)
    np.testing.assert_allclose(noisy - plain, np.log(1 - 0.5**0.5), atol=1e-5)


def test_thompson_draws_have_the_posteriors_moments():
    covariance = jnp.array([[2.0, 1.0], [1.0, 1.0]])
    prediction = Prediction(jnp.array([1.0, -1.0]), covariance.diagonal())
    keys = jax.random.split(jax.random.key(0), 20_000)
    draws = jax.vmap(lambda key: acquisition.thompson_sample(prediction, key, covariance))(keys)
    np.testing.assert_allclose(draws.mean(0), prediction.mean, atol=0.04)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.06)


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), max_size=8))
def test_hypervolume_counts_the_dominated_cells(rows):
    cells = np.indices((4, 4, 4)).reshape(3, -1).T
    dominated = (np.reshape(rows, (-1, 1, 3)) > cells).all(-1).any(0)
    assert pareto.hypervolume(rows, [0, 0, 0]) == dominated.sum()


def test_expected_hypervolume_improvement_matches_simulation(rng):
    front, floor = np.array([[1.0, 3.0], [2.0, 2.0], [3.0, 0.5]]), [0, 0]
    mean, variance = np.array([2.0, 1.8]), np.array([0.5, 1.0])
    draws = mean + np.sqrt(variance) * stats.norm.ppf(stats.qmc.Sobol(2, seed=0).random(512))
    gains = [pareto.hypervolume([*front, draw], floor) for draw in draws]
    ours = acquisition.log_expected_hypervolume_improvement(
        Prediction(mean, variance), *pareto.open_boxes(front, floor)
    )
    assert np.exp(ours) == pytest.approx(np.mean(gains) - pareto.hypervolume(front, floor), 0.02)


def test_a_large_offset_in_float64_costs_no_digits():
    plain = Prediction(np.array([0.25, -1.5]), np.array([1.0, 0.25]))
    far, key = plain._replace(mean=plain.mean + 1e9), jax.random.key(0)
    for fn in acquisition.log_expected_improvement, acquisition.log_probability_of_improvement:
        np.testing.assert_allclose(fn(far, 1e9 + 0.5), fn(plain, 0.5), rtol=1e-6)
    np.testing.assert_allclose(acquisition.upper_confidence_bound(far) - 1e9, [2.25, -0.5])
    draws = [acquisition.thompson_sample(prediction, key) for prediction in (far, plain)]
    np.testing.assert_allclose(draws[0] - 1e9, draws[1], atol=1e-6)
