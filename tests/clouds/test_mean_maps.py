from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads

import jaxsets as js
from jaxsets.clouds import mean_map, mmd, mmd_squared
from tests import definitions


@pytest.mark.parametrize("base", definitions.PROFILES)
def test_each_base_with_a_lengthscale_for_each_coordinate(base, rng):
    x, y, scales = rng.random((5, 2)), rng.random((7, 2)), np.array([0.3, 2.0])
    k = partial(definitions.mean_map, base=base)
    assert mean_map(x, y, scales, base) == pytest.approx(k(x, y, scales), rel=1e-5)
    # A wide lengthscale leaves the three terms equal in almost all their digits.
    for wide in scales, 300 * scales:
        expected = k(x, x, wide) + k(y, y, wide) - 2 * k(x, y, wide)
        assert mmd_squared(x, y, wide, base) == pytest.approx(expected, rel=2e-4)


def test_hessian_of_a_matern_base_where_points_coincide():
    hessian = jax.jit(jax.hessian(lambda p: mmd_squared(p[None], [[1.0, 2.0]], 2, "matern52")))
    np.testing.assert_allclose(hessian(jnp.array([1.0, 2.0])), 5 / 6 * np.eye(2), atol=1e-6)


@given(st.integers(0, 2**16), st.floats(0.01, 30))
def test_mmd_is_a_metric(seed, lengthscale):
    x, y, z = definitions.clouds(np.random.default_rng(seed), 3, 1, 8)
    d = partial(mmd, lengthscale=lengthscale)
    assert d(x, x) == 0
    assert d(x, y) == pytest.approx(float(d(y, x)), rel=1e-3)
    assert d(x, z) <= (d(x, y) + d(y, z)) * 1.001


def test_a_weight_is_a_repeated_point_and_a_weight_function_multiplies():
    x, y = np.array([[1.0, 0.0], [3.0, 1.0]]), [[0.0, 0.0]]
    expected = pytest.approx(float(mean_map(x[[0, 1, 1, 1]], y, 1.0)), rel=1e-6)
    assert mean_map(js.PointSet(x, [1e-30, 3e-30]), y, 1.0) == expected
    assert mean_map(x, y, 1.0, weight=lambda points: jnp.maximum(points[:, 0], 1)) == expected


@pytest.mark.usefixtures("unoptimized")
@pytest.mark.slow
def test_gradients_in_many_dimensions_to_second_order(x64, rng):
    @jax.jit
    def value(x, weights, lengthscale):
        return mmd_squared(js.PointSet(x, weights), x[:3] * 0.9, lengthscale)

    check_grads(value, (rng.random((4, 5)), 1 + rng.random(4), 0.7), 2, modes=["rev"], eps=1e-5)


def test_many_points_keep_their_digits(rng):
    x = np.repeat(rng.random((3, 2)), 1000, 0)
    assert mean_map(x, x, 0.4) == pytest.approx(
        definitions.mean_map(x[::1000], x[::1000], 0.4), rel=1e-5
    )


@pytest.mark.parametrize(
    ("x", "arguments", "message"),
    [
        (js.pad([[[0, 0]], []]), {}, "x: set 1 is empty"),
        (np.ones((2, 3)), {}, r"\(2, 3\).*\(1, 2\)"),
        ([[0, np.inf]], {}, "row 0 is not finite"),
        ([[0, 0]], {"lengthscale": [1, 2, 3]}, r"lengthscale has shape \(3,\)"),
        ([[0, 0]], {"base": "cubic"}, "base must be one of"),
    ],
)
def test_bad_input(x, arguments, message):
    with pytest.raises(ValueError, match=message):
        mmd(x, [[0.0, 1.0]], **{"lengthscale": 1.0, **arguments})


def test_an_empty_cloud_is_nan_under_a_trace():
    assert np.isnan(jax.jit(lambda x: mean_map(x, [[0.0, 1.0]], 1.0))(js.PointSet([[0, 0]], [0])))
