"""Barycentres, k-means, and diagrams that are learnt by gradient."""

import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import jaxsets as js
from jaxsets.persistence import barycentre, project, wasserstein
from jaxsets.sklearn import DiagramKMeans


def energy(mean, diagrams):
    return np.mean([float(wasserstein(mean, f, p=2, ground=2)) ** 2 for f in diagrams])


def drawn(rng, count, most):
    return [np.sort(rng.random((rng.integers(most + 1), 2))) for _ in range(count)]


@given(st.integers(0, 2**32 - 1), st.floats(0, 1))
def test_the_mean_of_two_lies_on_a_shortest_path_between_them(seed, t):
    f, g = drawn(np.random.default_rng(seed), 2, 8)
    mean, gap = barycentre([f, g], [1 - t, t]), wasserstein(f, g, 2, 2)
    found = [wasserstein(mean, end, 2, 2) for end in (f, g)]
    np.testing.assert_allclose(found, [t * gap, (1 - t) * gap], atol=1e-5)


@pytest.mark.parametrize("count", [3, 8, 30])
def test_the_energy_is_no_higher_than_gudhi_s_which_cannot_lower_it(rng, count):
    theirs = pytest.importorskip("gudhi.wasserstein.barycenter").lagrangian_barycenter
    diagrams = drawn(rng, count, 12)
    ours = energy(mean := barycentre(diagrams).unpad(), diagrams)
    for start in (0, 1, 2, mean.astype(float)):
        assert ours <= energy(theirs(diagrams, init=start), diagrams) * (1 + 1e-5)


def test_each_dimension_has_its_own_mean_and_an_empty_diagram_shrinks_it():
    assert barycentre([[[0, 4, 0], [0, 8, 1]], [[0, 6, 0]]]).unpad().tolist() == [
        [0, 5, 0],
        [2, 6, 1],
    ]
    assert barycentre([[], []]).count == 0


@pytest.mark.parametrize(
    ("diagrams", "weights", "message"),
    [
        ([], None, "at least one"),
        ([[[0, np.inf]]], None, "essential bar"),
        ([[[0, 1]]], [1, 1], "weights must be 1 numbers"),
        ([[[0, 1]], [[0, 2]]], [1, -1], "at least 0"),
    ],
)
def test_bad_input_is_named(diagrams, weights, message):
    with pytest.raises(ValueError, match=message):
        barycentre(diagrams, weights)


def test_k_means_finds_planted_clusters_and_their_centres(rng):
    centres, labels = [[[0, 3]], [[0, 3], [1, 5]], [[4, 8]]], np.arange(30) % 3
    noise = [f * [0.2, 0.2] for f in drawn(rng, 30, 5)]
    diagrams = [
        np.vstack([centres[k] + rng.normal(0, 0.1, (1, 2)), f])
        for k, f in zip(labels, noise, strict=True)
    ]
    model = clone(DiagramKMeans(3)).fit(diagrams)
    assert adjusted_rand_score(labels, model.labels_) == 1
    assert model.transform(centres).min(1).max() < 0.2
    np.testing.assert_array_equal(model.predict(diagrams), model.labels_)
    assert model.score(diagrams) == pytest.approx(-model.inertia_, rel=1e-5)
    assert DiagramKMeans(2).fit([[[0, 1]]] * 3).inertia_ == 0


def test_projection_keeps_a_training_loop_finite():
    target, optimizer = np.array([[0.0, 1.0]]), optax.adam(0.05)

    @jax.jit
    def step(bars, state):
        loss, gradient = jax.value_and_grad(wasserstein)(bars, target)
        updates, state = optimizer.update(gradient, state)
        return optax.apply_updates(bars, updates), state, loss

    def last_loss(repair):
        bars = np.float32([[0.2, 0.9], [0.5, 0.52]])
        state = optimizer.init(bars)
        for _ in range(40):
            bars, state, loss = step(bars, state)
            bars = repair(bars)
        return loss

    assert np.isnan(last_loss(lambda bars: bars)) and last_loss(project) < 0.05


def test_projection_keeps_the_form_the_labels_and_the_weights():
    bars = np.array([[[3.0, 1.0, 1], [0, np.inf, 0]]])
    expected = [[[2, 2, 1], [0, np.inf, 0]]]
    assert project(bars).tolist() == jax.jit(project)(bars).tolist() == expected
    found = project({"learnt": js.PointSet(bars, [[2, 1]])})["learnt"]
    assert (found.points.tolist(), found.weights.tolist()) == (expected, [[2, 1]])
