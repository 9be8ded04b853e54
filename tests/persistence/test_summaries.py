import jax
import numpy as np
import pytest
from hypothesis import given

import jaxsets as js
from jaxsets import persistence
from jaxsets.ops.sorting_networks import merge_columns, merge_in_loop, sort_columns
from tests.persistence import references
from tests.persistence.references import random_bars, tied_bars


@given(f=tied_bars, g=tied_bars)
def test_the_sliced_distance_follows_its_definition(f, g):
    expected = references.sliced_wasserstein(f, g)
    assert float(persistence.sliced_wasserstein(f, g)) == pytest.approx(expected, 1e-5)
    # A batch is merged in JAX, and one concrete pair sorted in NumPy.
    assert persistence.sliced_wasserstein([f], [g]).item() == pytest.approx(expected, 1e-5)


def test_directions_may_be_vectors(rng):
    f, g, angles = random_bars(rng, 8), random_bars(rng, 3), np.pi * (np.arange(7) / 7 - 0.5)
    value = persistence.sliced_wasserstein(f, g, -3 * np.c_[np.cos(angles), np.sin(angles)])
    np.testing.assert_allclose(value, references.sliced_wasserstein(f, g, 7), rtol=1e-5)


@pytest.mark.parametrize(("n", "m"), [(5, 6), (13, 7), (9, 19)])
def test_the_networks_sort_any_size(rng, n, m):
    a, b = (rng.integers(9, size=(k, 200)).astype("float32") for k in (n, m))
    assert (jax.jit(sort_columns)(a) == np.sort(a, 0)).all()
    union = jax.jit(merge_in_loop)(np.sort(a, 0), np.sort(b, 0)[::-1])
    assert (union == np.sort(np.r_[a, b], 0)).all()
    merge = jax.jit(merge_columns)
    merged = np.asarray(merge(np.sort(a, 0), np.sort(b, 0)[::-1]))
    ranks = np.arange(n + m, dtype="float32")[:, None].repeat(200, 1)
    order = np.asarray(merge(ranks[:n], ranks[n:][::-1]))[:, 0].argsort()[: n + m]
    assert (merged[order] == np.sort(np.r_[a, b], 0)).all()


@given(f=tied_bars.filter(len), g=tied_bars)
def test_the_fisher_distance_follows_its_definition(f, g):
    expected = references.fisher(f, g, 0.5)
    assert float(persistence.fisher(f, g, 0.5)) == pytest.approx(expected, 1e-5, 1e-7)


def test_fisher_sums_large_diagrams_in_blocks(rng):
    f, g = random_bars(rng, 520), random_bars(rng, 5)
    np.testing.assert_allclose(persistence.fisher(f, g, 0.1), references.fisher(f, g, 0.1), 1e-5)


@pytest.mark.parametrize(("name", "arguments"), [("sliced_wasserstein", ()), ("fisher", (0.5,))])
def test_float32_keeps_its_digits_on_short_and_distant_bars(rng, name, arguments):
    for f, g in [
        [random_bars(rng, 8, 1e-4) for _ in range(2)],
        [np.round(64 * random_bars(rng, 8)) / 4 + 2**20 for _ in range(2)],
    ]:
        f, g = f.astype("float32"), g.astype("float32")
        expected = getattr(references, name)(f.astype(float), g.astype(float), *arguments)
        np.testing.assert_allclose(getattr(persistence, name)(f, g, *arguments), expected, 1e-4)


def awkward_pairs(rng):
    """Diagrams whose distance is far below the size of their coordinates."""
    f, g = random_bars(rng, 8), random_bars(rng, 8)
    for death in 1e3, 1e5, 1e7:
        yield [np.r_[x[:5], np.c_[x[5:, 0], [death] * 3]] for x in (f, g)]
    yield [np.r_[x[:4], np.round(64 * x[4:]) / 4 + 2**20] for x in (f, g)]
    yield [np.r_[x[:7], [[-1e5, x[7, 1]]]] for x in (f, g)]
    yield f, f + 1e-5 * rng.random((8, 2))


def test_the_sliced_distance_keeps_its_digits_beside_huge_bars(rng):
    pairs = [[x.astype("float32") for x in pair] for pair in awkward_pairs(rng)]
    expected = [references.sliced_wasserstein(f.astype(float), g.astype(float)) for f, g in pairs]
    np.testing.assert_allclose([persistence.sliced_wasserstein(*x) for x in pairs], expected, 1e-5)
    merged = [persistence.sliced_wasserstein([f], [g]).item() for f, g in pairs]
    np.testing.assert_allclose(merged, expected, 1e-5)
    matrix = js.distance_matrix(js.distances.DiagramSlicedWasserstein(), *zip(*pairs, strict=True))
    np.testing.assert_allclose(np.diagonal(matrix), expected, 1e-5)


def test_the_sliced_gradient_tells_huge_bars_apart():
    f, g = np.array([[0.375, 1e7], [0, 1]]), np.array([[0.25, 1e7], [0, 1]])
    step = np.array([[1e-3, 0], [0, 0]])
    rise = references.sliced_wasserstein(f + step, g, 4) - references.sliced_wasserstein(f, g, 4)
    slope = jax.jit(jax.grad(lambda f: persistence.sliced_wasserstein(f, g, 4)))(f)
    assert slope[0, 0] == pytest.approx(rise / 1e-3, rel=1e-4)


T = np.linspace(0, 2, 9)
ADDITIVE = {
    "fisher": lambda f: persistence.fisher(f, [[0.25, 1.0]], 0.5),
    "weighted_gaussian": lambda f: persistence.weighted_gaussian(f, [[0.25, 1.0]], 0.5),
    "image": lambda f: persistence.image(f, T, T, 0.5),
    "silhouette": lambda f: persistence.silhouette(f, T, 2),
    "betti_curve": lambda f: persistence.betti_curve(f, T),
    "entropy": persistence.entropy,
}


@pytest.mark.parametrize("name", ADDITIVE)
def test_a_mass_counts_as_repeats_and_padding_as_nothing(rng, name):
    bars, masses = np.r_[random_bars(rng, 3), [[np.nan, np.inf]]], [3, 1, 2, 0]
    expected = ADDITIVE[name](bars.repeat(masses, 0))
    np.testing.assert_allclose(ADDITIVE[name](js.PointSet(bars, masses)), expected, rtol=1e-5)


@pytest.mark.parametrize("name", [name for name in ADDITIVE if name != "fisher"])
@pytest.mark.parametrize("bars", [[], [[1.0, 1.0]]])
def test_empty_and_diagonal_diagrams_give_zero(name, bars):
    assert not np.any(ADDITIVE[name](bars))


def test_a_huge_bar_neither_overflows_a_silhouette_nor_swamps_the_entropy():
    np.testing.assert_allclose(persistence.silhouette([[0, 1e30], [0, 1]], T, 2), T, rtol=1e-6)
    shares = np.array([1e7, 1]) / (1e7 + 1)
    expected = -(shares * np.log(shares)).sum()
    np.testing.assert_allclose(persistence.entropy([[0, 1e7], [0, 1]]), expected, rtol=1e-5)
