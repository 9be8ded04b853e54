"""What all functions of clouds promise."""

from functools import cache, partial

import jax
import numpy as np
import pytest

import jaxsets as js
from jaxsets import clouds


def described(x, y):
    return (clouds.features(x) - clouds.features(y))[2:].sum()


DISTANCES = {
    "sliced": clouds.sliced_wasserstein,
    "sliced-3": partial(clouds.sliced_wasserstein, p=3),
    "gaussian": clouds.gaussian_wasserstein,
    "bures": clouds.bures_wasserstein,
    "exact": partial(clouds.wasserstein, p=1),
}
FUNCTIONS = {
    **DISTANCES,
    "product": clouds.probability_product,
    "features": described,
    "assignment": partial(clouds.optimal_assignment, lengthscale=3.0),
}
DEGENERATE = {
    "square": [[1, 1], [1, -1], [-1, 1], [-1, -1]],
    "line": [[0, 0], [1, 2], [3, 6]],
    "crossing line": [[0, 0], [2, -1]],
    "coincident": [[1, 2]] * 3,
    "point": [[0, 0]],
    "triangle": [[0, 0], [4, 1], [1, 1], [1, 1]],
}
X, Y = np.array([[0, 0], [4, 1], [1, 1.5], [3, 5]]), np.array([[0, 2], [1.5, 3], [7, 2]])


def padded(points, d=2):
    """NaN padding on both sides of the points, in the one shape that these tests compile."""
    points = np.pad(np.array(points, float), ((0, 0), (0, d - 2)))
    rows = np.pad(points, ((1, 7 - len(points)), (0, 0)), constant_values=np.nan)
    return js.PointSet(rows, ~np.isnan(rows[:, 0]))


@cache
def value_and_gradient(name):
    if name == "exact":
        pytest.importorskip("ot")
    return jax.jit(jax.value_and_grad(FUNCTIONS[name], (0, 1)))


@pytest.mark.parametrize(("name", "d"), [*((name, 2) for name in FUNCTIONS), ("bures", 3)])
def test_gradients_are_finite_on_degenerate_clouds(name, d):
    for first, x in DEGENERATE.items():
        for second, y in DEGENERATE.items():
            value, gradients = value_and_gradient(name)(padded(x, d), padded(y, d))
            leaves = jax.tree.leaves((value, gradients))
            assert all(np.isfinite(leaf).all() for leaf in leaves), (first, second)
            assert not gradients[0].points[0].any()
            assert name not in DISTANCES or first != second or value == 0


@pytest.mark.parametrize("name", FUNCTIONS)
def test_map_coordinates_lose_nothing_in_float32(name):
    origin, fn = np.array([420_000, 6_100_000]), value_and_gradient(name)
    near, far = fn(padded(X), padded(Y)), fn(padded(X + origin), padded(Y + origin))
    assert far[0] == pytest.approx(float(near[0]), rel=1e-5)
    np.testing.assert_allclose(far[1][0].points, near[1][0].points, atol=1e-5)


@pytest.mark.parametrize("name", [*DISTANCES, "product"])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_any_unit_of_length_or_mass_serves(name, unit):
    x, fn = padded(unit * X), value_and_gradient(name)
    value, gradients = fn(js.PointSet(x.points, unit * x.weights), padded(unit * Y))
    expected, slopes = fn(padded(X), padded(Y))
    scale = unit if name in DISTANCES else 1
    assert value / scale == pytest.approx(float(expected), rel=1e-5)
    np.testing.assert_allclose(gradients[1].points * (unit / scale), slopes[1].points, atol=1e-5)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "assignment"])
def test_an_empty_cloud_is_an_error_or_nan(name):
    empty = js.PointSet(np.zeros((8, 2)), np.zeros(8))
    with pytest.raises(ValueError, match="is empty"):
        FUNCTIONS[name](empty, X)
    assert np.isnan(value_and_gradient(name)(empty, padded(X))[0])
    assert np.isnan(value_and_gradient(name)(padded(X), empty)[0])


@pytest.mark.parametrize("name", [n for n in FUNCTIONS if n not in ("exact", "assignment")])
def test_lowers_for_cuda_and_tpu_without_the_host(name):
    def on_arrays(points, weights):
        x = js.PointSet(points, weights)
        return jax.tree.leaves(value_and_gradient(name)(x, padded(Y)))

    export = jax.export.export(jax.jit(on_arrays), platforms=["cuda", "tpu"])
    assert "callback" not in export(*jax.tree.leaves(padded(X))).mlir_module()
