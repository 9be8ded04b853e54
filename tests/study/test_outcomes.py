"""Values for each point, constraints and notes, from the simulator to the file and back."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxsets as js
from jaxsets.gp.points.fitting import Learner
from jaxsets.gp.points.runs import Run
from jaxsets.study.goal import Goal
from jaxsets.study.point_surrogate import PointSurrogate
from jaxsets.study.search import Effort, Search
from jaxsets.study.space import Space

LAYOUT = [[0.2, 0.2], [0.7, 0.7]]
PEAK = np.array([0.3, 0.6])


def nearness(layout):
    return js.Outcome(per_point=-((layout - PEAK) ** 2).sum(1), info={"first": layout[0, 0]})


def story(study):
    return [repr(vars(trial)) for trial in study.trials]


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_a_few_runs_with_values_for_each_point_find_the_optimum(site, direction, sign):
    def simulate(layout):
        return js.Outcome(per_point=sign * nearness(layout).per_point)

    study = js.optimize(simulate, site, 3, 12, direction=direction)
    # A triangle about the peak, with sides of the spacing.
    assert -0.0115 < sign * study.best.value <= -0.01
    assert all(site.feasible(trial.layout, tolerance=0) for trial in study.trials)
    assert study.predict(study.best.layout).mean == pytest.approx(study.best.value, abs=1e-3)


def test_the_points_say_how_many_are_worth_having(site):
    def simulate(layout):
        return js.Outcome(per_point=1 - 0.125 * (len(layout) - 1) + 0.01 * layout[:, 0])

    assert len(js.optimize(simulate, site, (2, 6), 12).best.layout) in (4, 5)


def test_a_resumed_study_goes_on_exactly_as_the_unbroken_one(site, path):
    whole = js.optimize(nearness, site, 3, 9, path=path)
    data = path.read_bytes()
    assert json.loads(data.splitlines()[0])["version"] == 3
    assert story(js.Study.open(path)) == story(whole)
    path.write_bytes(data[: int(0.8 * len(data))])
    js.Study.open(path).run(nearness, 9)
    assert path.read_bytes() == data


def test_format_1_goes_on_with_values_for_each_point(path):
    shutil.copy(Path(__file__).parent / "format_1.jsonl", path)
    before, study = path.read_bytes(), js.Study.open(path)
    study.run(lambda layout: js.Outcome(layout.sum(0), layout[:, 0]), 7)
    assert path.read_bytes().startswith(before) and story(js.Study.open(path)) == story(study)
    assert [trial.per_point is None for trial in study.trials] == [True] * 3 + [False] * 4


def test_format_2_opens(path):
    shutil.copy(Path(__file__).parent / "format_2.jsonl", path)
    first, failed, illegal = (study := js.Study.open(path)).trials
    assert (first.value, first.per_point.tolist(), first.info) == (3.5, [1, 2.5], {"job": "=a1"})
    assert failed.failed and failed.info == "crashed" and len(study.pending) == 1
    assert illegal.constraints.tolist() == [0.5] and study.feasible.tolist() == [1, 1, 0]


def test_a_given_value_wins_and_nan_is_a_failure_whatever_else_is_given(site):
    study = js.Study(site, 2)
    study.tell(LAYOUT, js.Outcome(9, [1, 2]))
    study.tell(LAYOUT, js.Outcome(np.nan, [np.nan], [np.nan], info={"code": np.int64(3)}))
    given, failed = study.trials
    assert (given.value, given.per_point.tolist()) == (9, [1, 2])
    assert failed.failed and (failed.per_point, failed.info) == (None, {"code": 3})


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (js.Outcome(per_point=[1, 2, 3]), r"per_point has shape \(3,\).* 2 points"),
        (js.Outcome(per_point=[[1, 2]]), r"per_point has shape \(1, 2\)"),
        (js.Outcome(5, [1, np.nan]), "per_point holds nan in row 1"),
        (js.Outcome(per_point=np.ma.array([1, 2], mask=[1, 0])), "per_point is masked in row 0"),
        (js.Outcome(per_point=["a", "b"]), "per_point must hold numbers"),
        (js.Outcome(), "must be a number"),
        (np.array([1.0, 2.0]), r"Outcome\(per_point"),
        (js.Outcome(1, constraints=[np.inf]), "constraints holds inf"),
        (js.Outcome(1, constraints=[0, 0]), "gave 1 constraints, but this one 2"),
        (js.Outcome(1, constraints=0, info={1, 2}), "info must be plain JSON"),
    ],
)
def test_a_bad_outcome_is_named_and_nothing_is_lost(site, path, outcome, message):
    study = js.Study(site, 2, path=path)
    study.tell(LAYOUT, js.Outcome(per_point=[1, 2], constraints=-1))
    layout, data = study.ask(), path.read_bytes()
    with pytest.raises((TypeError, ValueError), match=message):
        study.tell(layout, outcome)
    assert path.read_bytes() == data and (len(study.trials), len(study.pending)) == (1, 1)


def test_asks_seek_legal_layouts_and_the_best_is_one(site):
    def simulate(layout):
        return js.Outcome(
            per_point=layout[:, 0], constraints=layout.sum(0)[0] + layout[:, 1].sum() - 1.5
        )

    study = js.Study(site, 3)
    study.tell(east := np.array([[1, 0], [1, 0.5], [1, 1]]), simulate(east))
    with pytest.raises(ValueError, match="meets its constraints"):
        _ = study.best
    assert 1.4 < study.run(simulate, 20).best.value <= 1.5


def test_the_first_layout_is_spread_out_and_keeps_away_from_fixed_points():
    site = js.sites.Box([0, 0], [1, 1], 0.1, fixed=[[1, 1]])
    corners = js.Study(site, 3).ask()
    np.testing.assert_allclose(sorted(corners.round(1).tolist()), [[0, 0], [0, 1], [1, 0]])


def test_the_search_is_bounded_at_every_size():
    for n, fixed in [(1, 0), (81, 0), (2048, 0), (100, 10**5)]:
        effort = Effort.of(n, fixed, runs=20, numbers=20 * n, traced=False)
        assert effort.moves > 0 and effort.moves * (n + fixed) <= 2.1e6


def test_a_search_from_a_layout_that_came_back_rounded_is_feasible_with_no_tolerance(rng):
    site = js.sites.Disc((0, 0), 1, min_spacing=0.3)
    start = np.array([[1.0004, 0], [0.9551, 0.2964]])
    search, effort = (
        Search(Space(site, (2, 2))),
        Effort(moves=30, grids=1, compiled=False, polish=0),
    )
    runs = [Run(x, x[:, 0].sum(), x[:, 0]) for x in rng.uniform(-0.7, 0.7, (8, 2, 2))]
    eastward = PointSurrogate(Learner(site, 2)).draw(runs, [], rng, 0)
    found = search.candidates(Goal.of([eastward], [], 2), start, rng, effort)
    assert site.feasible(found, tolerance=0).all() and found[0][:, 0].sum() > 1.95
