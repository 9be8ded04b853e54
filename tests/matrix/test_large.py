import jax
import numpy as np
import pytest

import jaxsets as js
from jaxsets.kernels import RBF, Channel, Count, MeanMap, Normalized, ScaleSpace
from jaxsets.matrix import blocks
from tests import definitions

MEAN_MAP, MATERN = MeanMap(0.4), MeanMap(0.4, base="matern32")
CLOUDS = definitions.clouds(np.random.default_rng(0), 21, 7, 8)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "SETS_PER_BLOCK", 8)


def mean_maps(xs, ys=None, base="gaussian", lengthscale=0.4):
    return definitions.matrix(definitions.mean_map, xs, ys, lengthscale=lengthscale, base=base)


def test_blocks_join_into_the_symmetric_matrix():
    matrix = js.gram(MEAN_MAP, CLOUDS)
    np.testing.assert_allclose(matrix, mean_maps(CLOUDS), atol=1e-5)
    np.testing.assert_array_equal(matrix, matrix.T)


def test_a_memory_map_takes_the_matrix(tmp_path):
    out = np.lib.format.open_memmap(tmp_path / "gram.npy", "w+", np.float64, (21, 5))
    assert js.gram(MEAN_MAP, CLOUDS, CLOUDS[:5], out=out) is out
    out.flush()
    expected = mean_maps(CLOUDS, CLOUDS[:5])
    np.testing.assert_allclose(np.load(tmp_path / "gram.npy"), expected, atol=1e-5)


@pytest.mark.parametrize(
    "out",
    [np.zeros((21, 20)), np.zeros((21, 21), int), np.broadcast_to(0.0, (21, 21)), "gram.npy"],
    ids=["shape", "integers", "read-only", "path"],
)
def test_a_place_that_cannot_take_the_matrix_is_refused(out):
    with pytest.raises((TypeError, ValueError), match=r"^out "):
        js.gram(MEAN_MAP, CLOUDS, out=out)


def test_out_is_refused_under_a_trace():
    with pytest.raises(ValueError, match="concrete"):
        jax.eval_shape(lambda k: js.gram(k, CLOUDS, out=np.zeros((21, 21))), MEAN_MAP)


@pytest.mark.parametrize("kernel", [MEAN_MAP, MATERN], ids=["features", "blocks"])
def test_products_and_their_gradients_are_those_of_the_matrix(kernel, rng):
    vectors = rng.normal(size=(21, 2))
    product = js.gram_product(kernel, CLOUDS, vectors)
    np.testing.assert_allclose(product, mean_maps(CLOUDS, base=kernel.base) @ vectors, atol=1e-5)

    slope = jax.grad(lambda k: js.gram_product(k, CLOUDS[:5], vectors, CLOUDS).sum())(kernel)
    high, low = (mean_maps(CLOUDS[:5], CLOUDS, kernel.base, 0.4 + h) for h in (1e-5, -1e-5))
    assert slope.lengthscale == pytest.approx(((high - low) @ vectors).sum() / 2e-5, rel=1e-3)


def test_vectors_of_another_length_are_refused():
    with pytest.raises(ValueError, match=r"\[21\]"):
        js.gram_product(MEAN_MAP, CLOUDS, np.ones(20))


def test_exact_features_compose_as_kernels_do(rng):
    bars = definitions.diagrams(rng, 6, 4, 8)
    labelled = [np.c_[x, np.arange(len(x)) % 2] for x in bars]
    kernel = Channel(Normalized(ScaleSpace(0.02)), 1, variance=3.0) * Count() + 2.0 * Count()
    features = js.feature_map(kernel, labelled)
    assert features.exact
    assert features.error < 1e-5

    inner = definitions.matrix(definitions.scale_space, [x[1::2] for x in bars], sigma=0.02)
    norms, counts = np.sqrt(inner.diagonal()), np.array([len(x) for x in bars])
    expected = (3 * inner / np.outer(norms, norms) + 2) * np.outer(counts, counts)
    rows = np.asarray(features(labelled))
    np.testing.assert_allclose(rows @ rows.T, expected, rtol=1e-5)


@pytest.mark.parametrize("kernel", [MEAN_MAP, MATERN], ids=["exact", "nystrom"])
def test_the_shortfall_bounds_the_error_even_far_from_the_sets(kernel):
    features = js.feature_map(kernel, CLOUDS[:16], size=8 if kernel is MATERN else 2048)
    others = CLOUDS[16:] + [x + 2 for x in CLOUDS[:3]]
    rows, shortfall = np.asarray(features(others)), np.asarray(features.shortfall(others))
    errors = np.abs(mean_maps(others, base=kernel.base) - rows @ rows.T)
    assert (errors <= np.sqrt(np.outer(shortfall, shortfall)) + 1e-5).all()
    assert shortfall[:5].max() < 0.1 < shortfall[5:].min()


def test_the_stated_error_is_that_of_the_sets_that_are_no_landmarks():
    features = js.feature_map(MATERN, CLOUDS[8:16], landmarks=CLOUDS[:8])
    matrix = mean_maps(CLOUDS[:16], base="matern32")
    kept = (matrix[8:, :8] @ np.linalg.solve(matrix[:8, :8], matrix[:8, 8:])).diagonal()
    shares = 1 - kept / matrix.diagonal()[8:]
    assert (features.error, features.mean_error) == pytest.approx(
        (shares.max(), shares.mean()), 1e-2
    )


def test_an_indefinite_kernel_has_no_features():
    with pytest.raises(ValueError, match="positive definite"):
        js.feature_map(RBF(js.distances.Wasserstein()), CLOUDS)
