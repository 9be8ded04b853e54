"""Diagrams with a column of dimensions, against the same function on each dimension alone."""

import functools

import jax
import numpy as np
import pytest

import jaxsets as js
import jaxsets.sklearn as sk
from jaxsets import distances, persistence

pytestmark = pytest.mark.usefixtures("unoptimized")
CASES = {
    "W2": (functools.partial(persistence.wasserstein, p=2), distances.DiagramWasserstein(2), 2),
    "bottleneck": (persistence.bottleneck, distances.Bottleneck(), np.inf),
    "sliced": (
        functools.partial(persistence.sliced_wasserstein, directions=4),
        distances.DiagramSlicedWasserstein(4),
        1,
    ),
    "landscape": (persistence.landscape_distance, distances.LandscapeDistance(), 2),
    "Fisher": (
        functools.partial(persistence.fisher, bandwidth=0.3),
        distances.FisherDistance(0.3),
        1,
    ),
    "entropic": (persistence.entropic_wasserstein, distances.EntropicDiagramWasserstein(), 1),
}


@pytest.fixture
def diagrams(rng):
    labels = [0, 1, 0, 1, 2], [1, 0, 0, 1, 1], [0, 0, 0, 0, 0]
    return np.array([np.c_[np.sort(rng.random((5, 2))), own] for own in labels])


def part(diagram, k):
    return diagram[diagram[:, 2] == k, :2]


@pytest.mark.parametrize("name", CASES)
def test_a_distance_is_the_norm_of_those_in_each_dimension(diagrams, name):
    (function, distance, p), (f, g, _) = CASES[name], diagrams
    expected = np.linalg.norm([function(part(f, k), part(g, k)) for k in range(3)], p)
    assert js.distance_matrix(distance, diagrams)[0, 1] == pytest.approx(expected, rel=1e-4)
    assert function(f, g) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", ["W2", "sliced"])
def test_the_gradient_under_jit_matches_differences(diagrams, name, rng):
    (function, _, _), (f, g, _), way = (
        CASES[name],
        diagrams,
        rng.normal(size=(5, 3)) * [1e-3, 1e-3, 0],
    )
    gradient = np.asarray(jax.jit(jax.grad(function))(f, g))
    assert (gradient * way).sum() == pytest.approx(
        float(function(f + way, g) - function(f - way, g)) / 2, 0.02
    )
    assert not gradient[:, 2].any()


def test_bars_match_only_within_their_dimension():
    f, g = [[0, 9, 0], [0, 5, 1], [1, np.inf, 0]], [[0, 9, 1], [0, 5, 0], [2, np.inf, 0]]
    found = persistence.matching(f, g)
    assert (found.distance, found.forward.tolist()) == (9, [1, 0, 2])
    g[2][2] = 1
    assert persistence.matching(f, g).distance == persistence.bottleneck(f, g) == np.inf
    with pytest.raises(ValueError, match="the bar's dimension, from 0 to 3"):
        persistence.wasserstein(f, [[0, 1, 0.5]])


@pytest.mark.parametrize(
    "make", [sk.BettiCurve, sk.PersistenceImage, lambda: sk.FeatureTransformer(persistence.entropy)]
)
def test_a_vectoriser_joins_a_vector_for_each_dimension(diagrams, make):
    expected = np.hstack([make().fit_transform([part(f, k) for f in diagrams]) for k in range(3)])
    fitted = make().fit(list(diagrams))
    np.testing.assert_allclose(fitted.transform(diagrams), expected, rtol=1e-4, atol=1e-6)
    assert len(fitted.get_feature_names_out()) == expected.shape[1]
