import jax
import numpy as np
import optax
import pytest

import jaxsets as js
from jaxsets import gp
from jaxsets.distances import MMD
from jaxsets.kernels import RBF, Count, MeanMap
from tests import definitions

RNG = np.random.default_rng(6)
SETS = definitions.clouds(RNG, 96, 4, 8)
TRUTH = np.array([np.sin(4 * x[:, 0]).mean() + np.cos(3 * x[:, 1]).mean() for x in SETS])
Y = TRUTH + 0.02 * RNG.normal(size=96)


def fit(kernel=None, sets=SETS[:64], y=Y[:64], **options):
    return gp.fit(kernel or RBF(MMD()), sets, y, **options)


def test_the_fit_predicts_and_finds_the_noise():
    model = fit()
    assert gp.q2(TRUTH[64:], model.predict(SETS[64:]).mean) > 0.99
    assert np.sqrt(model.noise[0]) == pytest.approx(0.02, rel=0.4)
    assert (model.predict(SETS[:32]).variance >= 0).all()


def test_metres_on_a_map_give_the_same_model(dtype):
    on_map = [[420_000, 6_100_000] + 8000 * x for x in SETS]
    mean = fit(sets=on_map[:64], y=1e9 + 1e6 * Y[:64, None]).predict(on_map[64:]).mean
    # In float32 the map rounds the points, so the fits agree to the noise, 0.02, and no further.
    tolerance = 0.02 if dtype is np.float32 else 1e-3
    np.testing.assert_allclose((mean - 1e9) / 1e6, fit().predict(SETS[64:]).mean, atol=tolerance)


@pytest.mark.parametrize(("optimizer", "steps"), [(optax.adam(0.1), 200), (optax.lbfgs(), 25)])
def test_optax_reaches_the_same_optimum(optimizer, steps):
    expected = float(fit(MeanMap(1)).kernel.lengthscale)
    assert abs(expected - 1) > 0.1
    found = fit(MeanMap(1), optimizer=optimizer, steps=steps).kernel.lengthscale
    assert found == pytest.approx(expected, rel=0.05)


def test_a_fit_escapes_a_hopeless_start():
    assert gp.q2(TRUTH[64:], fit(RBF(MMD(), 0.02)).predict(SETS[64:]).mean) > 0.99


def test_random_starts_are_reproducible_and_lose_nothing():
    first, second = (fit(key=jax.random.key(1)).predict(SETS[64:]).mean for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert gp.q2(TRUTH[64:], first) > 0.99


def test_fixed_values_and_known_noise_stay():
    noise = np.linspace(1e-3, 2e-3, 64)
    model = fit(RBF(MMD(js.fixed(0.25))), noise=noise)
    assert model.kernel.distance.lengthscale == 0.25
    np.testing.assert_allclose(model.noise, noise, rtol=1e-5)


def test_a_grid_follows_the_bandwidth(rng):
    sets = definitions.clouds(rng, 128, 30, 48, 1)
    y = np.array([np.sin(40 * x).mean() for x in sets])
    model = fit(MeanMap(0.15), sets[:96], y[:96])
    assert type(model.training.plan.route).__name__ == "OnGrid"
    assert gp.q2(y[96:], model.predict(sets[96:]).mean) > 0.99


@pytest.mark.parametrize(
    ("sets", "y", "expected"),
    [
        (SETS[:32] * 2, np.tile(TRUTH[:32], 2), TRUTH[0]),
        (SETS[:64], np.full(64, 0.1), 0.1),
        (SETS[:1] * 64, np.arange(64) % 2, 0.5),
        (SETS[:1], [3.0], 3.0),
    ],
    ids=["duplicates", "constant", "one set many times", "one observation"],
)
def test_degenerate_data_gives_a_usable_model(sets, y, expected):
    mean, variance = fit(sets=sets, y=y).predict(SETS[:32])
    assert mean[0] == pytest.approx(expected, abs=0.02)
    assert np.isfinite(mean).all() and (variance >= 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.where(np.arange(64) == 17, np.nan, 1)}, "nan in row 17"),
        ({"y": Y}, r"\(96,\), but there are 64 sets"),
        ({"noise": -1.0}, "noise is a variance"),
        ({"sets": [], "y": []}, "at least one observation"),
        ({"sets": SETS[:1] * 10**6}, "1,000,000 sets"),
        ({"kernel": Count() + RBF(js.distances.DiagramSlicedWasserstein())}, "RBF.*Use Laplace"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        fit(**options)
