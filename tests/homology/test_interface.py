"""Shapes, transformations, gradients and errors."""

import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

import jaxsets as js
from jaxsets.homology import alpha, cubical, lower_star, origins, rips

pytestmark = pytest.mark.usefixtures("unoptimized")
MESH = Delaunay(np.random.default_rng(1).random((30, 2))).simplices
SQUARE = np.array([[0.0, 0], [3, 0], [3, 4], [0, 4]])
CASES = {
    "rips": (rips, (14, 2)),
    "matrix": (lambda x, **o: rips(jnp.abs(x + x.T), precomputed=True, **o), (9, 9)),
    "alpha": (alpha, (14, 2)),
    "alpha in space": (alpha, (16, 3)),
    "cubical": (cubical, (7, 6)),
    "lower star": (functools.partial(lower_star, simplices=MESH), (30,)),
}


@pytest.mark.parametrize("name", CASES)
def test_a_jitted_batch_has_the_host_s_values_and_the_gradient_of_differences(name, rng, x64):
    function, shape = CASES[name]
    function = functools.partial(function, dimension=[0, 1, 2], essential=9.0)

    def loss(x):
        bars = function(x)
        return (bars.weights * jnp.sin(bars.points[:, 0] + 2 * bars.points[:, 1])).sum(), bars

    def on_host(x):
        return np.sin(function(x).unpad() @ [1, 2, 0]).sum()

    xs, way = rng.normal(size=(2, *shape)), 1e-7 * rng.normal(size=shape)
    gradients, diagrams = jax.jit(jax.vmap(jax.grad(loss, has_aux=True)))(xs)
    for x, gradient, bars in zip(xs, np.asarray(gradients), diagrams.unpad(), strict=True):
        np.testing.assert_allclose(bars, function(x).unpad(), rtol=1e-9)
        assert (gradient * way).sum() == pytest.approx(
            (on_host(x + way) - on_host(x - way)) / 2, 1e-5
        )


@pytest.mark.parametrize("function", [rips, alpha])
def test_duplicates_and_padding_have_finite_gradients_that_sum_to_zero(function):
    points = np.vstack([[np.nan, np.nan], SQUARE, SQUARE[:2]])

    def loss(points):
        bars = function(js.PointSet(points, np.arange(7) > 0), [0, 1])
        return bars.points[:, :2].sum()

    gradient = jax.grad(loss)(points)
    np.testing.assert_allclose(gradient.sum(0), 0, atol=1e-6)
    assert not gradient[0].any() and gradient.any()


def test_a_loop_whose_bars_come_and_go_is_traced_once(rng):
    traces, counts = [], set()

    @jax.jit
    def count(image):
        traces.append(None)
        return cubical(image, [0, 1]).count

    counts = {int(count(image)) for image in rng.random((8, 6, 6))}
    assert len(counts) > 2 and len(traces) == 1


@given(st.lists(st.integers(1, 6), min_size=1, max_size=3), st.integers(0, 3))
def test_the_default_size_holds_the_worst_images(shape, pattern):
    places = np.indices(shape)
    image = [places.sum(0) % 2, 1 - places.sum(0) % 2, (places % 2).max(0), (places % 2).sum(0)][
        pattern
    ]
    for k in range(3):
        function = functools.partial(cubical, dimension=k, essential="keep")
        assert function(image).count <= jax.eval_shape(function, image).capacity


def test_lists_and_sets_are_batches_of_any_sizes(rng):
    clouds, images = (
        [rng.random((n, 2)) for n in (40, 0, 1, 70)],
        [rng.random((n, 20)) for n in (9, 9, 30)],
    )
    for function, items in ((rips, clouds), (alpha, clouds), (cubical, images)):
        for found, item in zip(function(items).unpad(), items, strict=True):
            np.testing.assert_array_equal(found, function(item).unpad())
    assert rips(js.pad(clouds)).count.tolist() == rips(clouds).count.tolist()
    assert jax.jit(cubical)(images).count.tolist() == cubical(images).count.tolist()
    graphs = lower_star([[0, 5, 1], [2, 3]], [[[0, 1], [1, 2]], []], essential="keep")
    assert graphs.count.tolist() == [2, 2] and cubical([]).batch_shape == (0,)


def test_bars_are_never_dropped_silently():
    series = np.array([0.0, 5, 1, 3, 2])
    with pytest.raises(ValueError, match="2 bars, but size=1"):
        cubical(series, size=1)
    found = jax.vmap(functools.partial(cubical, size=1))(
        np.array([series, series.clip(2)[::-1] * [0, 0, 1, 1, 1]])
    )
    assert np.isnan(found.points[0]).all() and found.points[1].tolist() == [[2, 5]]
    assert cubical(series, longest=1).points.tolist() == [[1, 5]]
    assert cubical(series, longest=2, essential=6).points.tolist() == [[0, 6], [1, 5]]
    with pytest.raises(ValueError, match="Pass size="):
        jax.jit(rips)(np.zeros((500, 2)))


def test_origins_name_the_cells_and_carry_scores_back():
    found = origins(rips, np.vstack([SQUARE, [[20, 0]]]), [0, 1], longest=1)
    assert found.diagram.unpad().tolist() == [[0, 17, 0], [4, 5, 1]]
    assert found.births[0].tolist() == [-1, -1] and found.deaths[0].tolist() == [1, 4]
    assert found.spread([6, 0]).tolist() == [0, 3, 0, 0, 3]
    image = np.array([[0, 9, 1], [0, 8, 2]])
    assert origins(cubical, image).spread([[2, 4]])[..., 1].tolist() == [[0, 0, 2], [0, 2, 0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rips([[0, 0], [np.inf, 0]]), "Row 1 of the cloud is not finite"),
        (lambda: rips([SQUARE, SQUARE * np.nan]), "item 1 of the batch: Row 0"),
        (lambda: rips(SQUARE, precomputed=True), "is square"),
        (lambda: rips(np.tril(cdist(SQUARE, SQUARE)), precomputed=True), "mirror image"),
        (lambda: rips(-cdist(SQUARE, SQUARE), precomputed=True), "negative"),
        (lambda: rips(SQUARE, -1), "dimension must be"),
        (lambda: rips(SQUARE, essential="all"), "essential must be"),
        (lambda: rips(SQUARE, 0, essential=None), "never dies"),
        (lambda: rips(np.zeros((10**6, 2))), "GB of memory"),
        (lambda: rips(np.zeros((5000, 2)), 3), "GB of memory"),
        (lambda: rips(np.arange(500.0)[:, None], 9, threshold=1), "can number"),
        (lambda: alpha(np.zeros((5, 4))), "2 or 3 dimensions"),
        (lambda: cubical([[0, 1], [np.nan, 2]]), r"Pixel \(1, 0\) is NaN"),
        (lambda: cubical(np.zeros((2, 2, 2, 2))), "1 to 3 axes"),
        (lambda: cubical(np.broadcast_to(0.0, (4000,) * 3)), "GB of memory"),
        (lambda: cubical([1, 2], essential=0), "before a bar's birth"),
        (lambda: cubical(1e9 + np.array([0.0, 5, 1])), "float32"),
        (lambda: lower_star([0, 1], [[0, 2]]), "Simplex 0 has a vertex"),
        (lambda: lower_star([0, 1], [[0.5, 1]]), "vertices' numbers"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_missing_solver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyRipser", None)
    with pytest.raises(ImportError, match=r"jaxsets\[homology\]"):
        rips(SQUARE)
