import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads

import jaxsets as js
from jaxsets.clouds import sliced_wasserstein, wasserstein_1d
from jaxsets.ops.directions import evenly_spread

weighted_values = st.lists(
    st.tuples(st.integers(-4, 4), st.integers(0, 3)), min_size=1, max_size=8
).filter(lambda rows: any(weight for _, weight in rows))


def line(values, weights=None):
    return js.PointSet(np.array(values, float)[:, None], weights)


def merged(x, y, p=2):
    """In JAX, where concrete clouds of equal weights would take NumPy's way."""
    return wasserstein_1d(*(jax.tree.map(lambda a: a[None], z) for z in (x, y)), p)[0]


def by_repetition(x, y):
    """The gaps between two lists of (value, whole weight), repeated to one length and sorted."""
    a, b = (np.repeat(*zip(*sorted(rows), strict=True)) for rows in (x, y))
    return np.abs(np.repeat(a, len(b)) - np.repeat(b, len(a)))


@pytest.mark.parametrize("p", [1, 2, 3.5, np.inf])
@given(x=weighted_values, y=weighted_values)
def test_ties_and_scattered_padding_agree_with_repeating_the_points(p, x, y):
    gaps = by_repetition(x, y)
    expected = gaps.max() if p == np.inf else np.mean(gaps**p) ** (1 / p)
    a, b = (line(*zip(*rows, strict=True)) for rows in (x, y))
    assert merged(a, b, p) == pytest.approx(expected, rel=1e-5)
    repeated = (line(np.repeat(*zip(*rows, strict=True))) for rows in (x, y))
    assert wasserstein_1d(*repeated, p) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("n", "m", "d", "p"), [(150, 290, 3, 1), (1500, 40, 5, 2.5)])
@pytest.mark.usefixtures("unoptimized")
def test_agrees_with_pot(n, m, d, p, rng, x64):
    ot = pytest.importorskip("ot")
    x, y, a, b = rng.normal(size=(n, d)), rng.random((m, d)), rng.random(n), rng.random(m)
    expected = ot.sliced_wasserstein_distance(
        x, y, a / a.sum(), b / b.sum(), p=p, projections=evenly_spread(9, d).T
    )
    value = sliced_wasserstein(js.PointSet(x, a), js.PointSet(y, b), 9, p)
    assert value == pytest.approx(expected, rel=1e-11)


def test_long_merges_with_tied_levels_and_much_padding(rng):
    x, y = rng.normal(size=300), rng.normal(size=300)
    for n, m in (300, 300), (300, 100), (1, 300), (256, 1), (2, 2):
        gaps = by_repetition([(v, 1) for v in x[:n]], [(v, 1) for v in y[:m]])
        value = merged(line(x, np.arange(300) < n), line(y, np.arange(300) < m))
        assert value == pytest.approx(np.sqrt(np.mean(gaps**2)), rel=1e-5)


def test_repeating_every_point_changes_nothing(rng):
    x = rng.normal(size=41)
    assert merged(line(x, np.full(41, 0.1)).resized(300), line(np.tile(x, 7))) == 0


@pytest.mark.parametrize("side", [-1, 1])
def test_a_tiny_weight_counts_in_either_tail(side):
    value = wasserstein_1d(line([0, side * 1e6], [1, 1e-12]), line([0]))
    assert value == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_a_large_order_survives_any_unit(unit):
    for distance in wasserstein_1d, merged:
        value = distance(line([0, 3 * unit]), line([unit]), p=140)
        assert value / unit == pytest.approx(2 * 0.5 ** (1 / 140), rel=1e-5)


@pytest.mark.parametrize("dimension", [2, 3, 7])
def test_a_shift_counts_the_same_whichever_way_it_points(dimension):
    units = evenly_spread(50, dimension)
    np.testing.assert_allclose(np.linalg.norm(units, axis=1), 1)
    np.testing.assert_allclose(units.T @ units / 50, np.eye(dimension) / dimension, atol=1e-9)


def test_directions_are_scaled_and_weighted(rng):
    x, y = rng.random((5, 2)), rng.random((7, 2))
    across, along = (wasserstein_1d(x[:, [k]], y[:, [k]]) ** 2 for k in range(2))
    value = sliced_wasserstein(x, y, [[2, 0], [0, -5]], weights=[1, 3])
    assert value**2 == pytest.approx(float(across + 3 * along) / 4, rel=1e-5)


@pytest.mark.usefixtures("unoptimized")
def test_derivatives_in_weights_directions_and_order(rng, x64):
    x, y = rng.random((90, 2)), js.PointSet(rng.random((70, 2)), rng.random(70))

    @jax.jit
    def distance(points, weights, directions, p):
        return sliced_wasserstein(js.PointSet(points, weights), y, directions, p)

    arguments = (x, rng.random(90) + 0.1, rng.normal(size=(3, 2)), 2.5)
    check_grads(distance, arguments, 1, ["rev"], eps=1e-8)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.usefixtures("unoptimized")
def test_derivatives_in_the_points_alone(weighted, rng, x64):
    y = js.PointSet(rng.random((5, 2)), 1 + weighted * rng.random(5))
    check_grads(lambda x: sliced_wasserstein(x, y, 3), (rng.random((7, 2)),), 1, ["rev"], eps=1e-8)


def test_a_hidden_order_below_one_gives_nan():
    distance = jax.jit(wasserstein_1d)
    assert distance(line([0]), line([2]), 1.5) == pytest.approx(2)
    assert distance(line([0]), line([2]), jnp.inf) == pytest.approx(2)
    assert np.isnan(distance(line([0]), line([2]), 0.5))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"p": 0.5}, "p must be"),
        ({"p": np.nan}, "p must be"),
        ({"directions": 0}, "directions must be"),
        ({"directions": 2.5}, "directions must be"),
        ({"directions": [[1, 0], [0, 0]]}, "row 1"),
        ({"directions": np.ones((2, 5))}, r"shape \(2, 5\)"),
        ({"directions": 2, "weights": [1, -1]}, "weights must be"),
        ({"directions": 2, "weights": [1, 1, 1]}, "for 2 directions"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        sliced_wasserstein([[0, 0]], [[1, 1]], **arguments)


def test_the_line_takes_one_coordinate():
    with pytest.raises(ValueError, match="2 coordinates"):
        wasserstein_1d([[0, 0]], [[1, 1]])
