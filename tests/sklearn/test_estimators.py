import pickle
import subprocess
import sys

import numpy as np
import pytest

import jaxsets as js
from experiments.benchmarks.compilations import compilations
from jaxsets.distances import Induced
from jaxsets.kernels import RBF, Count, ScaleSpace

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC


def two_classes(count=27):
    """Ragged diagrams of short bars, each with one long bar whose length tells its class."""
    rng, labels = np.random.default_rng(0), np.arange(count) % 2
    noise = [(rng.random((rng.integers(4, 12), 2)) * [1, 0.1]).cumsum(1) for _ in labels]
    return [np.r_[bars, [[0, 1 + k]]] for bars, k in zip(noise, labels, strict=True)], labels


X, LABELS = two_classes()
# The bars (0, 4) and (1, 3), weighted by lifetime, at the node (0.5, 2) with bandwidth 4.
PIXEL = (4 * np.exp(-1 / 8) + 2) * np.exp(-1 / 128) / (32 * np.pi)


def svm(kernel):
    return make_pipeline(js.sklearn.KernelTransformer(kernel), SVC(kernel="precomputed"))


def test_importing_jaxsets_leaves_the_heavy_libraries_alone():
    script = (
        "import sys, jaxsets as js\n"
        "js.io.read_diagram, js.plot.diagram\n"
        "assert not {'sklearn', 'pandas', 'matplotlib'} & sys.modules.keys()\n"
        "sys.modules['sklearn'] = None\n"
        "js.sklearn"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.rstrip().endswith("pip install 'jaxsets[sklearn]'")


def test_the_transformer_gives_the_gram_matrix_against_the_training_sets():
    transformer = js.sklearn.KernelTransformer(ScaleSpace())
    with pytest.raises(NotFittedError):
        transformer.transform(X)
    own = transformer.fit_transform(X[:20])
    assert transformer.kernel.sigma is None and (own == own.T).all()
    sigma, (f, g) = transformer.kernel_.sigma, (X[21][:, None], X[3])
    near, far = (np.exp(-((f - h) ** 2).sum(-1) / (8 * sigma)).sum() for h in (g, g[:, ::-1]))
    values = pickle.loads(pickle.dumps(transformer)).transform(X[20:])
    assert values.shape == (7, 20)
    assert values[1, 3] == pytest.approx((near - far) / (8 * np.pi * sigma), rel=1e-4)


def test_a_plain_function_serves_as_a_distance():
    transformer = js.sklearn.DistanceTransformer(lambda x, y: abs(x.count - y.count))
    assert transformer.fit([np.zeros((3, 2))]).transform([np.zeros((1, 2))]).tolist() == [[2]]


def test_nested_hyperparameters_are_read_set_and_cloned():
    kernel = RBF(Induced(ScaleSpace(js.fixed(0.1)))) + js.fixed(Count())
    first = js.sklearn.KernelTransformer(kernel)
    second = clone(first).set_params(
        kernel__left__distance__kernel__sigma=2, kernel__right__variance=3
    )
    assert first.get_params()["kernel__left__distance__kernel__sigma"] == 0.1
    assert repr(second.kernel) == repr(RBF(Induced(ScaleSpace(js.fixed(2)))) + js.fixed(Count(3)))
    assert repr(clone(first).set_params(**second.get_params())) == repr(second)
    assert first.set_params(kernel=ScaleSpace(), kernel__sigma=4).kernel.sigma == 4
    with pytest.raises(ValueError, match=r"'sgima'.*\['sigma', 'weight'\]"):
        first.set_params(kernel__sgima=1)
    with pytest.raises(ValueError, match="sigma must be positive"):
        first.set_params(kernel__sigma=-1)


def test_a_grid_search_finds_the_scale_and_compiles_for_its_first_fold_only():
    svm(ScaleSpace(1)).fit(X[:20], LABELS[:20]).predict(X[20:])
    with compilations() as compiled:
        grid = {"kerneltransformer__kernel__sigma": [1e4, 0.01]}
        search = GridSearchCV(svm(ScaleSpace()), grid, cv=4, refit=False).fit(X, LABELS)
    assert search.best_score_ == 1 and list(search.best_params_.values()) == [0.01]
    assert not compiled


def test_a_batch_and_a_producer_s_results_are_split_into_folds():
    neighbour = KNeighborsClassifier(1, metric="precomputed")
    steps = js.sklearn.DistanceTransformer(Induced(ScaleSpace(0.1))), neighbour
    assert cross_val_score(make_pipeline(*steps), js.diagrams(X), LABELS, cv=4).min() == 1
    from_ripser = [{"dgms": [np.array([[0, np.inf]]), bars]} for bars in X]
    pipeline = make_pipeline(js.sklearn.DiagramSelector(dimension=1), *steps)
    assert cross_val_score(pipeline, from_ripser, LABELS, cv=4).min() == 1


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("Landscape", {"levels": 2, "resolution": 4}, [0.5, 1.5, 1.5, 0.5, 0, 0.5, 0.5, 0]),
        ("Silhouette", {"power": 0, "resolution": 2}, [0.5, 0.5]),
        ("BettiCurve", {"resolution": 3, "stop": 6}, [2, 1, 0]),
        (
            "PersistenceImage",
            {"resolution": 1},
            PIXEL,
        ),
        ("FeatureTransformer", {"function": js.persistence.entropy}, np.log(3) - np.log(4) / 3),
    ],
)
def test_vectors_are_taken_on_the_training_grid(name, settings, expected):
    bars = [[0, 4], [1, 3]]
    fitted = clone(getattr(js.sklearn, name)(**settings)).fit([bars, []])
    vectors = pickle.loads(pickle.dumps(fitted)).transform([[[-9, 50]], bars, []])
    np.testing.assert_allclose(vectors[1], expected, rtol=1e-5)
    assert not vectors[2].any() and len(fitted.get_feature_names_out()) == vectors.shape[1]


def test_the_regressor_is_bayesian_linear_regression_for_a_linear_kernel():
    counts = np.array([len(bars) for bars in X], float)
    y = 3 * counts + np.random.default_rng(1).normal(size=len(X))
    regressor = js.sklearn.GaussianProcessRegressor(Count(), noise=0.5, steps=0)
    regressor = clone(regressor).set_params(kernel__variance=2).fit(X[:20], y[:20])
    mean, deviation = pickle.loads(pickle.dumps(regressor)).predict(X[20:], return_std=True)
    seen, centred = counts[:20], y[:20] - y[:20].mean()
    precision = 1 / (2 * centred.var()) + seen @ seen / 0.5
    slope = seen @ centred / 0.5 / precision
    np.testing.assert_allclose(mean, y[:20].mean() + slope * counts[20:], rtol=1e-2)
    np.testing.assert_allclose(deviation, counts[20:] / np.sqrt(precision), rtol=0.2)
    assert cross_val_score(js.sklearn.GaussianProcessRegressor(Count()), X[:25], y[:25]).min() > 0.7


def test_the_classifier_learns_labels_of_any_kind():
    names = np.array(["short", "long"])[LABELS]
    classifier = clone(js.sklearn.GaussianProcessClassifier(ScaleSpace(0.05), steps=0))
    classifier = pickle.loads(pickle.dumps(classifier.fit(X[:20], names[:20])))
    assert classifier.predict(X[20:]).tolist() == names[20:].tolist()
    likeliest = classifier.classes_[classifier.predict_proba(X[20:]).argmax(1)]
    assert likeliest.tolist() == names[20:].tolist()


def test_a_pipeline_that_starts_with_the_selector_gives_frames():
    steps = js.sklearn.DiagramSelector(), js.sklearn.Landscape(1, 4)
    frame = make_pipeline(*steps).set_output(transform="pandas").fit_transform([[[0, 4]]])
    assert frame.to_dict("list") == {
        f"landscape{k}": [v] for k, v in enumerate([0.5, 1.5, 1.5, 0.5])
    }
