import jax
import numpy as np
import pytest
from hypothesis import given

import jaxsets as js
from jaxsets.persistence import bottleneck, entropic_wasserstein, matching, wasserstein
from tests.persistence import references
from tests.persistence.references import random_bars, tied_bars

inf = np.inf
compiled = jax.jit(wasserstein, static_argnums=(2, 3))


def traced(f, g, p=1, ground=inf):
    """Through the callback, which a concrete pair never takes."""
    return float(compiled(*js.diagrams([f, g], "keep", size=8), p, ground))


@pytest.mark.parametrize(("p", "ground"), [(1, inf), (2, 2), (inf, inf), (inf, 1)])
@given(f=tied_bars, g=tied_bars)
def test_the_distance_is_that_of_the_full_assignment_problem(p, ground, f, g):
    expected = references.wasserstein(f, g, p, ground)
    assert float(wasserstein(f, g, p, ground)) == pytest.approx(expected, rel=1e-6)
    assert traced(f, g, p, ground) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("p", [1, inf])
@given(f=tied_bars, g=tied_bars)
def test_the_matching_is_one_to_one_and_attains_the_distance(p, f, g):
    distance, forward, backward = map(np.asarray, matching(f, g, p))
    rows = np.flatnonzero(forward >= 0)
    assert (len(forward), len(backward)) == (len(f), len(g))
    assert (backward[forward[rows]] == rows).all() and (backward >= 0).sum() == len(rows)
    lone = np.r_[f[forward < 0], g[backward < 0]]
    moves = np.r_[np.abs(f[rows] - g[forward[rows]]).max(1), references.lifetimes(lone) / 2, 0]
    assert np.linalg.norm(moves, p) == distance == references.wasserstein(f, g, p)


@pytest.mark.parametrize("shape", ["scattered", "born together", "nearly equal"])
def test_large_diagrams_agree_with_gudhi(x64, rng, shape):
    gudhi, exact = pytest.importorskip("gudhi"), pytest.importorskip("gudhi.wasserstein")
    f, g = random_bars(rng, 440, 0.05), random_bars(rng, 400, 0.05)
    if shape == "born together":
        f, g = f - f[:, :1], g - g[:, :1]
    if shape == "nearly equal":
        g = np.sort(f[:400] + rng.normal(0, 1e-4, (400, 2)))
    expected = exact.wasserstein_distance(f, g, order=2)
    np.testing.assert_allclose([wasserstein(f, g, 2), wasserstein(g, f, 2)], expected, rtol=1e-9)
    np.testing.assert_allclose(bottleneck(f, g), gudhi.bottleneck_distance(f, g, 0), rtol=1e-12)


def test_essential_bars_agree_with_gudhi(rng):
    gudhi, exact = pytest.importorskip("gudhi"), pytest.importorskip("gudhi.wasserstein")
    for _ in range(10):
        f, g = random_bars(rng, 8), random_bars(rng, 6)
        f[[1, 4, 5], 1] = g[[0, 2, 5], 1] = inf
        np.testing.assert_allclose(wasserstein(f, g), exact.wasserstein_distance(f, g), 1e-5)
        np.testing.assert_allclose(bottleneck(f, g), gudhi.bottleneck_distance(f, g, 0), 1e-5)
        for p in 1, inf:
            assert traced(f, g, p) == pytest.approx(float(wasserstein(f, g, p)), 1e-5)
        assert traced(f, g[1:]) == wasserstein(f, g[1:]) == bottleneck(f[2:], g) == inf


def test_persim_uses_the_euclidean_ground_norm_for_wasserstein(rng):
    persim = pytest.importorskip("persim")
    f, g = random_bars(rng, 8), random_bars(rng, 6)
    np.testing.assert_allclose(wasserstein(f, g, ground=2), persim.wasserstein(f, g), 1e-5)
    np.testing.assert_allclose(bottleneck(f, g), persim.bottleneck(f, g), 1e-5)


@pytest.mark.parametrize("p", [1, 60, inf])
def test_a_huge_shared_bar_and_the_unit_change_nothing(rng, p):
    f, g = (random_bars(rng, 6).astype("float32") for _ in range(2))
    expected = references.wasserstein(f.astype(float), g.astype(float), p)
    for death in 1e8, 1e20, np.finfo("float32").max:
        bar = [[0, death]]
        assert float(wasserstein(np.r_[f, bar], np.r_[bar, g], p)) == pytest.approx(expected, 1e-5)
    for unit in 2.0**-90, 2.0**90:
        assert float(wasserstein(f * unit, g * unit, p)) / unit == pytest.approx(expected, 1e-5)
    assert float(wasserstein([[0, 3e38]], [], p)) == pytest.approx(1.5e38)


def test_float64_digits_reach_the_host(x64):
    f, g = 2.0**40 + np.array([[0, 8], [3, 4]]), 2.0**40 + np.array([[0.25, 8]])
    assert float(wasserstein(f, g)) == traced(f, g) == 0.75


def test_the_gradient_follows_the_matching_and_ignores_essential_deaths():
    f, g = js.PointSet([[0, inf], [0, 8], [3, 4]]), js.PointSet([[2, inf], [1, 8.5]])
    slope = jax.jit(jax.grad(lambda points: wasserstein(f.with_points(points), g)))(f.points)
    assert slope.tolist() == [[-1, 0], [-1, 0], [-0.5, 0.5]]


def test_batches_broadcast_with_repeated_and_empty_diagrams(rng):
    bars = [random_bars(rng, n) for n in (5, 0, 8, 1)]
    bars.append(bars[0][::-1])
    batch = js.diagrams(bars)
    for p in 2, inf:
        expected = [[references.wasserstein(f, g, p) for g in bars] for f in bars]
        np.testing.assert_allclose(wasserstein(batch[:, None], batch, p), expected, rtol=1e-5)


def test_diagrams_past_the_limit_are_refused():
    bars = np.tile([0.0, 1.0], (30_000, 1))
    with pytest.raises(ValueError, match="past the limit"):
        wasserstein(bars, bars)


def test_the_entropic_distance_nears_the_exact_one_as_epsilon_falls(rng):
    f, g, p = random_bars(rng, 32), random_bars(rng, 27), 1
    exact = references.wasserstein(f, g, p)
    rough, fine = (abs(entropic_wasserstein(f, g, p, epsilon=e) / exact - 1) for e in (1, 0.02))
    assert fine < min(rough, 0.005)
    assert entropic_wasserstein(f, f[::-1], p, epsilon=0.02) == 0


def test_bars_born_at_minus_infinity(tmp_path):
    f, g = np.array([[-np.inf, 1], [0, 1]]), np.array([[-np.inf, 3.0]])
    assert wasserstein(f, g) == 2.5 and bottleneck(f, g) == 2
    value, slope = jax.value_and_grad(wasserstein)(f, g)
    assert value == 2.5 and slope.tolist() == [[0, -1], [-0.5, 0.5]]
    assert js.diagrams([f], essential="drop").unpad()[0].tolist() == [[0, 1]]
    for other in [[3, np.inf]], [[-np.inf, np.inf]], [[0, 1]]:
        assert wasserstein(g, other) == matching(g, other).distance == np.inf
    assert wasserstein([[-np.inf, np.inf], *f], [*g, [-np.inf, np.inf]]) == 2.5
    np.savetxt(tmp_path / "bars.txt", f)
    np.testing.assert_array_equal(js.io.read_diagram(tmp_path / "bars.txt"), f)
