import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxsets as js
from jaxsets.persistence import heat, scale_space, scale_space_distance, wasserstein
from tests.persistence import references
from tests.persistence.references import random_bars, tied_bars


@given(f=tied_bars, g=tied_bars, sigma=st.floats(1e-3, 10))
def test_the_embedding_is_stable_for_w1(f, g, sigma):
    bound = references.wasserstein(f, g) / (sigma * np.sqrt(8 * np.pi))
    with jax.enable_x64():
        assert scale_space_distance(f, g, sigma) <= bound


def test_a_small_move_comes_within_root_two_of_the_bound(x64):
    # Far from the diagonal the embedding moves by |shift| / (sigma sqrt(32 pi)), in the 2-norm.
    f, sigma, shift = np.array([[0.0, 9.0]]), 0.1, 1e-4
    bound = shift / (sigma * np.sqrt(8 * np.pi))
    assert float(scale_space_distance(f, f + shift, sigma)) == pytest.approx(bound / 2**0.5, 1e-4)


@given(copies=st.integers(2, 8), q=st.sampled_from([2, np.inf]))
def test_copies_of_a_bar_outgrow_every_bound_by_wq(copies, q):
    def ratio(n):
        f = np.tile([0.0, 1.0], (n, 1))
        with jax.enable_x64():
            return float(scale_space_distance(f, [], 0.1) / wasserstein(f, [], q))

    assert ratio(copies) == pytest.approx(ratio(1) * copies ** (1 - 1 / q))


@jax.jit
def time_slope_and_laplacian(f, at, sigma):
    return jax.grad(heat, 2)(f, at, sigma), jax.hessian(heat, 1)(f, at, sigma).trace()


@given(f=tied_bars, at=st.tuples(st.floats(-2, 3), st.floats(-2, 3)), sigma=st.floats(0.05, 2))
def test_heat_solves_the_heat_equation(f, at, sigma):
    with jax.enable_x64():
        slope, laplacian = time_slope_and_laplacian(
            js.diagrams([f], size=8)[0], np.array(at), sigma
        )
        assert float(slope) == pytest.approx(float(laplacian), rel=1e-9, abs=1e-12)


@given(f=tied_bars, place=st.floats(-2, 4), sigma=st.floats(1e-3, 10))
def test_heat_vanishes_on_the_diagonal(f, place, sigma):
    assert heat(f, [place, place], sigma) == 0


def test_heat_integrates_to_the_kernel(x64, rng):
    f, g, sigma, axis = random_bars(rng, 8), random_bars(rng, 5), 0.02, np.arange(-2, 4, 0.05)
    at = np.stack(np.meshgrid(axis, axis), -1)
    product = np.asarray(heat(f, at, sigma)) * np.asarray(heat(g, at, sigma))
    above = product[at[..., 1] > at[..., 0]].sum() * 0.05**2
    np.testing.assert_allclose(above, scale_space(f, g, sigma), rtol=1e-10)


def test_a_weight_multiplies_each_bars_mass(x64, rng):
    f, g = random_bars(rng, 8), random_bars(rng, 5)
    heavy = [js.PointSet(x, references.lifetimes(x) ** 1.5) for x in (f, g)]
    weighted = scale_space(f, g, 0.02, weight=js.weights.Power(1.5))
    np.testing.assert_allclose(weighted, scale_space(*heavy, 0.02), rtol=1e-12)
