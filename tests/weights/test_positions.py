import numpy as np
import pytest

import jaxsets as js
from jaxsets.distances import MMD
from jaxsets.kernels import RBF
from jaxsets.weights import Region


def test_the_weight_is_a_bump_on_a_background(rng):
    region = Region([1, 2], extent=[1, 3], background=0.2, shift=[0.5, 0], unit=2)
    points = rng.normal(size=(5, 2))
    expected = 0.2 + np.exp(-(((points - [2, 2]) / [1, 3]) ** 2).sum(1) / 2)
    np.testing.assert_allclose(region(points), expected, rtol=1e-5)
    np.testing.assert_array_equal(region.centre, [2, 2])


def test_a_fixed_start_holds_the_centre(rng):
    def free(region):
        return set(js.unconstrain(region.initialize(rng.random((3, 4, 2))))[0])

    assert free(Region()) == free(Region([0, 0])) == {"extent", "background", "shift"}
    assert free(Region(js.fixed([0, 0]))) == {"extent", "background"}


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="no value for around, extent"):
        Region()(np.zeros((1, 2)))
    with pytest.raises(ValueError, match=r"around has shape \(3,\)"):
        Region([0, 0, 0], 1)(np.zeros((1, 2)))


@pytest.mark.slow
def test_a_fit_finds_the_planted_region_in_any_coordinates(rng):
    clouds, centre = rng.random((96, 16, 2)), np.array([0.7, 0.3])
    weights = 0.01 + np.exp(-((clouds - centre) ** 2).sum(-1) / (2 * 0.15**2))
    y = np.average(np.sin(clouds @ [6, 4]), 1, weights) + 0.02 * rng.normal(size=96)

    def fit(distance, sets):
        model = js.gp.fit(RBF(distance), sets[:48], y[:48])
        return model.kernel.distance.weight, 1 - js.gp.q2(y[48:], model.predict(sets[48:]).mean)

    plain_error = fit(MMD(), clouds)[1]
    for unit, origin in (1, 0), (2000, np.array([420_000, 6_100_000])):
        region, error = fit(MMD(weight=Region()), unit * clouds + origin)
        np.testing.assert_allclose((region.centre - origin) / unit, centre, atol=0.04)
        assert region.extent / unit == pytest.approx(0.15, abs=0.03)
        assert error < 0.2 * plain_error
