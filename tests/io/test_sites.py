import json
import sys

import numpy as np
import pytest
import shapely

from jaxsets.io import read_site


def square(x, y, side):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]


def feature(shape, coordinates, **properties):
    geometry = {"type": shape, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def on_map(crs, *places):
    pyproj = pytest.importorskip("pyproj")
    project = pyproj.Transformer.from_crs("OGC:CRS84", crs, always_xy=True).transform
    return np.column_stack(project(*np.transpose(places)))


@pytest.fixture
def write(tmp_path):
    def write(*features, crs=None):
        named = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
        path = tmp_path / "site.geojson"
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **named}))
        return path

    return write


def test_parcels_holes_zones_and_standing_points(write):
    path = write(
        feature("MultiPolygon", [[square(0, 0, 900), square(100, 100, 100)], [square(2e3, 0, 99)]]),
        feature("Polygon", [square(500, 500, 100)], kind="wreck"),
        feature("Point", [800, 100, 12.5]),
    )
    site = read_site(path, exclude={"kind": ["reef", "wreck"]}, setback=5, min_spacing=50)
    free, barred = [[300, 300], [2050, 50]], [[150, 150], [550, 550], [810, 100], [2, 400]]
    assert site.feasible(np.array(free + barred)[:, None]).tolist() == [True] * 2 + [False] * 4
    with pytest.raises(ValueError, match=r"within another.*exclude="):
        read_site(path)
    with pytest.raises(ValueError, match="No feature has"):
        read_site(path, exclude={"kind": "Wreck"})


def test_degrees_are_projected_and_never_taken_for_lengths(write):
    path = write(feature("Polygon", [square(9, 0, 0.01)]))
    with pytest.raises(ValueError, match=r"degrees.*crs="):
        read_site(path)
    assert read_site(path, crs="planar").bounds[0].tolist() == [9, 0]
    pytest.importorskip("pyproj")
    # Zone 32's meridian is 9 degrees east, where UTM's scale is 0.9996.
    lower, upper = read_site(path, crs="EPSG:32632").bounds
    np.testing.assert_allclose(lower, [500_000, 0], atol=1e-6)
    assert upper[0] - lower[0] == pytest.approx(0.9996 * 6378137 * np.radians(0.01))
    with pytest.raises(ValueError, match="must be a map projection"):
        read_site(path, crs="EPSG:4326")


def test_a_line_is_not_dropped_silently(write):
    path = write(feature("Polygon", [square(0, 0, 900)]), feature("LineString", square(0, 0, 9)))
    with pytest.raises(ValueError, match="LineString, which has no area"):
        read_site(path)


@pytest.mark.parametrize(
    ("crs", "place", "scale", "zone"),
    [
        ("EPSG:3857", (7, 55), r"1\.74", 32632),
        ("EPSG:3857", (31, -0.1), r"1\.007", 32736),
        ("EPSG:32632", (-73.5, 40.3), r"1\.5", 32618),
        ("EPSG:32629", (8, 55), r"1\.01", 32632),
        ("EPSG:2263", (-73.5, 40.7), r"3\.281", 32618),
        ("EPSG:6933", (7, 55), r"1\.5", 32632),
    ],
)
def test_a_map_that_is_not_in_metres_is_refused(write, crs, place, scale, zone):
    ring = square(*place, 0.02)
    message = f'scale of {scale}.*crs="EPSG:{zone}"'
    with pytest.raises(ValueError, match=message):
        read_site(write(feature("Polygon", [ring])), crs=crs)
    path = write(feature("Polygon", [on_map(crs, *ring).tolist()]), crs=crs)
    with pytest.raises(ValueError, match=message):
        read_site(path, min_spacing=800)
    globe = pytest.importorskip("pyproj").Geod(ellps="WGS84")
    area, _ = globe.geometry_area_perimeter(shapely.Polygon(ring))
    [outline] = read_site(path, crs=f"EPSG:{zone}").outline()
    assert shapely.Polygon(outline).area == pytest.approx(area, rel=2e-3)


@pytest.mark.parametrize(
    ("crs", "place"), [("EPSG:27700", (1.5, 53)), ("EPSG:27572", (2, 47)), ("EPSG:25832", (15, 55))]
)
def test_a_national_grid_is_read_as_it_is(write, crs, place):
    ring = on_map(crs, *square(*place, 0.02))
    site = read_site(write(feature("Polygon", [ring.tolist()]), crs=crs))
    np.testing.assert_array_equal(site.boundaries[0][0], ring[:-1])


def test_a_system_may_be_named_on_a_geometry_and_by_its_code(write):
    lease = feature("Polygon", [on_map("EPSG:3857", *square(7, 55, 0.02)).tolist()])
    lease["geometry"]["crs"] = {"type": "EPSG", "properties": {"code": 3857}}
    with pytest.raises(ValueError, match=r"scale of 1\.74"):
        read_site(write(lease))
    with pytest.raises(ValueError, match="different systems"):
        read_site(write(lease, feature("Point", [4e5, 6e6]), crs="EPSG:32632"))


def test_utm_needs_no_pyproj_and_other_systems_are_not_trusted_without_it(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyproj", None)
    lease = feature("Polygon", [square(424e3, 6151e3, 900)])
    for crs in (None, "EPSG:32632", "urn:ogc:def:crs:EPSG::25832", "urn:ogc:def:crs:OGC:1.3:CRS84"):
        assert read_site(write(lease, crs=crs)).bounds[0].tolist() == [424e3, 6151e3]
    with pytest.raises(ImportError, match=r"jaxsets\[maps\].*planar"):
        read_site(path := write(lease, crs="EPSG:3857"))
    assert read_site(path, crs="planar").bounds[0].tolist() == [424e3, 6151e3]


@pytest.mark.parametrize(
    ("crs", "place", "zone"),
    [
        ("EPSG:4283", (147, -38), 32755),
        ("urn:ogc:def:crs:EPSG::4230", (3, 56), 32631),
        ("EPSG:4979", (7, 55), 32632),
        ("EPSG:4326", (286.5, 40), 32618),
    ],
)
def test_every_geographic_system_is_degrees(write, crs, place, zone):
    corner = on_map(zone, place)[0]
    path = write(feature("Polygon", [square(*place, 0.02)]), crs=crs)
    with pytest.raises(ValueError, match=f'degrees.*crs="EPSG:{zone}"'):
        read_site(path)
    np.testing.assert_allclose(read_site(path, crs=zone).boundaries[0][0][0], corner, atol=200)


@pytest.mark.parametrize(
    ("ring", "crs"),
    [
        ([[7, 55], [8, 55], [8, 55.3], [7, 55.3], [7, 55]], "EPSG:32632"),
        ([[8, -1], [10, 1], [8, 1], [8, -1]], "EPSG:32632"),
        ([[179.8, -40], [180.2, -40], [180.2, -39.9], [179.8, -40]], "EPSG:32760"),
    ],
)
def test_edges_are_straight_in_degrees(write, ring, crs):
    wrapped = [[(x + 180) % 360 - 180, y] for x, y in ring]
    along = shapely.get_coordinates(shapely.segmentize(shapely.LineString(ring), 0.003))
    spots = shapely.points(on_map(crs, *along))
    [outline] = read_site(write(feature("Polygon", [wrapped])), crs=crs).outline()
    assert shapely.distance(shapely.LineString(outline), spots).max() < 0.011


def test_the_setback_follows_a_curved_edge(write):
    north, south = on_map("EPSG:32632", (7.5, 55.3), (7.5, 55))
    path = write(feature("Polygon", [[[7, 55], [8, 55], [8, 55.3], [7, 55.3], [7, 55]]]))
    site = read_site(path, crs="EPSG:32632", setback=50)
    points = np.array([north, north, south, south]) + np.outer([50, -51, 49, 51], [0, 1])
    assert site.feasible(points[:, None]).tolist() == [False, True, False, True]


def test_added_corners_stay_within_the_limit(write, monkeypatch):
    pytest.importorskip("pyproj")
    path = write(feature("Polygon", [square(7, 55, 1)]))
    monkeypatch.setattr("jaxsets.io.projections.MAX_CORNERS", 100)
    assert 50 < len(read_site(path, crs="EPSG:32632").boundaries[0][0]) <= 100
    monkeypatch.setattr("jaxsets.io.projections.MAX_CORNERS", 10)
    with pytest.raises(ValueError, match="more than the 10 corners"):
        read_site(path, crs="EPSG:32632")


def test_projection_opens_no_crack(write):
    middle = on_map("EPSG:32632", (7.03, 55.1), (7.1, 55.1), (7.13, 55.1))
    parcels = [square(7, 54.9, 0.2), square(7, 55.1, 0.07), square(7.07, 55.1, 0.13)]
    path = write(*(feature("Polygon", [ring]) for ring in parcels))
    assert read_site(path, crs="EPSG:32632", setback=100).feasible(middle)


def test_heights_measures_and_nested_collections_are_read(write):
    def collection(*members):
        return {"type": "GeometryCollection", "geometries": members}

    ring = [[*xy, 5, 0.5][: 2 + k % 3] for k, xy in enumerate(square(0, 0, 900))]
    land = feature("MultiPolygon", [[ring], [square(2e3, 0, 99)]])["geometry"]
    wreck = feature("Polygon", [square(500, 500, 100)])["geometry"]
    path = write(
        {"type": "Feature", "geometry": collection(collection(land)), "properties": None},
        {"type": "Feature", "geometry": collection(collection(wreck)), "properties": {"kind": 1}},
        {"type": "FeatureCollection", "features": [feature("MultiPoint", [[8, 9, 0, None]])]},
        {"type": "Feature", "geometry": None, "properties": {}},
        feature("LineString", []),
    )
    site = read_site(path, exclude={"kind": 1})
    assert site.fixed.tolist() == [[8, 9]]
    assert site.feasible([[[300, 300]], [[2050, 50]], [[550, 550]]]).tolist() == [True, True, False]
