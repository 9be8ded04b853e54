import jax
import numpy as np
import pytest

import jaxsets as js
from jaxsets.matrix import blocks
from tests import definitions

CLOUDS = definitions.clouds(np.random.default_rng(0), 208, 7, 8)
TRAIN, NEW = CLOUDS[:200], CLOUDS[200:]
Y = np.array([np.sin(3 * x[:, 0]).mean() for x in CLOUDS])


def mean_maps(xs, ys, base):
    return definitions.matrix(definitions.mean_map, xs, ys, lengthscale=0.4, base=base)


@pytest.fixture(scope="module")
def model():
    noisy = Y[:200] + np.random.default_rng(1).normal(0, 0.05, 200)
    kernel = js.kernels.MeanMap(0.4)
    return js.gp.fit_sparse(kernel, TRAIN, noisy, subset=8, steps=0), noisy


def test_with_exact_features_the_posterior_is_the_exact_one(model):
    model, noisy = model
    full, mean = model.scale.item() ** 2 * mean_maps(CLOUDS, CLOUDS, "gaussian"), model.prior_mean
    gain = np.linalg.solve(full[:200, :200] + model.noise.item() * np.eye(200), full[:200, 200:]).T
    covariance = full[200:, 200:] - gain @ full[:200, 200:]
    prediction = model.predict(NEW)
    np.testing.assert_allclose(prediction.mean, mean + gain @ (noisy - mean.item()), atol=1e-4)
    np.testing.assert_allclose(prediction.variance, covariance.diagonal(), atol=1e-6)
    np.testing.assert_allclose(model.covariance(NEW), covariance, atol=1e-6)


def test_the_noise_comes_from_all_the_observations(model):
    assert np.sqrt(model[0].noise) == pytest.approx(0.05, rel=0.15)


def test_a_saved_model_predicts_the_same_under_jit(model, tmp_path):
    js.save(tmp_path / "model.jaxsets", model[0])
    loaded = js.load(tmp_path / "model.jaxsets")
    one = jax.jit(lambda model, x: model.predict(x))(loaded, NEW[0])
    assert one.mean.shape == ()
    np.testing.assert_allclose(one.mean, model[0].predict(NEW).mean[0], atol=1e-5)


def test_inducing_sets_give_the_projected_process(monkeypatch):
    monkeypatch.setattr(blocks, "SETS_PER_BLOCK", 8)
    kernel, sets = js.kernels.MeanMap(0.4, base="matern32"), TRAIN[:17]
    noise, y = np.r_[np.linspace(0.001, 0.01, 16), np.inf], np.r_[Y[:16], 1e6]
    model = js.gp.fit_sparse(kernel, sets, y, inducing=sets[:8], subset=8, steps=0, noise=noise)

    full = model.scale.item() ** 2 * mean_maps(sets[:16] + NEW, sets[:16] + NEW, "matern32")
    projected = full[:, :8] @ np.linalg.solve(full[:8, :8], full[:8])
    missed = (full - projected).diagonal()
    observed = projected[:16, :16] + np.diag(noise[:16] + missed[:16].mean())
    gain, mean = np.linalg.solve(observed, projected[:16, 16:]).T, model.prior_mean.item()
    prediction = model.predict(NEW)
    np.testing.assert_allclose(prediction.mean, mean + gain @ (y[:16] - mean), atol=1e-4)
    variance = (full[16:, 16:] - gain @ projected[:16, 16:]).diagonal()
    np.testing.assert_allclose(prediction.variance, variance, rtol=1e-2)


@pytest.mark.parametrize("option", [{"inducing": 0}, {"inducing": 2.5}, {"subset": -1}])
def test_a_bad_count_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        js.gp.fit_sparse(js.kernels.Count(), NEW, Y[:8], **option)
