"""Values of y that float32 cannot hold, and exact values that contradict each other."""

import jax
import numpy as np
import optax
import pytest

import jaxsets as js
from jaxsets import gp
from jaxsets.kernels import RBF, Count, MeanMap

SETS = list(np.random.default_rng(0).random((40, 5, 2)))
Y = np.array([np.sin(4 * x[:, 0]).sum() for x in SETS])


@pytest.mark.parametrize("fit", [gp.fit, gp.fit_sparse])
def test_a_large_offset_costs_no_digits(fit, tmp_path):
    plain, shifted = (fit(MeanMap(), SETS[:30], offset + Y[:30]) for offset in (0, 1e9))
    js.save(tmp_path / "model", shifted)
    mean, variance = js.load(tmp_path / "model").predict(SETS[30:])
    assert gp.q2(Y[30:], mean - 1e9) > 0.99
    np.testing.assert_allclose(mean - 1e9, plain.predict(SETS[30:]).mean, atol=0.01)
    np.testing.assert_allclose(shifted.covariance(SETS[30:]).diagonal(), variance, atol=1e-4)
    draws = shifted.sample(jax.random.key(0), SETS[30:], (200,))
    np.testing.assert_allclose(draws.mean(0) - 1e9, mean - 1e9, atol=0.05)
    with pytest.raises(ValueError, match=r"y - y\.mean\(\)"):
        jax.jit(shifted.predict)(SETS[0])


def test_the_regressor_is_as_good_with_an_offset():
    regressor = js.sklearn.GaussianProcessRegressor(MeanMap()).fit(SETS[:30], 1e9 + Y[:30])
    assert regressor.score(SETS[30:], 1e9 + Y[30:]) > 0.99
    assert gp.q2(1e9 + Y[:30], regressor.model_.leave_one_out().mean) > 0.99


@pytest.mark.parametrize("build", [gp.fit, gp.fit_sparse, gp.condition])
@pytest.mark.parametrize("kernel", [RBF(js.distances.MMD(0.3), 0.5), MeanMap(0.3)], ids=repr)
def test_contradictory_exact_values_are_named(build, kernel):
    with pytest.raises(ValueError, match=r"Rows (7 and 40|40 and 7) are the same set"):
        build(kernel, [*SETS, SETS[7][::-1]], [*Y, Y[7] + 0.3], noise=0)


def test_repeats_that_agree_or_are_noisy_are_fine():
    sets = [np.zeros((n, 2)) for n in (1, 2, 2, 3)]
    for y, noise in ([1, 2, 2, 3], 0), ([1, 1.9, 2.1, 3], [0, 0.01, 0.01, 0]):
        mean = gp.condition(Count(), sets, y, noise).predict(sets[1]).mean
        assert mean == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(
    "optimizer",
    [optax.noisy_sgd(0.1, key=0), optax.chain(optax.add_noise(0.01, 0.55, 0), optax.adam(0.1))],
)
def test_optimisers_that_hold_a_random_key(optimizer):
    sets = [np.zeros((n, 2)) for n in (1, 2, 3, 5)]
    model = gp.fit(Count(), sets, [10, 20, 30, 50], optimizer=optimizer, steps=40)
    assert model.predict(np.zeros((4, 2))).mean == pytest.approx(40, abs=3)
    starts, box = [[[0.1, 0.1]], [[0.2, 0.1]]], js.sites.Box([0, 0], [1, 1])
    result = js.layout.maximize(
        lambda s: s.points.sum(), starts, box, optimizer=optimizer, steps=60
    )
    np.testing.assert_allclose(np.asarray(result.layout), [[1, 1]], atol=1e-3)
