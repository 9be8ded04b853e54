import jax
import numpy as np
import pytest
from scipy.stats import multivariate_normal

import jaxsets as js
from jaxsets import gp
from jaxsets.distances import MMD
from jaxsets.kernels import RBF, Count, MeanMap, from_function
from tests import definitions

RNG = np.random.default_rng(5)
TRAIN = definitions.clouds(RNG, 24, 20, 64)
# The last two reach far beyond the grid that the training sets need.
NEW = [*definitions.clouds(RNG, 3, 5, 30), 4 * RNG.random((30, 2)), 9 + RNG.random((30, 2))]
Y, NOISE = RNG.normal(size=24), RNG.uniform(0.01, 0.1, 24)
KERNEL = RBF(MMD(0.3), 0.4, 2.0) + MeanMap(0.5)


def reference_gram(sets):
    k = definitions.matrix(definitions.mean_map, sets, lengthscale=0.3)
    rbf = 2 * np.exp(-(k.diagonal()[:, None] + k.diagonal() - 2 * k) / (2 * 0.4**2))
    return rbf + definitions.matrix(definitions.mean_map, sets, lengthscale=0.5)


K = reference_gram(TRAIN + NEW)
INVERSE = np.linalg.inv(K[:24, :24] + np.diag(NOISE))
MEAN, COVARIANCE = K[24:, :24] @ INVERSE @ Y, K[24:, 24:] - K[24:, :24] @ INVERSE @ K[:24, 24:]


def test_the_posterior_is_the_textbook_one(dtype):
    close = {"atol": 1e-4 if dtype is np.float32 else 1e-8}
    model = gp.condition(KERNEL, TRAIN, Y, NOISE)
    mean, variance = model.predict(NEW)
    np.testing.assert_allclose(mean, MEAN, **close)
    np.testing.assert_allclose(variance, COVARIANCE.diagonal(), **close)
    np.testing.assert_allclose(model.covariance(NEW), COVARIANCE, **close)
    assert mean.dtype == dtype


def test_one_set_gives_scalars_and_a_gradient():
    model = gp.condition(KERNEL, TRAIN, Y, NOISE)
    slope = jax.jit(jax.value_and_grad(lambda points, model: model.predict(points).mean))
    value, gradient = slope(NEW[0], model)
    assert value.shape == () and value == pytest.approx(MEAN[0], abs=1e-4)
    step = 1e-5 * RNG.normal(size=NEW[0].shape)
    ends = reference_gram([*TRAIN, NEW[0] + step, NEW[0] - step])[24:, :24] @ INVERSE @ Y
    assert (gradient * step).sum() == pytest.approx((ends[0] - ends[1]) / 2, rel=2e-3)


@pytest.mark.usefixtures("unoptimized")
def test_condition_is_pure():
    posterior = jax.jit(lambda *given: gp.condition(*given).predict(NEW).mean)
    np.testing.assert_allclose(posterior(KERNEL, js.pad(TRAIN), Y, NOISE), MEAN, atol=1e-4)


def test_leaving_one_out_is_infinite_noise_on_it():
    loo = gp.condition(KERNEL, TRAIN, Y, NOISE).leave_one_out()
    without = gp.condition(KERNEL, TRAIN, Y, np.r_[np.inf, NOISE[1:]]).predict(
        [TRAIN[0][:30], *TRAIN[:1]]
    )
    weights = np.linalg.solve(K[1:24, 1:24] + np.diag(NOISE[1:]), K[1:24, 0])
    expected = pytest.approx([weights @ Y[1:], K[0, 0] - weights @ K[1:24, 0]], abs=1e-4)
    assert [loo.mean[0], loo.variance[0]] == expected
    assert [without.mean[1], without.variance[1]] == expected


def test_samples_have_the_posterior_moments():
    draws = gp.condition(KERNEL, TRAIN, Y, NOISE).sample(jax.random.key(0), NEW, (20_000,))
    np.testing.assert_allclose(draws.mean(0), MEAN, atol=0.05)
    np.testing.assert_allclose(np.cov(draws.T), COVARIANCE, atol=0.1)


@pytest.mark.usefixtures("unoptimized")
def test_the_likelihood_and_its_gradient(x64):
    def reference(variance, y, noise):
        counts = np.array([len(x) for x in TRAIN])
        return multivariate_normal(
            cov=variance * np.outer(counts, counts) + noise * np.eye(24)
        ).logpdf(y)

    ours = jax.value_and_grad(
        lambda v, y, n: gp.log_marginal_likelihood(Count(v), TRAIN, y, n), (0, 1, 2)
    )
    point, h = (0.01, Y, 0.5), 1e-7
    value, gradient = jax.jit(ours)(*point)
    assert value == pytest.approx(reference(*point), rel=1e-10)
    for i, slope in enumerate(gradient):
        ahead, behind = (
            reference(*(p + s * (k == i) for k, p in enumerate(point))) for s in (h, -h)
        )
        assert slope.sum() == pytest.approx((ahead - behind) / (2 * h), rel=1e-4)


def test_duplicates_without_noise_are_interpolated():
    mean, variance = gp.condition(KERNEL, TRAIN[:12] * 2, np.tile(Y[:12], 2), 0.0).predict(
        TRAIN[:12]
    )
    np.testing.assert_allclose(mean, Y[:12], atol=1e-2)
    assert (variance >= 0).all() and (variance < 1e-4).all()


def test_a_failed_factorisation_is_an_error():
    indefinite = from_function(lambda x, y: 1.0 + (x.count - y.count) ** 2)
    for call in gp.condition, gp.log_marginal_likelihood:
        with pytest.raises(ValueError, match="far from positive definite"):
            call(indefinite, TRAIN, Y, 1e-3)


def test_q2():
    assert gp.q2(1e9 + np.array([[1.0], [2.0], [3.0]]), 1e9 + np.array([1.0, 2.0, 4.0])) == 0.5
    with pytest.raises(ValueError, match="constant"):
        gp.q2([1, 1], [1, 2])
