import jax
import numpy as np
import pytest
from hypothesis import given

import jaxsets as js
from jaxsets.persistence import bottleneck, landscape, landscape_distance, landscape_product
from tests.persistence import references
from tests.persistence.references import lifetimes, random_bars, tied_bars

TIMES = np.linspace(-2, 4, 49)


@pytest.mark.parametrize("levels", [3, 20])
@given(f=tied_bars)
def test_levels_are_the_ranked_tents(levels, f):
    assert (landscape(f, TIMES, levels) == references.landscape(f, TIMES, levels)).all()


@given(f=tied_bars, g=tied_bars)
def test_the_product_is_exact(f, g):
    assert float(landscape_product(f, g)) == pytest.approx(references.landscape_product(f, g), 1e-6)


@pytest.mark.parametrize("p", [2, 3, np.inf])
@given(f=tied_bars, g=tied_bars)
def test_the_distance_is_exact(p, f, g):
    expected = references.landscape_distance(f, g, p)
    assert float(landscape_distance(f, g, p)) == pytest.approx(expected, 1e-6)


@pytest.mark.parametrize("p", [2, 3, np.inf])
def test_float32_keeps_its_digits_on_short_long_and_distant_bars(rng, p):
    for _ in range(5):
        for f, g in [
            [random_bars(rng, 8, 1e-4) for _ in range(2)],
            [np.r_[random_bars(rng, 7), [[rng.random(), 1e5]]] for _ in range(2)],
            [np.round(64 * random_bars(rng, 8)) / 4 + 2**20 for _ in range(2)],
            [1e-15 * random_bars(rng, 8) for _ in range(2)],
        ]:
            f, g = f.astype("float32"), g.astype("float32")
            expected = references.landscape_distance(f.astype(float), g.astype(float), p)
            np.testing.assert_allclose(landscape_distance(f, g, p), expected, rtol=1e-5)


@given(f=tied_bars, g=tied_bars)
def test_the_supremum_distance_is_at_most_the_bottleneck(f, g):
    assert landscape_distance(f, g, np.inf) <= bottleneck(f, g)


@pytest.mark.parametrize("q", [2, 3])
@given(f=tied_bars, g=tied_bars)
def test_the_distance_is_at_most_a_matching_weighted_by_persistence(q, f, g):
    lengths = references.move_lengths(f, g)
    spans = np.r_[lifetimes(f), np.zeros(len(g))][:, None]
    bound = references.least_sum(spans * lengths**q + 2 / (q + 1) * lengths ** (q + 1))
    assert landscape_distance(f, g, q) ** q <= bound * (1 + 1e-5)


@pytest.mark.usefixtures("unoptimized")
def test_a_matrix_of_diagrams_of_unlike_depth_has_the_right_gradient(rng, x64):
    bars = [random_bars(rng, n, 0.5) for n in (1, 5, 3)]
    sets, step = js.pad(bars), 1e-6 * rng.normal(size=(3, 5, 2))

    def total(points):
        return js.distance_matrix(js.distances.LandscapeDistance(), sets.with_points(points)).sum()

    def reference(points):
        moved = js.PointSet(points, sets.weights).unpad()
        return sum(references.landscape_distance(f, g) for f in moved for g in moved)

    rise = (reference(sets.points + step) - reference(sets.points - step)) / 2
    assert (jax.grad(total)(sets.points) * step).sum() == pytest.approx(rise, rel=1e-6)
