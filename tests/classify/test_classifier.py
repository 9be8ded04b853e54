import gudhi
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.stats import multivariate_normal
from sklearn.datasets import load_digits

import jaxsets as js
from jaxsets.classify.losses import leave_one_out_loss
from jaxsets.gp.likelihood import factorized, log_likelihood

NAMES = np.array(["ash", "birch", "cedar"])


def clouds(seed, count=24):
    """The class moves the first coordinate a little, and the second is loud noise."""
    rng, numbers = np.random.default_rng(seed), np.arange(count) % 3
    points = rng.normal(size=(count, 4, 2)) * [0.2, 30]
    points[..., 0] += numbers[:, None]
    return points, NAMES[numbers]


def blind_kernel():
    return js.kernels.MeanMap(lengthscale=[3.0, 3.0])


@pytest.fixture(scope="module")
def model():
    return js.classify.fit(blind_kernel(), *clouds(0))


@pytest.mark.parametrize(
    "options", [{}, {"loss": "likelihood"}, {"optimizer": optax.adam(0.1), "steps": 100}]
)
def test_a_fit_finds_the_coordinate_that_matters(options):
    sets, labels = clouds(1)
    unfitted = js.classify.fit(blind_kernel(), *clouds(0), steps=0)
    fitted = js.classify.fit(blind_kernel(), *clouds(0), **options)
    assert (unfitted.predict(sets) == labels).mean() < 0.7
    assert (fitted.predict(sets) == labels).mean() > 0.95


def test_scores_are_ridge_regression_and_leaving_out_is_refitting(model):
    (sets, labels), new = clouds(0), clouds(1)[0]
    model = js.classify.condition(model.kernel, sets, labels, noise=0.05)
    covariance = np.asarray(js.gram(model.kernel, sets), float) + 0.05 * np.eye(24)
    targets = (labels[:, None] == NAMES) - 1 / 3
    expected = js.gram(model.kernel, new, sets) @ np.linalg.solve(covariance, targets) + 1 / 3
    np.testing.assert_allclose(model.scores(new), expected, atol=1e-4)
    for i in range(24):
        rest = np.arange(24) != i
        scores = covariance[i, rest] @ np.linalg.solve(covariance[rest][:, rest], targets[rest])
        np.testing.assert_allclose(model.held_out[i], scores + 1 / 3, atol=1e-4)
        assert model.leave_one_out()[i] == NAMES[scores.argmax()]


def test_the_noise_of_a_fit_rebuilds_it(model):
    again = js.classify.condition(model.kernel, *clouds(0), model.noise)
    np.testing.assert_allclose(again.held_out, model.held_out, atol=1e-3)


def test_probabilities_follow_the_batch_and_work_under_jit_and_grad(model):
    sets = clouds(1)[0]
    expected = model.probabilities(sets)
    np.testing.assert_allclose(expected.sum(1), 1, atol=1e-6)
    assert model.classes == tuple(NAMES) and model.predict([]).shape == (0,)
    one = jax.jit(js.classify.Classifier.probabilities)(model, sets[5])
    np.testing.assert_allclose(one, expected[5], atol=1e-3)
    # Half way from the first class to the second, moving on raises the second's score.
    slope = jax.jit(jax.grad(lambda x: model.scores(x)[1]))(np.tile([0.6, 0.0], (4, 1)))
    assert (slope[:, 0] > 0).all()


def test_labels_that_are_noise_get_probabilities_near_chance():
    sets, labels = clouds(0)
    model = js.classify.condition(blind_kernel(), sets, np.sort(labels), noise=0.05)
    assert model.probabilities(clouds(1)[0]).max() < 0.6


def test_a_saved_classifier_predicts_the_same(model, tmp_path):
    js.save(tmp_path / "model.jaxsets", model)
    loaded, sets = js.load(tmp_path / "model.jaxsets"), clouds(1)[0]
    np.testing.assert_array_equal(loaded.predict(sets), model.predict(sets))


def test_the_losses_match_scipy_and_finite_differences(x64, rng):
    root, step = rng.normal(size=(2, 6, 6))
    covariance, step = root @ root.T + np.eye(6), 1e-6 * (step + step.T)
    columns = np.eye(3)[np.arange(6) % 3]

    def likelihood(matrix):
        return log_likelihood(factorized(matrix, jnp.zeros(6)), columns)

    expected = multivariate_normal(cov=covariance).logpdf(columns.T).sum()
    np.testing.assert_allclose(jax.jit(likelihood)(covariance), expected)

    def held_out(matrix):
        return leave_one_out_loss(factorized(matrix, jnp.zeros(6)), columns, 2.0)

    for loss in likelihood, held_out:
        slope = jax.jit(jax.value_and_grad(loss))
        change = (slope(covariance + step)[0] - slope(covariance - step)[0]) / 2
        np.testing.assert_allclose((slope(covariance)[1] * step).sum(), change, rtol=1e-5)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "there are 4 sets"),
        ([1, 1, 1, 1], "two classes"),
        ([0, 1, 2, 3], "No two sets"),
        ([0, 1, 0.5, 1], "0.5 in row 2"),
        (["a", "b", np.nan, "a"], "nan in row 2"),
        (["a", None, "b", "a"], "None in row 1"),
        (["1", 1, "1", 1], "mixes strings and numbers"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        js.classify.fit(blind_kernel(), clouds(0, 4)[0], labels)


def test_an_indefinite_kernel_and_an_unknown_loss_are_refused():
    with pytest.raises(ValueError, match="positive definite"):
        js.classify.fit(js.kernels.OptimalAssignment(), *clouds(0))
    with pytest.raises(ValueError, match="leave_one_out"):
        js.classify.fit(blind_kernel(), *clouds(0), loss="hinge")


def digit_diagrams(images):
    rows, columns = np.indices((8, 8))
    heights = np.where(images > 5, rows + 0.37 * columns + (16 - images) / 16, 12)
    found = [gudhi.CubicalComplex(top_dimensional_cells=h).persistence() for h in heights]
    return js.diagrams(found, 13.0, dimension=[0, 1])


@pytest.mark.slow
def test_it_is_not_sure_of_junk(rng):
    pixels, labels = load_digits(return_X_y=True)
    real, junk = (
        digit_diagrams(x[:400].reshape(-1, 8, 8)) for x in (pixels, rng.permuted(pixels, axis=1))
    )
    image = js.kernels.RBF(js.distances.Induced(js.kernels.LogImage(resolution=(32, 16))))
    model = js.classify.fit(
        js.kernels.over_channels(image, [0, 1]), real[:300], labels[:300], steps=10
    )
    sure, unsure = (np.asarray(model.probabilities(x[300:])).max(1) for x in (real, junk))
    assert np.median(sure) > 0.4 and np.median(unsure) < 0.2 and unsure.max() < np.median(sure)


def test_far_from_all_training_sets_the_probabilities_are_the_shares():
    sets, labels = np.r_[0:6, 20:22][:, None, None] / 4, ["a"] * 6 + ["b"] * 2
    model = js.classify.condition(js.kernels.MeanMap(1.0), sets, labels, noise=0.01)
    near, far = model.probabilities([[[0.6]], [[99.0]]])
    assert near[0] > 0.85
    np.testing.assert_allclose(far, [0.75, 0.25], atol=1e-4)
