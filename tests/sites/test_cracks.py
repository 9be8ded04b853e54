import jax
import numpy as np
import pytest
import shapely

from jaxsets.sites import Polygons, from_description

H = 2000 / 3
PARCELS = [
    [(0, 0), (1000, 0), (1300, 2000), (0, 2000)],
    [(1000, 0), (3000, 0), (3000, H), (1100, H)],
    [(1100, H), (3000, H), (3000, 2000), (1300, 2000)],
]
UTM = 423_974.3 + 6_151_447.1j


def test_parcels_that_meet_along_an_edge_are_one_piece_of_land():
    site = Polygons(PARCELS, setback=100)
    assert site.feasible([[1150, 1000]]) and not site.feasible([[1000, 99]])
    [outline] = site.outline()
    assert (
        shapely.hausdorff_distance(shapely.Polygon(outline), shapely.box(0, 0, 3000, 2000)) < 1e-3
    )
    assert site.feasible(site.sample(jax.random.key(0), 2, 50)).all()
    assert site.describe()["boundaries"] == [[[*map(list, ring)]] for ring in PARCELS]
    assert from_description(site.describe()) == site


@pytest.mark.parametrize("decimals", [12, 3, 2, 1])
def test_rounding_on_a_map_leaves_no_crack(decimals, rng):
    for turn in np.exp(2j * np.pi * rng.random(25)):
        moved = UTM + turn * (np.array(PARCELS) @ [1, 1j])
        parcels = np.stack([moved.real, moved.imag], -1).round(decimals)
        [outline] = Polygons(parcels).outline()
        assert shapely.LineString(outline).length == pytest.approx(10_000, abs=1)


def test_no_land_is_left_in_a_crack_between_exclusions():
    assert len(Polygons(shapely.box(-9, -9, 3009, 2009), PARCELS).outline()) == 2


def test_a_parcel_fills_a_hole_that_it_nearly_fits():
    ring = shapely.box(0, 0, 3000, 3000) - shapely.box(1000, 1000, 2000, 2000)
    site = Polygons([ring, shapely.box(1000.01, 1000, 2000, 1999.99)], setback=100)
    assert site.feasible([[1000, 1500], [1500, 2000]])


def test_gaps_that_were_drawn_on_purpose_stay():
    well = shapely.Point(500, 500).buffer(0.01)
    parcels = [shapely.box(0, 0, 1000, 1000) - well, shapely.box(1000.01, 0, 2000, 1000)]
    cable = shapely.LineString([(1500, 0), (1500, 1000)]).buffer(0.001)
    site = Polygons([*parcels, shapely.box(2001, 0, 3000, 1000)], [cable], setback=100)
    points = [[[x, 500]] for x in (1050, 550, 1550, 2050)]
    assert site.feasible(points).tolist() == [True, False, False, False]
