import numpy as np
import pytest

from jaxsets.core.sets.frames import bars_of, is_frame, points_of
from jaxsets.io import read_points

pd = pytest.importorskip("pandas")

X, Y = [1.5, 3.0], [2.0, 4.0]
POINTS = [[1.5, 2], [3, 4]]


def test_frames_are_told_from_arrays_and_series():
    frame = pd.DataFrame({"x": X, "y": Y})
    assert is_frame(frame) and is_frame(frame.to_records())
    assert not any(map(is_frame, [frame["x"], frame.to_numpy(), POINTS, {"x": X}, pd.DataFrame]))


@pytest.mark.parametrize(
    "columns",
    [
        {"y": Y, "x": X},
        {"Northing (m)": Y, "name": ["a", "b"], "Easting (m)": X},
        {"turbine_id": [1, 2], "UTM_N": Y, "UTM_E": X},
        {"lat": Y, "lon": X, "layout": [7, 7]},
        {"ycoord": Y, "xcoord": X, "note": ["moved", None]},
        {"WTG": [4, 9], "N": Y, "E": X},
        {"x2": Y, "x1": X},
        {"Unnamed: 0": [0, 1], "b": X, "a": Y},
    ],
    ids=",".join,
)
def test_names_count_in_memory_as_in_a_file(columns, tmp_path):
    frame = pd.DataFrame(columns)
    frame.to_csv(tmp_path / "points.csv", index=False)
    assert read_points(tmp_path / "points.csv").tolist() == POINTS
    for form in (frame, frame.convert_dtypes(), frame.astype(object), frame.to_records()):
        assert points_of(form, "set 3").tolist() == POINTS


@pytest.mark.parametrize("names", [None, [3, 2, 1, 0], [*"abcd"], ["mass", "bulk_index", *"uu"]])
def test_names_that_say_nothing_keep_every_column_in_place(names):
    rows = [[0, 0.5, 7, 1], [1, 1.5, 8, 1], [2, 2.5, 6, 1]]
    assert points_of(pd.DataFrame(rows, columns=names), "set 3").tolist() == rows


def test_further_numbers_follow_the_axes():
    frame = pd.DataFrame({"kind": [0, 1], "y": Y, "x": X})
    assert points_of(frame, "set 3").tolist() == [[1.5, 2, 0], [3, 4, 1]]
    assert points_of(frame.iloc[:0], "set 3").shape == (0, 3)


def test_precision_is_kept_and_missing_values_are_nan():
    frame = pd.DataFrame({"x": [1.5, None], "y": [2.5, 4]}, dtype="float32").assign(kind=[0, 1])
    for form in (frame, frame.convert_dtypes()):
        expected = np.float32([[1.5, 2.5, 0], [np.nan, 4, 1]])
        np.testing.assert_array_equal(points_of(form, "set 3"), expected, strict=True)
    assert points_of(frame.assign(kind=2**24 + 1), "set 3")[0, 2].item() == 2**24 + 1
    whole = pd.DataFrame({"x": [1, None], "y": [2, 4]}).convert_dtypes()
    np.testing.assert_array_equal(points_of(whole, "set 3"), [[1, 2], [np.nan, 4]])


@pytest.mark.parametrize("read", [bars_of, points_of])
@pytest.mark.parametrize(
    "names",
    [("dimension", "birth", "death"), ("dim", "b", "d"), ("hom_dim", "Birth time", "Death time")],
)
def test_bars_are_found_wherever_they_stand(read, names):
    frame = pd.DataFrame([(0, 1, 4), (0, 2, 4), (1, 3, 5)], columns=names)
    assert read(frame, "diagram 0").tolist() == [[1, 4, 0], [2, 4, 0], [3, 5, 1]]
    assert read(frame.iloc[:, :0:-1], "diagram 0").tolist() == [[1, 4], [2, 4], [3, 5]]


@pytest.mark.parametrize(
    "columns",
    [
        {0: X, 1: Y},
        {"a": X, "b": Y},
        {"birth": X, "dies": Y},
        {"id": [0, 1], "persistence": [0.5, 1], "death": Y, "birth": X},
    ],
)
def test_bars_without_dimensions_have_two_columns(columns):
    assert bars_of(pd.DataFrame(columns), "diagram 0").tolist() == POINTS


@pytest.mark.parametrize(
    ("read", "columns", "message"),
    [
        (points_of, {"x": X, "y": Y, "lon": X, "lat": Y}, "both 'x', 'y' and 'lon', 'lat'"),
        (points_of, {"x": X, "X": X, "y": Y}, "Columns 0 and 1"),
        (points_of, {"layout": [1, 2, 1, 2], "x": X * 2, "y": Y * 2}, "'layout' divides"),
        (points_of, {"mast_no": [4, 9], "x": X, "y": Y}, "'mast_no' may hold labels"),
        (points_of, {"no": [0.4, 0.9], "co": X}, "'no' may hold labels"),
        (points_of, {"mast": [1, 2, 3, 4], "x": X * 2, "y": Y * 2}, "'mast' may number"),
        (points_of, {"u": ["1 m", "2 m"], "v": Y}, "'u' does not hold numbers"),
        (points_of, {"x": ["a", "b"], "y": Y}, "'x' does not hold numbers"),
        (points_of, {"id": [1, 2]}, "All hold labels"),
        (bars_of, {"birth": X, "persistence": Y}, "Name them birth, death"),
        (bars_of, {"dim": [0, 1], "u": X, "v": Y}, "Name them birth, death"),
        (bars_of, {"k": [0, 1], "birth": X, "death": Y}, "'k' may hold the bars' dimensions"),
        (bars_of, {"run": [*"aabb"], "birth": X * 2, "death": Y * 2}, "'run' divides"),
    ],
)
def test_what_is_ambiguous_is_named(read, columns, message):
    with pytest.raises(ValueError, match=f"set 3.*{message}"):
        read(pd.DataFrame(columns), "set 3")
