import json

import numpy as np
import pytest

from jaxsets.io import read_site


def square(x, y, side):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]


def feature(shape, coordinates, **properties):
    geometry = {"type": shape, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


@pytest.fixture
def write(tmp_path):
    def write(*features):
        path = tmp_path / "site.geojson"
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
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
