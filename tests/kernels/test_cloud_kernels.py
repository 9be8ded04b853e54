import numpy as np
import pytest

import jaxsets as js
from jaxsets.distances import Induced
from jaxsets.kernels import RBF, Features, OptimalAssignment, ProbabilityProduct, RelevantFeatures
from jaxsets.testing import check_kernel


@pytest.mark.parametrize(
    "kernel",
    [ProbabilityProduct(0.7, ridge=0.01), RelevantFeatures(), OptimalAssignment()],
    ids=lambda kernel: type(kernel).__name__,
)
@pytest.mark.usefixtures("unoptimized")
def test_conforms(kernel, rng, x64):
    check_kernel(kernel, [rng.random((n, 2)) for n in (7, 3, 5, 6)])


def test_the_assignment_witness_is_indefinite():
    sets = [[[u, v], [-u, -v]] for u, v in [(0.5, 0), (0.5, 0.5), (0, 0.5), (-0.5, 0.5)]]
    kernel = OptimalAssignment(lengthscale=0.5**0.5)
    assert np.linalg.eigvalsh(js.gram(kernel, sets))[0] == pytest.approx(-0.150, abs=5e-4)
    assert not kernel.positive_definite


@pytest.mark.parametrize("kernel", [ProbabilityProduct(), RelevantFeatures(1.0)], ids=repr)
def test_random_search_finds_no_negative_eigenvalue(kernel, rng):
    assert kernel.positive_definite
    for _ in range(12):
        # Small grids give many single points, lines and squares.
        clouds = [rng.integers(3, size=(n, 2)) for n in rng.integers(1, 6, 24)]
        values = np.linalg.eigvalsh(np.asarray(js.gram(kernel, clouds), float))
        assert values[0] > -1e-5 * values[-1]


def test_a_ridge_is_chosen_only_for_singular_clouds(rng):
    clouds = rng.random((2, 3, 2))
    assert ProbabilityProduct().initialize(clouds).ridge is None
    clouds[0, 2] = clouds[0, 1]
    small, large = (ProbabilityProduct().initialize(unit * clouds) for unit in (1, 1000))
    assert large.ridge == pytest.approx(1e6 * small.ridge, rel=1e-5)
    assert set(js.unconstrain(small)[0]) == {"ridge"}


def test_relevance_ignores_units_and_constant_features(rng):
    clouds = rng.random((48, 8, 2))
    clouds -= clouds.mean(1, keepdims=True)
    small, large = (RelevantFeatures().initialize(unit * clouds) for unit in (1, 1000))
    assert {name for name, share in small.relevance.items() if not share} == {
        *("mean[0]", "mean[1]", "count")
    }
    units = 1000.0 ** np.array([1, 1, 2, 2, 0, 0, 0, 0, 0, 1, 1])
    np.testing.assert_allclose(large.lengthscale, units * small.lengthscale, rtol=1e-4)


def test_lengthscales_must_match_the_features():
    with pytest.raises(ValueError, match="have 11 features"):
        RelevantFeatures([1, 2])([[0, 0]], [[1, 1]])


@pytest.mark.usefixtures("unoptimized")
@pytest.mark.slow
def test_a_fit_finds_the_planted_feature(rng):
    clouds = rng.random((96, 8, 2))
    gaps = np.linalg.norm(clouds[:, :, None] - clouds[:, None], axis=-1) + 9 * np.eye(8)
    y = np.sin(12 * gaps.min((1, 2))) + 0.02 * rng.normal(size=96)
    start = RelevantFeatures().initialize(clouds[:48])
    learnt = js.gp.fit(start, clouds[:48], y[:48])
    name, share = next(iter(learnt.kernel.relevance.items()))
    assert name == "min_distance"
    assert share > 0.9
    # The plain kernel has one fitted lengthscale for all the standardised features.
    table = np.asarray(js.clouds.features(clouds)) / start.lengthscale
    plain = js.gp.fit(RBF(Induced(Features(lambda x: x.points[0]))), table[:48, None], y[:48])
    errors = [
        1 - js.gp.q2(y[48:], model.predict(fresh).mean)
        for model, fresh in [(learnt, clouds[48:]), (plain, table[48:, None])]
    ]
    assert errors[0] < 0.2 * errors[1]
