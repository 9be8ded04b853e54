import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxsets as js
from jaxsets.core.sets.identity import fingerprint

UNIX_TIMES = 1.7e9 + np.array([[0.0, 1.0], [5.0, 9.0], [20.0, 21.0]])


@given(st.lists(st.integers(0, 6), min_size=1, max_size=5), st.integers(1, 3))
def test_unpad_undoes_pad(sizes, dimension):
    arrays = [np.random.default_rng(n).random((n, dimension), np.float32) for n in sizes]
    sets = js.pad(arrays)
    assert len(sets) == len(sizes)
    for array, live in zip(arrays, sets.unpad(), strict=True):
        np.testing.assert_array_equal(array, live)


def test_a_batch_is_indexed_by_its_sets():
    sets = js.pad([[[0, 0]], [[1, 1], [2, 2]], [[3, 3]]], weights=[[2], [1, 0.5], None])
    assert sets.count.tolist() == [1, 2, 1]
    assert sets[1].weights.tolist() == [1, 0.5]
    assert sets[[2, 0]].points[:, 0, 0].tolist() == [3, 0]
    assert sets[np.array([False, True, True])].count.tolist() == [2, 1]
    assert [x.count for x in sets] == [1, 2, 1]
    with pytest.raises(IndexError):
        sets[0, 0]


def test_masks_and_integers_become_floats():
    x = js.PointSet(np.array([[200, 250], [0, 0]], np.uint8), [True, False])
    assert x.points.dtype == x.weights.dtype == np.float32
    assert x.mask.tolist() == [True, False]


def test_results_follow_the_floating_type(x64):
    assert js.pad([np.ones((2, 2), np.float32)]).dtype == np.float32
    assert js.pad([np.ones((2, 2))]).dtype == np.float64


def test_the_callers_arrays_are_neither_changed_nor_shared():
    bars = np.array([[0, 1], [0, np.inf]], np.float32)
    capped, single = js.diagrams([bars], essential=5), js.PointSet(bars)
    assert bars[1, 1] == np.inf
    bars[:] = 7
    assert capped.points[0, 0, 0] == single.points[0, 0] == 0


def test_gradients_of_any_sign_are_a_point_set():
    gradient = jax.grad(lambda x: -(x.weights @ x.points).sum())(js.PointSet([[1.0, 2.0]]))
    assert gradient.weights.tolist() == [-3]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: js.diagrams([[[0, 1]], [[0, 1], [0.5, 0.2]]]), "diagram 1, row 1 has death 0.2"),
        (lambda: js.pad([[[0, 1]], [[np.nan, 1]]]), "set 1, row 0 holds NaN"),
        (lambda: js.pad([[[0, 1], [1, 1]]], [[1, -1]]), "set 0, row 1 has weight -1"),
        (lambda: js.PointSet([[0, 1]], [np.nan]), "row 0 has weight nan"),
        (lambda: js.PointSet(np.ones((3, 2)), np.ones(2)), r"\(2,\).*\(3, 2\)"),
        (lambda: js.pad([np.ones((3, 2))], [np.ones(2)]), r"\(3, 2\).*\(2,\)"),
        (lambda: js.pad([np.ones((3, 2)), np.ones((3, 4))]), r"\(3, 4\).*\(3, 2\)"),
        (lambda: js.pad([np.ones((3, 2))], size=2), "set 0 has 3 points"),
        (lambda: js.diagrams([np.ones((2, 5))]), r"\(2, 5\).*Transpose"),
        (lambda: js.diagrams([[[0, np.inf]], [[1, np.inf]]]), '2 bar.*"drop".*"keep"'),
        (lambda: js.diagrams([[[3, np.inf]]], essential=2), "death 2.0 before birth 3.0"),
        (lambda: js.pad([UNIX_TIMES]), "common origin"),
        (lambda: js.diagrams([UNIX_TIMES]), "64-bit"),
        (lambda: js.PointSet(UNIX_TIMES), "common origin"),
    ],
)
def test_bad_input_names_its_culprit(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_map_coordinates_pass_the_cast():
    assert js.pad([[[420_000.3, 6_100_000.1], [421_000.2, 6_100_700.9]]]).dtype == np.float32


def test_essential_bars_are_dropped_kept_or_ended():
    bars = [[[0, np.inf], [1, 2]]]
    assert js.diagrams(bars, essential="drop").unpad()[0].tolist() == [[1, 2]]
    assert js.diagrams(bars, essential="keep").unpad()[0].tolist() == bars[0]
    assert js.diagrams(bars, essential=9).unpad()[0].tolist() == [[0, 9], [1, 2]]


def test_fingerprints_tell_sets_apart_but_not_their_order_or_padding():
    sets = js.PointSet(
        [
            [[0, 1], [2, 3], [9, 9]],
            [[7, 7], [2, 3], [0, 1]],
            [[1, 0], [2, 3], [9, 9]],
            [[0, 3], [2, 1], [9, 9]],
        ],
        [[1, 1, 0], [0, 1, 1], [1, 1, 0], [1, 1, 0]],
    )
    first, *others = np.asarray(jax.jit(fingerprint)(sets))
    assert [(first == other).all() for other in others] == [True, False, False]


def test_a_batch_that_is_mostly_padding(rng):
    arrays = [np.float32(rng.random((n, 3))) for n in [4000, *[2] * 200]]
    for sets in js.pad(arrays), js.pad(arrays, [np.ones(len(x)) for x in arrays]):
        assert all(map(np.array_equal, sets.unpad(), arrays))
        assert not np.asarray(sets.points)[1:, 2:].any()
