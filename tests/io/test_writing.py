import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import jaxsets as js

SITE = js.sites.Disc((500_000, 6_147_000), 1300, min_spacing=260)


@pytest.mark.parametrize("name", ["farm.csv", "farm.GeoJSON"])
@pytest.mark.parametrize("crs", [None, "EPSG:32632", 32632])
def test_a_layout_on_its_limits_reads_back_feasible(tmp_path, name, crs):
    layout = js.Study(SITE, 8).ask()
    js.io.write_points(tmp_path / name, layout, crs)
    again = js.io.read_points(tmp_path / name)
    np.testing.assert_allclose(again, layout, rtol=0, atol=1e-7 if crs else 0)
    assert SITE.feasible(again, tolerance=0)


def test_geojson_is_in_degrees_and_goes_to_any_projection(tmp_path):
    js.io.write_points(path := tmp_path / "farm.geojson", [[500_000, 0, 1]], "EPSG:32632")
    [feature] = json.loads(path.read_text())["features"]
    assert feature["geometry"]["coordinates"] == pytest.approx([9, 0, 1])
    np.testing.assert_allclose(js.io.read_points(path, crs="EPSG:32732"), [[500_000, 1e7, 1]])


@given(
    arrays(float, st.tuples(st.integers(1, 6), st.integers(1, 5)), elements=st.floats(-1e9, 1e9))
)
def test_a_table_keeps_every_digit(tmp_path_factory, points):
    js.io.write_points(path := tmp_path_factory.mktemp("points") / "a.csv", points)
    np.testing.assert_array_equal(js.io.read_points(path), points)


def test_text_stays_text(tmp_path):
    names, layout = ["=HYPERLINK(1)", 'a,"b"', "Å"], [[0.5, -1], [2, 3], [4, 5]]
    for name in ("a.csv", "a.json"):
        js.io.write_points(
            tmp_path / name, layout, properties={"@n": names, "MWh": [-1, np.nan, 2]}
        )
        assert js.io.read_points(tmp_path / name).tolist() == layout
    header, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert header[2] == "'@n" and [row[2] for row in rows] == ["'" + names[0], *names[1:]]
    features = json.loads((tmp_path / "a.json").read_text())["features"]
    assert features[1]["properties"] == {"@n": names[1], "MWh": None}


@pytest.mark.parametrize(
    ("name", "layout", "options", "message"),
    [
        ("a.xlsx", [[0, 0]], {}, "must end in .csv"),
        ("a.csv", [[0, np.nan]], {}, "finite"),
        ("a.csv", [[0, 0]], {"properties": {"id": [1, 2]}}, r"properties\['id'\] has shape"),
        ("a.csv", [[0, 0]], {"properties": {"Z": [1]}}, "read as a coordinate"),
        ("a.geojson", [[0]], {}, "2 or 3 columns"),
        ("a.geojson", [[0, 0]], {"crs": "nowhere"}, "no known system"),
    ],
)
def test_bad_input_is_named_and_the_old_file_stays(tmp_path, name, layout, options, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=message):
        js.io.write_points(tmp_path / name, layout, **options)
    assert (tmp_path / name).read_text() == "old"
