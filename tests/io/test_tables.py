import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxsets as js
from jaxsets.io import read_diagram, read_points

pytest.importorskip("pandas")

H0, H1 = [[0, np.inf], [0, 1.25]], [[0.5, 0.75], [1200.5, 2500.125]]
PERS = "# A comment\n0 0 inf\n1 0.5 0.75\n0 0 1.25\n1 1200.5 2500.125\n"
R_CSV = (
    '"","dimension","Birth","Death"\n'
    '"1",0,0,Inf\n"2",0,0,1.25\n"3",1,0.5,0.75\n"4",1,1200.5,2500.125\n'
)
RIPSER = (
    "value range: [1,2]\npersistence intervals in dim 0:\n [0, )\n [0,1.25)\n"
    "persistence intervals in dim 1:\n [0.5,0.75)\n [1200.5,2500.125)\n"
)
DIPHA = struct.pack("<3q", 8067171840, 2, 4) + b"".join(
    struct.pack("<qdd", *bar) for bar in [(-1, 0, 9), (0, *H0[1]), (1, *H1[0]), (1, *H1[1])]
)
LONG = "layout,x,y\nb,0.5,-1.5\nnorth 2,650.25,2\nb,4,5\n"
THOUSANDS = "name;x;y\nT1;424.000,5;6.151.000,25\nT2;424.500,5;6.151.400,25\n"

RESAVED = {
    "as it is": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "spaces": lambda text: text.replace(",", " , "),
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "capitals": lambda text: "\n".join([text.split("\n")[0].upper(), *text.split("\n")[1:]]),
    "blank rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "title": lambda text: "Run 5, of 2024\nRows,4\n\n" + text,
    "no-break": lambda text: text.replace(" ", "\xa0"),
    "trailing": lambda text: text.replace("\n", ",,\n"),
    "reversed": lambda text: "\n".join(",".join(r.split(",")[::-1]) for r in text.split("\n")),
}


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    def write(content, name="file"):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize(
    "content",
    [
        PERS,
        "A title, from 2024 and later\n" + "".join(f"11 {row}\n" for row in PERS.splitlines()[1:]),
        "Persistence diagram export\n" + PERS,
        RIPSER,
        DIPHA,
        R_CSV.replace(",", " ").removeprefix('"" '),
        *(resave(R_CSV) for resave in RESAVED.values()),
    ],
)
def test_every_format_gives_the_same_bars(write, content):
    path = write(content)
    assert read_diagram(path, 0).tolist() == H0 and read_diagram(path, 1).tolist() == H1
    both = js.diagrams([read_diagram(path, [0, 1])], "drop", dimension=1)
    assert both.unpad()[0].tolist() == H1
    with pytest.raises(ValueError, match=r"file\. It holds bars of dimensions \[0, 1\]"):
        read_diagram(path)


def test_minus_one_means_never_only_where_it_cannot_be_a_death(write):
    assert read_diagram(write("1 3\n2 -1\n", "out_1.txt"), 1).tolist() == [[1, 3], [2, np.inf]]
    assert read_diagram(write("-3 -1\n0 2\n")).tolist() == [[-3, -1], [0, 2]]


def test_giotto_s_array_loses_its_padding(tmp_path):
    np.save(tmp_path / "one.npy", [[[0, 1, 0], [2, 3, 1], [2, 2, 1]]])
    assert read_diagram(tmp_path / "one.npy", 1).tolist() == [[2, 3]]


@pytest.mark.parametrize("content", ["", "# nothing\n", "dimension,Birth,Death\n"])
def test_a_diagram_may_be_empty(write, content):
    assert read_diagram(write(content), 1).shape == (0, 2)


def test_gudhi_s_files_read_as_gudhi_reads_them(shared):
    gudhi = pytest.importorskip("gudhi")
    for path in (shared / "data/formats").glob("*.pers"):
        grouped = gudhi.read_persistence_intervals_grouped_by_dimension(str(path))
        for k, bars in grouped.items():
            np.testing.assert_array_equal(read_diagram(path, None if k < 0 else k), bars)
    layouts = read_points(shared / "data/iea37/layouts.csv", key="layout")
    assert len(layouts) == 39 and layouts["baseline-16"].shape == (16, 2)


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_a_long_table_gives_a_set_for_each_key(write, resave):
    sets = read_points(write(resave(LONG)), key="Layout")
    assert [(name, points.tolist()) for name, points in sets.items()] == [
        ("b", [[0.5, -1.5], [4, 5]]),
        ("north 2", [[650.25, 2]]),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "1 2\n3 4",
        "Points of the farm\n1\t 2\n3 4",
        "Northing (m),id,Easting (m)\n2,7,1\n4,8,3",
        "Turbine layout\n1 2.0\n3 4",
        "# y x\n2 1\n4 3",
        "y [m] x [m]\n2 1\n4 3",
        ",0,1\n0,1,2\n1,3,4",
        "turbine,Y coordinate,x_m\n7,2,1\n8,4,3",
        "x_2,x_1\n2,1\n4,3",
        "id,u,v,note\n1,1,2,a\n2,3,4,",
        "T1,1,2\nT2,3,4",
        "turbine_id,UTM_E,UTM_N\n1,1,2\n2,3,4",
        "Pos;UTM32N;UTM32E\n1;2;1\n2;4;3",
        "TurbineID,u,v\n101,1,2\n107,3,4",
        "id,u,v\n1.0,1,2\n2.0,3,4",
        '"V1" "V2"\n"1" 1 2\n"2" 3 4',
        "No.,N,E\n1,2,1\n2,4,3",
        "u,v,WTG\n1,2,1A\n3,4,1B",
        "#,u,v\nT1,1,2\nT2,3,4",
        "2024-01-05,1,2\n2024-01-06,3,4",
    ],
)
def test_the_header_decides_the_columns(write, content):
    assert read_points(write(content)).tolist() == [[1, 2], [3, 4]]


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1),
    st.sampled_from(",; \t"),
)
def test_every_digit_is_kept(write, rows, separator):
    text = "\n".join(separator.join(map(repr, row)) for row in rows)
    np.testing.assert_array_equal(read_points(write(text)), rows, strict=True)


def test_a_label_is_no_coordinate_and_a_coordinate_no_label(write):
    path = write("turbine_id,UTM_E,UTM_N\n1,500100,5700100\n2,500900,5700300\n")
    assert read_points(path).tolist() == [[500100, 5700100], [500900, 5700300]]
    assert read_points(write("z,y,x_m\n3,2,1\n")).tolist() == [[1, 2, 3]]
    for text in ("1 2 3\n4 5 6\n7 8 9", "0 0 0\n1 1 1\n2 2 2", "0 0 0.5\n0 1 0.7\n1 0 0.2"):
        np.testing.assert_array_equal(read_points(write(text)), np.loadtxt(text.split("\n")))


def test_a_file_longer_than_its_head_is_read_whole(write):
    text = "x,y\n" + "0.123456789,1.123456789\n" * 6000
    assert read_points(write(text)).shape == (6000, 2)
    with pytest.raises(ValueError, match="Line 6002 has more than"):
        read_points(write(text + "1,2,,,3\n"))


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_points, "x;y\n1,234;2\n", "Line 2 has '1,234'.*decimal="),
        (read_points, "x;y\n1,5;2\n1.234;2", "Line 3 has '1.234'.*thousands"),
        (read_points, THOUSANDS, "Line 2 has '424.000,5'.*thousands"),
        (read_points, THOUSANDS.partition("\n")[2], "Line 1 has '424.000,5'.*thousands"),
        (read_points, "a,b,c\nT1,424 000,6 151 000\n", "Line 2 has '424 000'.*thousands"),
        (read_points, "u;v\n5;1'000\n6;2'000\n", "Line 2.*thousands"),
        (read_points, "424,000.5,6,151,000.25\n", "Line 1.*thousands"),
        (read_points, "1.000,5;2.000,5\n500,5;600,5\n", "Line 1.*thousands"),
        (read_points, "u,v,w\n1,2,90 m\n3,4,80 m\n", "Line 2 has '90 m'.*columns="),
        (read_points, "12 m,13 m\n1,2\n", "Line 1 has '12 m'"),
        (read_points, "12 m 13 m\n1 2\n", "Line 1 has more"),
        (read_points, "T1,5,\nT2,1,2\n", "Line 1 has no value"),
        (read_points, "east,1,n/a\nwest,2,3\n", "Line 1 has 'n/a'"),
        (read_points, "u,v,w\n1,2,NaN\n3,4,NaN\n", "Line 2 has 'NaN'"),
        pytest.param(read_points, "u,v\n" + "1,\n" * 300 + "1,2", "Line 2 has no value", id="late"),
        (read_points, 'name,x,y\n"T1,1,2\n"T2",3,4\nT3,5,6\n', "Line 2 opens a quotation"),
        (read_points, "1,500100,5700100\n2,500900,5700300\n", "Column 0 may hold labels"),
        (read_points, "17 500100 5700100\n4 500900 5700300\n", "Column 0 may hold labels"),
        (read_points, "mast,u,v\n1,0,7\n2,6,5\n3,2,2\n", "Column 'mast' may hold labels"),
        (read_points, "u,v,mast_no\n0,7,4\n6,5,9\n", "Column 'mast_no' may hold labels"),
        (read_points, "id,u,v\n1,2,\n4,5,\n", "Column 'v' is empty"),
        (read_points, "name,u,v\nT1,424,100.5,6,151,200.5", "Line 2 has more than"),
        (read_points, "u v\n424 100 6 151 200", "Line 2 has more than"),
        (read_points, "u,v,\n1,2,3\n4,5,6\n", "Column 2 may hold labels"),
        (read_diagram, "1,0,5\n2,1,6\n3,2,7\n4,2,8\n", "labels or dimensions"),
        (read_diagram, "id from to\n1 0 5\n2 1 6\n", "labels or dimensions"),
        (read_diagram, "k,birth,death\n0,0,1\n1,1,2\n0,0,2\n", "'k' may hold dimensions"),
        (read_diagram, "1.000,5;2.000,5\n1.100,5;2.100,5\n", "Line 1.*thousands"),
        (read_points, "x,y\n1,5,2,5\n", "Line 2 has more than the table's 2 columns"),
        (read_points, "n/a,1\n2,3\n", "Line 1 has 'n/a'"),
        (read_points, "x,y\n#DIV/0!,1\n2,3\n", "Line 2 has '#DIV/0!'"),
        (read_points, "x,y\n1,\n2,\n", "Line 2 has no value"),
        (read_points, "Turbine layout\n1 2\n3 4", "labels or coordinates"),
        (read_points, "n/a,n/a\n2,3\n", "Line 1 has 'n/a'"),
        (read_points, "x,y\n\n# c\n1,\n2,3", "Line 4 has no value in column 'y'"),
        (read_points, "x y h\n1 2 3\n4 5\n", "Line 3 has fewer"),
        (read_points, "x,y\n1,inf\n", "Line 2.*not finite"),
        (read_points, "name,x,y\na,1,2\nTotal,1,2", "Line 3 is a row of 'Total'"),
        (read_points, "x,y,lon,lat\n1,2,3,4", "both 'x', 'y' and 'lon', 'lat'"),
        (read_points, LONG, "2 groups. Pass key='layout'"),
        (read_points, "x,y\n1,2\n".encode("utf-16"), "UTF-8"),
        (lambda path: read_points(path, key=0), LONG + "#3,1,2", "comment or a row"),
        (lambda path: read_points(path, key="run"), LONG, "no column 'run'.*'layout', 'x'"),
        (read_diagram, "0 1\n0.5 0.2\n", "Line 2 has death 0.2 before birth 0.5"),
        (read_diagram, "0.5 0.75 1\n", "Line 1 has no whole number as dimension.*columns="),
        (read_diagram, "birth,persistence\n1,2\n", "no death"),
        (read_diagram, "k,birth,death\n0,0,1\n0,0,2\n1,1,2\n1,1,3", "Column 'k' divides"),
        (read_diagram, "2 0 0 1\n3 0 0 1\n", "Line 2 has no field, or another"),
        (read_diagram, "Dear reader,\nhello.\n", "no row of numbers"),
        (read_diagram, RIPSER + " [0.5,0.\n", r"Line 8 is '\[0.5,0.'"),
        (read_diagram, DIPHA[:-1], "counts 4 bars"),
        (lambda path: read_diagram(path, 2), RIPSER, r"dimensions \[0, 1\], and not 2"),
        (lambda path: read_diagram(path, 1), "0 1\n", "does not tell"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(write, read, content, message):
    with pytest.raises(ValueError, match=message):
        read(write(content))


def test_options_settle_what_is_ambiguous(write):
    assert read_points(write("x;y\n1,234;2\n"), decimal=",").tolist() == [[1.234, 2]]
    assert read_points(write('"1,5","2"\n'), decimal=",").tolist() == [[1.5, 2]]
    assert read_points(write(LONG), ["y"]).tolist() == [[-1.5], [2], [5]]
    assert read_diagram(write("0.5 0.75 1\n"), 1, columns=[0, 1, 2]).tolist() == [[0.5, 0.75]]
