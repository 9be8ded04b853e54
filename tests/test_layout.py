import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.spatial.distance import pdist

from experiments.layouts import records
from jaxsets import PointSet, layout
from jaxsets.sites import Box, Disc, Polygons

KEY = jax.random.key(0)
UTM = np.array([423_974.3, 6_151_447.1])


def attraction(s, target, scale):
    """Minus the squared distances to a target, which may lie outside the site."""
    return -scale * (s.weights * ((s.points - target) ** 2).sum(-1)).sum()


def starts(site, n):
    """Always one shape, so that the tests share what they compile."""
    return site.sample(KEY, 4, n).resized(8)


def climb(site, n, target, scale=1.0):
    return layout.maximize(attraction, starts(site, n), site, args=(np.float32(target), scale))


@pytest.mark.parametrize("scale", [1e-25, 1.0, 1e25])
@pytest.mark.parametrize("unit", [1e-4, 1300])
def test_a_point_slides_round_the_boundary_at_any_scale(unit, scale):
    result = climb(Disc((0, 0), unit, unit / 5), 1, unit * np.array([2.8, 9.6]), scale)
    np.testing.assert_allclose(result.layouts.points[:, 0] / unit, [[0.28, 0.96]] * 4, atol=2e-3)


def test_points_slide_round_each_other_into_a_hexagon():
    site = Disc((0, 0), 5, min_spacing=1)
    result = climb(site, 7, [1, 0])
    assert result.value == pytest.approx(-6, rel=1e-3)
    assert all(pdist(points.astype(float)).min() >= 1 for points in result.layouts.unpad())


def test_the_result_is_the_best_feasible_step_on_map_coordinates():
    site = Disc(UTM, 1300, min_spacing=260)
    target = np.float32(UTM + 2000)
    result = climb(site, 8, target)
    assert site.feasible(result.layouts, tolerance=0).all()
    assert result.trace.shape == (4, 201)
    np.testing.assert_array_equal(result.values, np.nanmax(result.trace, 1))
    assert result.value == result.values.max() > result.trace[:, 0].max()
    exact = -((result.layout.unpad().astype(float) - target) ** 2).sum()
    assert result.value == pytest.approx(exact, rel=1e-6)


def test_starts_are_repaired_and_padding_is_ignored():
    site = Disc((0, 0), 5, min_spacing=1)
    mask = np.arange(8) % 4 == np.arange(4)[:, None]
    crowded = PointSet(np.where(mask[..., None], [9.0, 9.0], np.nan), mask)
    result = layout.maximize(attraction, crowded, site, args=(np.float32([0, 0]), 1.0))
    np.testing.assert_allclose(result.values, -0.5, rtol=1e-3)
    np.testing.assert_array_equal(result.layouts.mask, mask)


def test_points_settle_in_the_corners_of_polygons_and_against_neighbours():
    corners = [[0, 0], [10, 0], [10, 2], [4, 2], [0, 9]]
    site = Polygons([corners], setback=0.5, min_spacing=1, fixed=[[2, 1.2]])
    for target, best in ([20, -3], [9.5, 0.5]), ([7, 2.1], [7, 1.5]), ([2.3, 1.6], [2.6, 2]):
        np.testing.assert_allclose(climb(site, 1, target).layout.unpad(), [best], atol=5e-3)


@pytest.mark.parametrize("optimizer", [optax.adam(20.0), optax.lbfgs()], ids=["adam", "lbfgs"])
def test_optax_optimizers_work_in_the_users_units(optimizer, x64):
    site, args = Disc((0, 0), 1000), (np.array([560.0, 1920.0]), 1.0)
    result = layout.maximize(attraction, [[100.0, 0.0]], site, args=args, optimizer=optimizer)
    np.testing.assert_allclose(result.layout.unpad(), [[280, 960]], atol=0.5)


def test_a_given_rate_is_not_rescaled():
    result = layout.minimize(
        lambda s: 3 * s.points.sum(), [[0.0]], Box(-1000, 1000), optimizer=optax.sgd(2.0), steps=2
    )
    assert result.trace.tolist() == [[0, -18, -36]]


def test_nan_spoils_no_other_start_and_new_args_do_not_compile():
    traces = []

    def bowl(s, edge):
        traces.append(1)
        x = s.points[0, 0]
        return (x - 2) ** 2 + 0 * jnp.sqrt(x - edge)

    points = np.float32([-9, 1.5, 8]).reshape(3, 1, 1)
    result = layout.minimize(bowl, points, args=(1.0,))
    np.testing.assert_allclose(result.values, [np.nan, 0, 0], atol=1e-4)
    assert result.layout.points[0, 0] == pytest.approx(2, abs=1e-2)
    # The optimum now lies where the function ends.
    assert layout.minimize(bowl, points, args=(3.0,)).value == pytest.approx(1, abs=0.01)
    with pytest.raises(ValueError, match="NaN at every"):
        layout.minimize(bowl, points, args=(50.0,))
    assert len(traces) == 1


def test_the_search_can_be_traced_and_keeps_float32(x64):
    def best(points):
        return layout.maximize(lambda s: s.points.sum(), points, Box([0, 0], [1, 2e6]), steps=50)

    result = jax.jit(best)(np.float32([[-5, 3]]))
    assert result.value.dtype == result.layout.dtype == np.float32
    np.testing.assert_allclose(result.layout.points, [[1, 2e6]], rtol=1e-5)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"site": Disc((0, 0), 1, min_spacing=0.9)}, ValueError, "no way to fit 8 points"),
        ({"site": Disc((0, 0, 0), 1)}, ValueError, r"\(4, 8, 2\)"),
        ({"site": (0, 1)}, TypeError, "site must be"),
        ({"fn": lambda s: s.points[0]}, ValueError, "one number"),
        ({"args": 1.0}, TypeError, "args must be a tuple"),
        ({"optimizer": optax.adam}, TypeError, "optimizer"),
        ({"steps": -1}, ValueError, "steps"),
        ({"step_size": 0}, ValueError, "step_size"),
        ({"starts": np.zeros((0, 8, 2))}, ValueError, "starts must hold"),
    ],
)
def test_bad_input_is_named(changes, error, message):
    with pytest.raises(error, match=message):
        layout.maximize(**{"fn": lambda s: s.points.sum(), "starts": np.zeros((4, 8, 2))} | changes)


@pytest.mark.slow
def test_a_short_search_for_records_beats_most_published_entries():
    effort = records.Effort(draws=2048, tunings=10, climbs=32, rounds=10, places=16)
    record = records.search(16, seed=0, effort=effort)
    assert pdist(record.points).min() >= 260
    assert np.linalg.norm(record.points, axis=1).max() <= 1300
    # Only the best of the strictly feasible entries has more than 414,142 MWh.
    assert record.energy > 414_142 > record.energy_360


def test_a_line_search_keeps_float32_starts_in_64_bit_mode(x64):
    def closeness(x):
        return -((x.points - 0.3) ** 2).sum()

    start, site = np.float32([[0, 1], [1, 0]]), Box([0, 0], [1, 1])
    result = layout.maximize(closeness, start, site, optimizer=optax.lbfgs(), steps=10)
    assert result.layout.dtype == np.float32
    np.testing.assert_allclose(result.layout.points, 0.3, atol=1e-4)
