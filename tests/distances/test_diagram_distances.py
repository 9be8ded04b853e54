import jax
import numpy as np
import pytest

import jaxsets as js
from jaxsets.distances import (
    Bottleneck,
    DiagramSlicedWasserstein,
    DiagramWasserstein,
    EntropicDiagramWasserstein,
    FisherDistance,
    LandscapeDistance,
)
from jaxsets.testing import check_kernel
from tests.persistence import references
from tests.persistence.references import random_bars

inf = np.inf


@pytest.mark.parametrize(
    "distance",
    [
        DiagramWasserstein(2),
        Bottleneck(),
        DiagramSlicedWasserstein(5),
        LandscapeDistance(),
        EntropicDiagramWasserstein(epsilon=0.3),
    ],
    ids=repr,
)
@pytest.mark.usefixtures("unoptimized")
@pytest.mark.slow
def test_conformance(distance, rng):
    check_kernel(distance, [random_bars(rng, n) for n in (4, 0, 3)])


def lowest_eigenvalue(values):
    """Of the centred, negated matrix, as a share of the largest. It is 0 for negative type."""
    centring = np.eye(len(values)) - 1 / len(values)
    spectrum = np.linalg.eigvalsh(-centring @ values @ centring)
    return spectrum[0] / spectrum[-1]


@pytest.mark.parametrize(
    "distance",
    [
        DiagramWasserstein(1),
        Bottleneck(),
        DiagramSlicedWasserstein(5),
        LandscapeDistance(1),
        LandscapeDistance(2),
        LandscapeDistance(inf),
        FisherDistance(0.5),
    ],
    ids=repr,
)
def test_a_random_search_confirms_each_flag_both_ways(distance, rng):
    bars = [random_bars(rng, n, 0.5) for n in rng.integers(1, 5, 96)]
    values = np.asarray(js.distance_matrix(distance, bars), float)
    assert (lowest_eigenvalue(values) > -1e-5) == distance.negative_type
    assert (lowest_eigenvalue(values**2) > -1e-5) == distance.hilbertian


@pytest.mark.parametrize(
    "distance", [Bottleneck(), DiagramWasserstein(), DiagramSlicedWasserstein()], ids=repr
)
def test_the_fit_refuses_rbf_and_says_what_to_use(distance, rng):
    bars = [random_bars(rng, 3) for _ in range(4)]
    with pytest.raises(ValueError, match=r"Use Laplace\(DiagramSlicedWasserstein"):
        js.gp.fit(js.kernels.RBF(distance, scale=1), bars, rng.random(4))


def test_a_matrix_of_matchings_takes_essential_bars(rng):
    bars = [random_bars(rng, n) for n in rng.integers(0, 8, 9)]
    births = rng.random(9)
    endless = [np.r_[f, [[birth, inf]]] for f, birth in zip(bars, births, strict=True)]
    batch = js.diagrams([*endless, bars[0]], essential="keep")
    values = np.asarray(js.distance_matrix(DiagramWasserstein(), batch))
    finite = [[references.wasserstein(f, g) for g in bars] for f in bars]
    np.testing.assert_allclose(values[:9, :9], finite + abs(births[:, None] - births), rtol=1e-5)
    assert values[9].tolist() == [inf] * 9 + [0]


def test_the_sliced_matrix_by_sorting_agrees_with_the_one_by_merging(rng):
    bars = [random_bars(rng, n) for n in [*rng.integers(0, 40, 40), 400]]
    bars[1], bars[2] = bars[0][::-1], bars[3] + 1e-4 * rng.random((len(bars[3]), 1))
    distance = DiagramSlicedWasserstein(7)
    by_sorting = js.distance_matrix(distance, bars)
    by_merging = jax.jit(js.distance_matrix)(distance, js.pad(bars[:-1]))
    np.testing.assert_allclose(by_sorting[:-1, :-1], by_merging, rtol=2e-5)
    np.testing.assert_allclose(by_sorting[-1], [distance(bars[-1], f) for f in bars], rtol=2e-5)
    assert by_sorting[0, 1] == 0


def test_directions_may_be_replaced_by_a_list_or_a_count():
    distance = DiagramSlicedWasserstein().replace(directions=[[1, 0], [0, 2]])
    assert distance([[0, 2]], []) == jax.jit(lambda d: d([[0, 2]], []))(distance) == 1
    assert not js.unconstrain(distance)[0]
    assert not jax.tree.leaves(distance.replace(directions=4))
