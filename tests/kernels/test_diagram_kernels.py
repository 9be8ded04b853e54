import numpy as np
import pytest

import jaxsets as js
from jaxsets.kernels import Fisher, Landscape, ScaleSpace, WeightedGaussian
from jaxsets.testing import check_kernel
from jaxsets.weights import Arctan, Power
from tests.persistence import references
from tests.persistence.references import random_bars


@pytest.fixture
def bars(rng):
    return [random_bars(rng, n) for n in (4, 0, 3)]


@pytest.mark.parametrize(
    "kernel", [Landscape(), Landscape(16), WeightedGaussian(), Fisher()], ids=repr
)
@pytest.mark.usefixtures("unoptimized")
@pytest.mark.slow
def test_conformance(kernel, bars):
    check_kernel(kernel, bars)


@pytest.mark.parametrize(
    "kernel", [WeightedGaussian(), Fisher(), ScaleSpace(weight=Power())], ids=repr
)
def test_initialize_removes_the_unit(kernel, bars):
    def cosine(f, _, g):
        chosen = kernel.initialize([f, g])
        return chosen(f, g) / np.sqrt(chosen(f, f) * chosen(g, g))

    np.testing.assert_allclose(cosine(*(1e3 * f for f in bars)), cosine(*bars), rtol=1e-4)


def test_the_grid_route_of_the_weighted_gaussian_is_the_direct_sum(rng):
    bars = [random_bars(rng, 64) for _ in range(48)]
    kernel, points = WeightedGaussian(0.1), np.array(bars)
    weights = np.arctan(points[..., 1] - points[..., 0])
    terms = np.exp(-((points[:, :, None] - points[0]) ** 2).sum(-1) / 0.02)
    expected = np.einsum("si,sij,j->s", weights, terms, weights[0])
    np.testing.assert_allclose(np.asarray(js.gram(kernel, bars))[0], expected, rtol=1e-5)


def test_sampled_landscapes_approach_the_exact_ones_far_from_the_origin(rng):
    bars = [np.round(64 * random_bars(rng, 8, 0.5)) / 4 + 2**20 for _ in range(3)]
    exact = np.array(
        [[references.landscape_product(f - 2**20, g - 2**20) for g in bars] for f in bars]
    )
    errors = [
        np.abs(js.gram(Landscape(n).initialize(bars), bars) / exact - 1).max() for n in (30, 900)
    ]
    assert errors[1] < 1e-4 < errors[0] < 0.05


def test_the_fisher_kernel_is_not_positive_definite(rng):
    bars = [random_bars(rng, n, 0.5) for n in rng.integers(1, 5, 64)]
    kernel = Fisher(bandwidth=0.5, scale=10)
    assert np.linalg.eigvalsh(np.asarray(js.gram(kernel, bars), float))[0] < -1e-3
    with pytest.raises(ValueError, match=r"not positive definite\. Use ScaleSpace"):
        js.gp.fit(kernel, bars, rng.random(64))


@pytest.mark.parametrize("exponent", [0.5, 1, 3])
def test_the_weights_follow_their_formulas(exponent):
    spans = np.array([0, 1e-3, 0.5, 2, 7, 1e9], "float32")
    powers = (spans.astype(float) / 2) ** exponent
    np.testing.assert_allclose(Power(exponent, 2)(spans), powers, rtol=1e-5)
    np.testing.assert_allclose(Arctan(exponent, 2)(spans), np.arctan(powers), rtol=1e-5)


@pytest.mark.usefixtures("unoptimized")
def test_the_fit_finds_a_planted_exponent(rng):
    bars = [np.c_[rng.random(8), rng.uniform(0.3, 1.5, 8)].cumsum(1) for _ in range(64)]
    y = np.array([(references.lifetimes(f) ** 3 * np.cos(2 * f[:, 0])).sum() for f in bars])
    weighted = js.gp.fit(WeightedGaussian(np.array([0.5, 5.0]), Power()), bars, y)
    found = {name: value for name, value, _ in js.parameters.hyperparameters(weighted.kernel)}
    exponent = next(value for name, value in found.items() if name.endswith("exponent"))
    assert float(exponent) == pytest.approx(3, abs=0.1)
