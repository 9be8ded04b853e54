import jax
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.integrate import trapezoid
from scipy.stats import multivariate_normal

import jaxsets as js
from jaxsets.clouds import bures_wasserstein, gaussian_wasserstein, probability_product
from jaxsets.clouds.rotations import spatial_misfit

SQUARE = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])


def moments(points, weights=None):
    return np.average(points, 0, weights), np.atleast_2d(
        np.cov(points.T, aweights=weights, bias=True)
    )


def root(covariance):
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values) @ vectors.T


@pytest.mark.parametrize("d", [2, 3, 5])
@pytest.mark.usefixtures("unoptimized")
def test_weighted_clouds_agree_with_pot_and_the_definitions(d, rng, x64):
    ot = pytest.importorskip("ot")
    x, y, w = rng.normal(size=(8, d)), rng.random((7, d)), rng.random(8)
    (m, s), (n, t), cloud = moments(x, w), moments(y), js.PointSet(x, w)
    bures = ot.gaussian.bures_wasserstein_distance(m, n, s, t)
    frobenius = np.sqrt(((m - n) ** 2).sum() + ((root(s) - root(t)) ** 2).sum())
    assert bures_wasserstein(cloud, y) == pytest.approx(bures, rel=1e-10)
    assert gaussian_wasserstein(cloud, y) == pytest.approx(frobenius, rel=1e-10)
    likelihood = multivariate_normal(m, s + t).pdf(n)
    assert probability_product(cloud, y, rho=1) == pytest.approx(likelihood, rel=1e-10)


@pytest.mark.parametrize("d", [2, 3])
def test_lines_keep_their_digits_in_float32(d, rng):
    steps, u, v = np.arange(-3.0, 4)[:, None], np.arange(1.0, d + 1), np.cos(np.arange(d))
    x, y = steps * u, steps * v
    # For lines with a deviation of 2 |u|, the root is 2 u u^T / |u|.
    roots = [2 * np.outer(w, w) / np.linalg.norm(w) for w in (u, v)]
    assert gaussian_wasserstein(x, y) == pytest.approx(np.linalg.norm(np.subtract(*roots)), 2e-6)
    bures = 2 * np.sqrt(u @ u + v @ v - 2 * abs(u @ v))
    assert bures_wasserstein(x, y) == pytest.approx(bures, rel=2e-6)


@pytest.mark.parametrize("d", [2, 3])
def test_bures_does_not_cancel_between_similar_clouds(d, rng):
    x = rng.normal(size=(7, d))
    x -= x.mean(0)
    expected = 1e-3 * np.sqrt((x**2).sum(1).mean())
    assert bures_wasserstein(x, 1.001 * x) == pytest.approx(expected, rel=2e-3)


def test_the_rotation_in_space_is_the_best_for_thin_and_flat_clouds(dtype, rng):
    def roots():
        axes = np.linalg.qr(rng.normal(size=(3000, 3, 3)))[0]
        widths = 10 ** rng.uniform(-5, 0, (3000, 1, 3)) * (rng.random((3000, 1, 3)) < 0.8)
        return axes * widths @ axes.mT

    left = roots()
    right = np.where(rng.random((3000, 1, 1)) < 0.5, roots(), left + 1e-3 * roots())
    left, right = (np.asarray(side.astype(dtype), float) for side in (left, right))
    u, _, vt = np.linalg.svd(right @ left)
    expected = np.linalg.norm(left - right @ u @ vt, axis=(1, 2))
    found = jax.jit(jax.vmap(spatial_misfit))(left.astype(dtype), right.astype(dtype)) ** 0.5
    size = np.linalg.norm([left, right], axis=(2, 3)).sum(0)
    assert (np.abs(found - expected) <= {4: 2e-6, 8: 1e-11}[found.itemsize] * size).all()


@pytest.mark.parametrize(("distance", "d"), [(gaussian_wasserstein, 2), (bures_wasserstein, 3)])
@pytest.mark.usefixtures("unoptimized")
def test_two_derivatives_are_right_at_equal_eigenvalues(distance, d, rng, x64):
    x, y = np.concatenate([np.eye(d), -np.eye(d)]), rng.normal(size=(6, d))
    check_grads(jax.jit(jax.grad(lambda x: distance(x, y))), (x,), 1, ["fwd"], eps=1e-6)


@pytest.mark.parametrize("rho", [0.1, 0.5, 0.8])
def test_the_probability_product_is_the_integral(rho, rng, x64):
    x, y, axis = rng.normal(size=(8, 2)), rng.normal(size=(6, 2)), np.linspace(-25, 25, 301)
    grid = np.stack(np.meshgrid(axis, axis), -1)
    logs = sum(
        multivariate_normal(m, s + 0.2 * np.eye(2)).logpdf(grid) for m, s in map(moments, (x, y))
    )
    expected = trapezoid(trapezoid(np.exp(rho * logs), axis), axis)
    assert probability_product(x, y, rho, ridge=0.2) == pytest.approx(expected, rel=1e-9)


def test_the_floor_acts_on_singular_clouds_alone(rng, dtype):
    line, point = np.arange(5.0)[:, None] * [1, 2], np.ones((1, 2))
    assert probability_product(line, line) == pytest.approx(1, abs=1e-5)
    assert probability_product(point, point) == pytest.approx(1, abs=1e-5)
    # The line's eigenvalues sum to 10.
    floored = probability_product(line, SQUARE, ridge=1e-7)
    assert probability_product(line, SQUARE) == pytest.approx(float(floored), rel=1e-3)
    # Bhattacharyya's kernel ignores the unit of each coordinate.
    x, y = rng.random((2, 8, 2))
    thin = probability_product(x * [1, 1e-3], y * [1, 1e-3])
    assert thin == pytest.approx(float(probability_product(x, y)), rel=1e-5)
    assert np.isnan(probability_product(line, SQUARE, ridge=0))


@pytest.mark.parametrize("arguments", [{"rho": 0}, {"rho": 1.5}, {"rho": np.nan}, {"ridge": -1}])
def test_bad_hyperparameters_are_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        probability_product(SQUARE, SQUARE, **arguments)
    with pytest.raises(ValueError, match=next(iter(arguments))):
        js.kernels.ProbabilityProduct(**arguments)


def test_bad_hyperparameters_give_nan_under_a_trace():
    product = jax.jit(lambda rho, ridge: probability_product(SQUARE, SQUARE, rho, ridge))
    assert product(0.5, 0.1) == pytest.approx(1)
    assert np.isnan([product(1.5, 0.1), product(0.0, 0.1), product(0.5, -0.1)]).all()
