"""A layout to improve, and kinds of points."""

import numpy as np
import pytest

import jaxsets as js

CORNER = np.array([423_000.3, 6_147_000.7])
FIELD = js.sites.Box(CORNER, CORNER + 2000, min_spacing=300)
ROW = CORNER + np.array([[500.0, 0], [800, 0], [1100, 0], [1900, 1000]])


def eastward(layout):
    return js.Outcome(per_point=layout[:, 0] - CORNER[0])


def by_kind(layout):
    """Kind 0 does well in the east, and kind 1 in the west."""
    x, _, kind = layout.T
    return js.Outcome(per_point=np.where(kind == 0, x, 1.5 - 1.5 * x))


def test_the_start_comes_first_and_each_row_moves_as_far_as_it_may():
    limits = np.array([200, 200, 0, 200])
    study = js.optimize(eastward, FIELD, 4, 10, start=ROW, max_move=limits)
    np.testing.assert_array_equal(study.trials[0].layout, ROW)
    for trial in study.trials:
        assert (np.linalg.norm(trial.layout - ROW, axis=1) <= limits).all() and trial.feasible
    # The last row goes to the edge, and the first two gain by leaving the line.
    assert study.best.value > study.trials[0].value + 250
    study.tell(ROW + np.array([0, 250]), 1e4)
    study.tell(ROW[::-1], 1)
    assert study.feasible[-2:].tolist() == [False, True]


def test_a_start_that_was_told_is_not_asked_again():
    study = js.Study(FIELD, 4, start=ROW)
    study.tell(ROW.round(), 1)
    assert np.abs(study.ask() - ROW).max() > 10


def test_a_start_that_breaks_a_limit_is_repaired_first():
    limit = [lambda layout: layout.points[:, 0] - CORNER[0] - 1800]
    first = js.Study(FIELD, 4, start=ROW, max_move=200, constraints=limit).ask()
    np.testing.assert_array_equal(first[:3], ROW[:3])
    assert first[3, 0] <= CORNER[0] + 1800 and np.linalg.norm(first[3] - ROW[3]) <= 200


@pytest.mark.slow
def test_fixed_counts_of_kinds_go_where_each_does_well(site):
    study = js.optimize(by_kind, site, 5, 17, kinds=[3, 2])
    assert all(np.bincount(t.layout[:, 2].astype(int)).tolist() == [3, 2] for t in study.trials)
    assert study.best.value > 5.95
    study.tell(study.best.layout * [1, 1, 0], 9)
    assert not study.feasible[-1]


def test_kinds_swap_between_points_that_cannot_move(site):
    start = [[0.1, 0.5, 0], [0.9, 0.5, 1], [0.5, 0.5, 0]]
    study = js.optimize(by_kind, site, 3, 6, kinds=[2, 1], start=start, max_move=0.01)
    assert study.best.layout[:, 2].tolist() == [1, 0, 0]


def test_a_free_mix_takes_the_better_kind_also_with_a_range_of_counts(site):
    study = js.optimize(by_kind, site, (2, 4), 12, kinds=2)
    assert study.best.layout[:, 2].tolist() == [1] * 4 and study.best.value > 5.8


def test_a_tell_answers_the_pending_layout_with_its_kinds():
    study = js.Study(FIELD, 2, kinds=[1, 1])
    layout = study.ask()
    study.tell(np.column_stack([layout[:, :2], 1 - layout[:, 2]]), 1)
    assert len(study.pending) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_move": 5}, "max_move needs a start"),
        ({"start": ROW[:3]}, "start has 3 points, but n is 4"),
        ({"start": ROW - 1}, "start leaves the site"),
        ({"start": ROW, "max_move": -1}, "max_move must be a positive length"),
        ({"start": ROW, "max_move": [1, 2]}, "one for each of the start's 4 rows"),
        ({"start": ROW, "max_move": 5, "n": (3, 5)}, "n must be 4"),
        ({"start": ROW, "kinds": 2}, r"start on this site is \[n, 3\], the kind last"),
        ({"start": np.c_[ROW, [0, 0, 1, 2]], "kinds": 2}, "the kind, from 0 to 1"),
        ({"start": np.c_[ROW, [0, 0, 0, 1]], "kinds": [2, 2]}, r"has \[3, 1\] points of each kind"),
        ({"kinds": [3, 2]}, "so n must be 5"),
        ({"kinds": 99}, "from 1 to 16 kinds"),
        ({"kinds": [2.5, 1.5]}, "kinds must be an integer"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        js.Study(**{"site": FIELD, "n": 4} | settings)
