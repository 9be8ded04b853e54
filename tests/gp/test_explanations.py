import jax
import matplotlib
import numpy as np
import pytest

import jaxsets as js

pytestmark = pytest.mark.usefixtures("unoptimized")
X = np.array([[0.1, 0.15], [0.3, 0.9], [0.6, 0.7]])


@pytest.fixture
def diagrams(rng):
    return list(np.sort(rng.random((12, 3, 2))))


def lifetimes(diagrams):
    return np.array([np.diff(f).sum() for f in diagrams])


@pytest.mark.parametrize(
    "kernel",
    [
        js.kernels.ScaleSpace(0.05),
        js.kernels.Laplace(js.distances.DiagramSlicedWasserstein(4), 1.0),
    ],
)
def test_linear_kernels_and_those_of_whole_points_agree_with_deletion(diagrams, kernel):
    model = js.gp.condition(kernel, diagrams, 5 + lifetimes(diagrams), noise=0.01, mean=5.0)
    deleted = model.predict(X).mean - model.predict([np.delete(X, i, 0) for i in range(3)]).mean
    found = model.explain([X, X[:1]])
    np.testing.assert_allclose(found[0], deleted, atol=2e-4)
    assert found.shape == (2, 3) and not np.asarray(found)[1, 1:].any()


def test_a_sparse_model_explains_in_the_units_of_y(rng):
    sets = [np.zeros((n, 1)) for n in (1, 2, 3, 5)]
    model = js.gp.fit_sparse(
        js.kernels.Features(lambda x: x.weights.sum()), sets, [10.0, 20, 30, 50]
    )
    np.testing.assert_allclose(model.explain(np.zeros((4, 1))), 10, rtol=0.01)


def test_a_classifier_explains_each_score_as_numbers_and_as_a_picture(diagrams):
    matplotlib.use("Agg")
    graded = [np.c_[f, [0, 1, 1]] for f in [X, *diagrams]]
    kernel = js.kernels.over_channels(
        js.kernels.RBF(js.distances.Induced(js.kernels.ScaleSpace(0.05)), 1.0), [0, 1]
    )
    model = js.classify.condition(
        kernel, graded[1:], np.where(lifetimes(diagrams) > 1, "$long", "short"), 0.1
    )
    weights = np.array([1, 2, 1]) * (1 + 0.02 * np.array([1, -1])[:, None, None] * np.eye(3))
    ahead, behind = model.scores(js.PointSet(np.broadcast_to(graded[0], (2, 3, 3, 3)), weights))
    found = jax.jit(js.classify.Classifier.explain)(model, js.PointSet(graded[0], [1, 2, 1]))
    np.testing.assert_allclose(found, (ahead - behind) / 0.04, atol=1e-3)
    ax = js.plot.explanation(model, graded[0], "$long")
    colours = np.concatenate(
        [dots.get_array() for dots in ax.collections if dots.get_array() is not None]
    )
    np.testing.assert_allclose(sorted(colours), sorted(model.explain(graded[0])[:, 0]))
    assert [text.get_text() for text in ax.get_legend().texts] == ["H0", "H1"]
