import itertools

import jax
import numpy as np
import pytest

import jaxsets as js
from jaxsets.kernels import PairSpectrum, for_layouts
from jaxsets.testing import check_kernel
from tests import definitions


def test_the_pair_spectrum_is_its_formula(rng):
    x, expected = rng.random((6, 2)), np.zeros((8, 49))
    for p, q in itertools.combinations(x, 2):
        r, waves = np.linalg.norm(p - q) / 0.1, 2 * np.arctan2(*(p - q)[::-1]) * np.arange(1, 25)
        radial = np.cos(np.pi * np.arange(8) * np.log1p(r) / np.log1p(15)) / (1 + r)
        expected += np.outer(radial, np.r_[1, np.cos(waves), np.sin(waves)])
    digest = jax.jit(lambda kernel, x: kernel.structure().precompute(x))
    found = digest(PairSpectrum(spacing=0.25, reach=1.5), js.PointSet(x))
    np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.usefixtures("unoptimized")
@pytest.mark.slow
def test_conformance(rng):
    site = js.sites.Box([0, 0], [1, 1], fixed=[[1.1, 0.5]])
    check_kernel(for_layouts(site), definitions.clouds(rng, 4, 1, 6))


@pytest.mark.usefixtures("unoptimized")
def test_gradients_are_finite_at_coincident_points(rng):
    kernel = for_layouts(js.sites.Box([0, 0], [1, 1])).initialize(definitions.clouds(rng, 4, 1, 6))
    assert np.isfinite(jax.jit(jax.grad(lambda x: kernel(x, x)))(np.full((3, 2), 0.5))).all()


@pytest.mark.slow
def test_one_fit_and_one_climb_beat_the_training_layouts():
    site = js.sites.Disc(centre=(0, 0), radius=1300, min_spacing=260)
    layouts = site.sample(jax.random.key(7), count=300, n=16)
    energy = js.problems.iea37_energy(layouts)
    model = js.gp.fit(js.kernels.PairSpectrum(), layouts, energy)
    result = js.layout.maximize(lambda layout: model.predict(layout).mean, layouts[:8], site)
    assert js.problems.iea37_energy(result.layout) > energy.max() + 20_000
    assert site.feasible(result.layout)


@pytest.mark.parametrize("dimension", [1, 3])
@pytest.mark.slow
def test_repulsion_on_a_terrain_in_other_dimensions(dimension):
    site = js.sites.Box([0] * dimension, [100] * dimension, min_spacing=3)
    layouts = site.sample(jax.random.key(0), 256, (6, 8))

    def energy(x):
        gaps = np.linalg.norm(x[:, None] - x, axis=-1)[np.triu_indices(len(x), 1)]
        return (10 / gaps).sum() + 0.3 * np.sin(x[:, 0] / 20).sum()

    y = np.array([energy(x) for x in layouts.unpad()])
    model = js.gp.fit(for_layouts(site), layouts[:192], y[:192])
    assert js.gp.q2(y[192:], model.predict(layouts[192:]).mean) > 0.98
