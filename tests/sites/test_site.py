import json
import pickle

import jax
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist, pdist

from jaxsets import PointSet, sites
from jaxsets.sites import Box, Disc, Polygons

KEY = jax.random.key(0)
UTM = np.array([423_974.3, 6_151_447.1])
ELL = 100 * np.array([[0, 0], [20, 0], [20, 8], [8, 8], [8, 20], [0, 20]])
ISLAND = shapely.box(1500, 1500, 1900, 1900)
POND = 100 * np.array([[3, 3], [6, 3], [4, 6]])
FIELDS = Polygons([ELL, ISLAND], [POND], setback=50, min_spacing=200, fixed=[[1000, 400]])
FARM = Disc((0, 0), 1300, min_spacing=260)
SITES = {
    "disc": FARM,
    "tiny disc": Disc((0, 3e-20), 1e-20, 2e-21),
    "disc on a map": FARM.translated(UTM),
    "box with neighbours": Box([0, 0, 0], [1, 2, 3], 0.5, fixed=[[0.5, 1, 1], [-0.1, 0, 0]]),
    "fields on a map": FIELDS.translated(UTM),
}
every_site = pytest.mark.parametrize("site", SITES.values(), ids=SITES)


def room(site, points):
    """The least margin to any limit, by SciPy and Shapely."""
    points = np.asarray(points, np.float64)
    if isinstance(site, Box):
        inside = np.minimum(points - site.lower, site.upper - points).min()
    elif isinstance(site, Disc):
        inside = site.radius - cdist(points, [site.centre]).max()
    else:
        land, zones = (
            shapely.union_all([shapely.Polygon(rings[0], rings[1:]) for rings in polygons])
            for polygons in (site.boundaries, site.exclusions)
        )
        land, spots = land - zones, shapely.points(points)
        signs = np.where(shapely.covers(land, spots), 1, -1)
        inside = (signs * shapely.distance(land.boundary, spots)).min() - site.setback
    gaps = np.concatenate([pdist(points), cdist(points, site.fixed).ravel(), [np.inf]])
    return min(inside, gaps.min() - site.min_spacing)


def least_room(site, layouts):
    return min(room(site, points) for points in layouts.unpad())


@every_site
def test_a_site_is_a_value(site):
    copies = [
        eval(repr(site), vars(sites).copy()),
        sites.from_description(json.loads(json.dumps(site.describe()))),
        pickle.loads(pickle.dumps(site)),
    ]
    assert {site, *copies} == {site}
    assert site != site.translated(np.full(site.dimension, 1e-9 * site.size))
    with pytest.raises(AttributeError):
        site.min_spacing = 0
    assert not site.fixed.flags.writeable


@every_site
def test_samples_are_strictly_feasible_as_stored(site, dtype):
    layouts = site.sample(KEY, 60, (10, 14))
    assert layouts.dtype == dtype
    assert set(np.asarray(layouts.count).tolist()) == {10, 11, 12, 13, 14}
    assert least_room(site, layouts) >= 0


@every_site
@given(seed=st.integers(0, 2**32 - 1))
def test_feasible_agrees_with_scipy_and_shapely(site, seed):
    points = np.random.default_rng(seed).uniform(*site.bounds, (6, 2, site.dimension))
    expected = [room(site, layout) >= -1e-6 * site.size for layout in points]
    assert site.feasible(points).tolist() == expected


def test_feasible_keeps_float64_input_in_32_bit_mode():
    site = SITES["disc on a map"]
    ragged = [UTM + np.array(p) for p in ([[0, 1300.001]], [[0, 1300.002]], [[0, 0], [0, 259.99]])]
    assert site.feasible([*ragged, []]).tolist() == [True, False, False, True]
    assert not site.feasible(ragged[0], tolerance=0)
    assert not site.feasible([[np.nan, 0]])


@pytest.mark.parametrize("name", ["box with neighbours", "fields on a map"])
def test_feasible_is_the_same_under_a_trace(name, rng):
    site = SITES[name]
    points = rng.uniform(*site.bounds, (200, 3, site.dimension)).astype(np.float32)
    points[:, 1] = points[0, 0] = np.nan
    layouts = PointSet.unchecked(points, np.tile(np.float32([1, 0, 1]), (200, 1)))
    traced = jax.jit(jax.vmap(site.feasible))(layouts)
    assert 20 < traced.sum() < 180
    np.testing.assert_array_equal(traced, site.feasible(layouts))


@every_site
def test_project_repairs_anything_and_leaves_the_rest_alone(site, rng):
    points = np.array(site.sample(KEY, 8, 16).points)
    points[1] = site.centre
    points[2] = site.centre + site.size * np.linspace(-0.1, 0.1, 16)[:, None]
    points[3] = site.centre + 1e6 * site.size
    points[4:] += rng.normal(0, 0.2 * site.size, points[4:].shape)
    mask = np.broadcast_to(np.arange(16) != 5, (8, 16))
    points[~mask] = np.nan
    repaired = site.project(PointSet(points, mask))
    assert least_room(site, repaired) >= 0
    np.testing.assert_array_equal(repaired.points[0], points[0])
    assert np.isnan(repaired.points[:, 5]).all()


def test_project_takes_the_shortest_way_for_lone_faults():
    points = np.array([[3000, 4000], [-100, 0], [100, 0]])
    repaired = FARM.project(PointSet(np.tile(points, (8, 1, 1))).resized(16))[0].unpad()
    np.testing.assert_allclose(repaired, [[780, 1040], [-130, 0], [130, 0]], atol=0.5)


def test_project_under_a_trace_gives_nan_where_it_fails(x64):
    site = Disc(UTM, 1, min_spacing=1.1)
    points = np.tile(UTM + np.linspace(0, 0.1, 8)[:, None], (3, 1, 1))
    points[0, :2] = UTM + np.array([[0, 1], [0, -1]])
    layouts = PointSet(points, np.arange(8) < np.array([[2], [5], [7]]))
    repaired = jax.jit(jax.vmap(site.project))(layouts)
    np.testing.assert_array_equal(repaired.points[0], points[0])
    assert room(site, repaired[1].unpad()) >= 0
    assert np.isnan(repaired[2].unpad()).all()


def test_sparse_samples_are_uniform_over_the_feasible_layouts(rng):
    site = Box([0, 0], [1, 1], min_spacing=0.3)
    draws = rng.random((200_000, 5, 2))
    exact = draws[site.feasible(draws)]
    ours = np.asarray(site.sample(KEY, 6000, 5).points)
    for statistic in (
        lambda p: np.abs(p[:, 0] - 0.5).max(-1),
        lambda p: np.abs(p - 0.5).mean((1, 2)),
        lambda p: np.linalg.norm(p[:, 3] - p[:, 4], axis=-1),
    ):
        assert stats.ks_2samp(statistic(exact), statistic(ours)).statistic < 0.035


def test_sampling_under_a_trace_gives_the_same_layouts():
    traced = jax.jit(lambda key: FARM.sample(key, 8, 16))(KEY)
    np.testing.assert_array_equal(traced.points, FARM.sample(KEY, 8, 16).points)
    assert not np.array_equal(traced.points, FARM.sample(jax.random.key(1), 8, 16).points)


def test_single_points_are_uniform():
    ball = np.asarray(Disc((1, 1, 1), 2).uniform(KEY, 4000)) - 1
    assert stats.kstest((np.linalg.norm(ball, axis=1) / 2) ** 3, "uniform").pvalue > 1e-3
    assert stats.kstest(ball[:, 2] / np.linalg.norm(ball, axis=1), "uniform", (-1, 2)).pvalue > 1e-3
    points = np.asarray(jax.jit(lambda key: FIELDS.uniform(key, 4000))(KEY))
    land = (shapely.Polygon(ELL, [POND]) | ISLAND).buffer(-50)
    assert shapely.contains_xy(land, points).all()
    for part in (ISLAND, shapely.box(0, 0, 900, 500)):
        share = shapely.contains_xy(part, points).mean()
        assert share == pytest.approx((part & land).area / land.area, abs=0.015)


@pytest.mark.parametrize(
    ("site", "n"),
    # The first is beyond darts, and the second is an exact fit that only a lattice finds.
    [(Disc((0, 0), 1, 0.54), 16), (Box([0, 0], [3, 3], 1), 16)],
)
def test_dense_sites_are_filled(site, n):
    assert least_room(site, site.sample(KEY, 20, n)) >= -1e-6 * site.size


def test_too_many_points_get_a_clear_error():
    with pytest.raises(ValueError, match=r"500 points will not fit .* at most 107"):
        FARM.sample(KEY, 1, 500)
    # Within the bound, but the best packing of 16 has a spacing of 0.553.
    tight = Disc((0, 0), 1, 0.56)
    with pytest.raises(ValueError, match="no way to fit 16 points"):
        tight.sample(KEY, 300, 16)
    with pytest.raises(ValueError, match="Cannot repair layout 0"):
        tight.project(np.zeros((8, 16, 2)))


def test_polygons_come_in_many_forms():
    holed = shapely.Polygon(ELL, [POND])
    forms = [
        Polygons(ELL, POND),
        Polygons([ELL[::-1].tolist()], [shapely.Polygon(POND)]),
        Polygons(holed),
        Polygons(shapely.MultiPolygon([holed])),
        Polygons([shapely.box(0, 0, 2000, 800), shapely.box(0, 700, 800, 2000)], np.array([POND])),
    ]
    for site in forms:
        outer, hole = site.outline()
        assert shapely.Polygon(outer, [hole]).equals(holed)
        assert (outer[0] == outer[-1]).all()


def test_the_borssele_parcels_hold_their_81_turbines_and_many_more(shared):
    yaml = pytest.importorskip("yaml")
    case = yaml.safe_load((shared / "data" / "iea37" / "iea37-boundary-cs4.yaml").read_text())
    parcels = [np.add(corners, case["location"]["utm"]) for corners in case["boundaries"].values()]
    site = Polygons(parcels, setback=30, min_spacing=396)
    layouts = site.sample(KEY, 4, (81, 130)).unpad()
    land = shapely.union_all([shapely.Polygon(parcel).buffer(0) for parcel in parcels])
    for points in layouts:
        assert shapely.contains_xy(land.buffer(-29.9), points.astype(float)).all()
        assert pdist(points.astype(float)).min() >= 396


def test_horns_rev_is_feasible_and_can_be_filled_again(shared):
    farm = np.loadtxt(shared / "data" / "hornsrev1" / "layout_utm.csv", delimiter=",", skiprows=1)
    site = Polygons(shapely.MultiPoint(farm).convex_hull, min_spacing=555)
    assert site.feasible(farm)
    assert least_room(site, site.sample(KEY, 3, 80)) >= 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Box([0, 0], [1, 0]), "lower must be below upper"),
        (lambda: Box([0, 0], [1, 1, 1]), r"\(2,\).*\(3,\)"),
        (lambda: Disc((0, np.nan), 1), "centre must be finite"),
        (lambda: Disc((0, 0), 0), "radius"),
        (lambda: Disc((0, 0), 1, -1), "min_spacing"),
        (lambda: Disc((0, 0), 1, fixed=[[1, 2, 3]]), r"fixed must have shape \[k, 2\]"),
        (lambda: Disc(UTM, 1).sample(KEY, 1, 1), "float32 is too coarse"),
        (lambda: Disc((0, 0, 0), 1).outline(), "3-D"),
        (lambda: Polygons([]), "at least one polygon"),
        (lambda: Polygons([ELL, ELL[:2]]), r"boundaries\[1\] needs at least 3"),
        (lambda: Polygons([[0, 0], [1, 1], [1, 0], [0, 1]]), "Self-intersection"),
        (lambda: Polygons(ELL, shapely.LineString(POND)), "exclusions holds a LineString"),
        (lambda: Polygons(POND, ELL), "cover all"),
        (lambda: Polygons(ELL, setback=500), "leaves no room"),
        (lambda: Polygons(np.zeros((30_000, 2))), "simplify"),
        (lambda: FARM.sample(KEY, 1, (5, 3)), "low <= high"),
        (lambda: FARM.sample(KEY, 1.5, 3), "count"),
        (lambda: FARM.feasible(np.zeros((4, 3))), r"\(4, 3\)"),
        (lambda: FARM.project([[0, np.inf]]), "row 0 is not finite"),
        (lambda: Box([0, 0], 1, 1e-4).sample(KEY, 1, 5000), "4,096"),
        (lambda: sites.from_description({"kind": "Ring"}), "Ring"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
