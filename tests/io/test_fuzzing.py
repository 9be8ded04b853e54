"""Whatever a file holds, a reader gives a valid result or a `ValueError` that names the file."""

import io
import json
import os
import random
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxsets as js

pytest.importorskip("pandas")

ROUNDS = int(os.environ.get("JAXSETS_FUZZ_ROUNDS", 150))
TOKENS = [
    *(bytes([c]) for c in b',;\t \n\r"#.-0[])(\0\xff'),
    *(
        word.encode()
        for word in ["", "inf", "nan", "1e999", "birth", "x", "∞", "İnf", "\x1c", "{}"]
    ),
]
VALUES = [None, True, -1, 0, 1e308, 10**400, "", "x", [], [[]], [1, [2]], {}, {"type": "tuple"}]
RING = [[0, 0], [900, 0], [0, 900], [0, 0]]
GEOJSON = {
    "type": "FeatureCollection",
    "crs": {"properties": {"name": "EPSG:32632"}},
    "features": [
        {"geometry": {"type": "Polygon", "coordinates": [RING]}, "properties": {"a": 1}},
        {"geometry": {"type": "Point", "coordinates": [5, 5]}},
    ],
}


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


SAMPLES = [
    b"# comment\n0 2.7 3.7\n1 9.6 14.\n1 3. inf\n",
    b'Title\n"","dimension","Birth","Death"\n"1",0,0,Inf\n"2",1,0.5,0.75\n',
    b"set;x;y\na;0,5;1\na;2;3\nb;4;5\n",
    b"persistence intervals in dim 1:\n [0.5,0.75)\n [0, )\n",
    struct.pack("<3q qdd qdd", 8067171840, 2, 2, 1, 0.5, 0.75, -2, 0, 1),
    npy([[0.0, 1.0, 1.0]]),
]


def damaged(data, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        data = data[:at] + rng.choice([*TOKENS, rng.randbytes(1)]) + data[at + rng.randrange(3) :]
    return data


def altered(node, rng):
    """The JSON value with one of its parts replaced or left out."""
    if not (isinstance(node, dict | list) and node) or rng.random() < 0.1:
        return rng.choice(VALUES)
    node = node.copy()
    at = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    node[at] = altered(node[at], rng)
    if rng.random() < 0.05:
        del node[at]
    return node


def attempt(read, path, **options):
    try:
        return read(path, **options)
    except ValueError as error:
        assert str(path) in str(error) and len(str(error)) < 1000
        return None


def test_damaged_diagrams_and_tables(tmp_path):
    rng, path, results = random.Random(0), tmp_path / "file", 0
    for _ in range(ROUNDS):
        path.write_bytes(damaged(rng.choice(SAMPLES), rng))
        if (bars := attempt(js.io.read_diagram, path, dimension=1)) is not None:
            assert bars.dtype == np.float64 and (bars[:, 0] <= bars[:, 1]).all()
            results += 1
        if (sets := attempt(js.io.read_points, path, key=0)) is not None:
            assert all(points.ndim == 2 and np.isfinite(points).all() for points in sets.values())
    assert 0 < results < ROUNDS


@st.composite
def spelled_tables(draw):
    """Rows of two rising numbers, and a text that spells them as people do."""
    separator, mark = draw(st.sampled_from([";,", ";.", "\t,", "\t.", ",.", " ."]))
    # Between cells and within them, one character leaves nothing to tell the two apart.
    groupings = [g for g in ".,' \xa0\u202f\u2019_" if g not in (separator, mark)]
    styles = st.tuples(st.sampled_from(["", *groupings]), st.sampled_from(["", "m", "\xa0m", "°"]))
    style, count = draw(st.tuples(styles, styles)), draw(st.integers(2, 5))
    quarters = st.integers(4 * 500, 4 * 7_000_000).map(lambda k: (k | 1) / 4)
    rows = [sorted(draw(st.tuples(quarters, quarters))) for _ in range(count)]
    spoiled = draw(st.sets(st.tuples(st.integers(0, count - 1), st.integers(0, 1))) | st.none())

    def spell(i, k):
        grouping, unit = style[k] if spoiled is None or (i, k) in spoiled else ("", "")
        return f"{rows[i][k]:,}".translate({ord(","): grouping, ord("."): mark}) + unit

    label = draw(st.sampled_from([None, "T{}", "{}"]))
    lines = [[spell(i, 0), spell(i, 1)] for i in range(count)]
    header = draw(st.sampled_from([None, "x y", "UTM_E UTM_N", "u v", "birth death"]))
    if label:
        lines = [[label.format(i + 1), *line] for i, line in enumerate(lines)]
    if header:
        names = ["id", "No.", "WTG", "turbine_id", "mast_no", "whatever"]
        lines.insert(0, [*([draw(st.sampled_from(names))] if label else []), *header.split()])
    return rows, "\n".join(map(separator.join, lines))


@settings(max_examples=ROUNDS)
@given(spelled_tables())
def test_a_table_gives_all_of_its_numbers_or_an_error(tmp_path_factory, table):
    rows, text = table
    (path := tmp_path_factory.getbasetemp() / "spelled").write_text(text, encoding="utf-8")
    for read in (js.io.read_points, js.io.read_diagram):
        values = attempt(read, path)
        assert values is None or values.tolist() == rows


def test_damaged_geojson(tmp_path):
    rng, path, sites = random.Random(0), tmp_path / "file", []
    for _ in range(ROUNDS):
        text = json.dumps(altered(GEOJSON, rng)).encode()
        path.write_bytes(text if rng.random() < 0.8 else damaged(text, rng))
        sites.append(attempt(js.io.read_site, path))
    assert {type(site) for site in sites} == {js.sites.Polygons, type(None)}


def test_saved_values_with_altered_contents(tmp_path):
    rng, path = random.Random(0), tmp_path / "file"
    kernel = js.kernels.RBF(js.distances.SlicedWasserstein(3)) + js.kernels.MeanMap([1, 2])
    js.save(path, [kernel, js.sites.Polygons([RING]), js.PointSet([[0.0, 1.0]])])
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    contents, loaded = json.loads(members["contents.json"]), []
    for _ in range(ROUNDS):
        name = rng.choice(["contents.json"] * 8 + list(members))
        changed = (
            json.dumps(altered(contents, rng)) if "json" in name else damaged(members[name], rng)
        )
        with zipfile.ZipFile(path, "w") as archive:
            for member, data in (members | {name: changed}).items():
                archive.writestr(member, data)
        loaded.append(attempt(js.load, path) is not None)
    assert any(loaded) and not all(loaded)


@pytest.mark.parametrize("read", [js.io.read_diagram, js.io.read_points, js.io.read_site, js.load])
def test_a_huge_file_is_refused_unread(tmp_path, read):
    with (path := tmp_path / "huge").open("wb") as file:
        file.truncate(2**31)  # Sparse, so that it takes no room.
    with pytest.raises(ValueError, match=r"2,048 MiB, and the limit|not a zip"):
        read(path)
