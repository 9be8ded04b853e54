"""A study learns from any layout, and recommends only what it could have asked for."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxsets as js
from jaxsets.study.search import Search

BOX = js.sites.Box([0, 0], [1, 1], min_spacing=0.2, fixed=[[1, 1]])
GOOD = [[0.2, 0.2], [0.7, 0.7]]
UNBUILDABLE = {
    "outside and crowded": [[5, 5], [5, 5.01]],
    "just outside": [[0.2, 0.2], [1.0001, 0.5]],
    "just too near": [[0.2, 0.2], [0.399, 0.2]],
    "near a fixed point": [[0.2, 0.2], [0.95, 0.95]],
    "far away": [[0.2, 0.2], [1e300, 0]],
    "too few": [[0.5, 0.5]],
    "too many": [*GOOD, [0.2, 0.7]],
    "empty": [],
}


@pytest.mark.parametrize("layout", UNBUILDABLE.values(), ids=UNBUILDABLE)
def test_an_unbuildable_layout_is_never_the_best(layout, path):
    study = js.Study(BOX, 2, path=path)
    study.ask()
    study.tell(layout, 10)
    assert study.pareto == []
    with pytest.raises(ValueError, match="feasible layout of 2 points"):
        _ = study.best
    study.tell(GOOD, 2)
    for each in (study, js.Study.open(path)):
        assert each.best.value == 2 and [trial.value for trial in each.pareto] == [2]
        assert each.feasible.tolist() == [False, True]


@pytest.mark.parametrize(
    ("origin", "radius", "rounded"),
    [
        (0, 1, lambda x: x.round(4)[::-1]),
        (0, 1, lambda x: x.round(2)),
        (0, 1, lambda x: x.round(2).astype(np.float32)),
        (5_716_000, 100, lambda x: x.astype(np.float32)),
        (5_716_000, 100, np.round),
    ],
)
def test_an_asked_layout_that_comes_back_rounded_counts(origin, radius, rounded, path):
    site = js.sites.Disc((origin, origin), radius, min_spacing=0.8 * radius)
    study = js.Study(site, 7, path=path)
    layouts = [rounded(layout) for layout in study.ask(8)]
    assert not site.feasible(layouts).all()
    for layout in layouts * 2:
        study.tell(layout, 1)
    assert not study.pending and study.feasible.all() and js.Study.open(path).feasible.all()


def test_the_progress_bar_shows_the_best_feasible_value(capsys):
    study = js.Study(BOX, 2)
    study.tell([[5, 5], [5, 5.01]], 10)
    values = iter([np.nan, 2])
    study.run(lambda layout: next(values), 3, progress=True)
    assert "best=2" in capsys.readouterr().err


def test_the_plots_pass_over_unbuildable_layouts():
    study = js.Study(BOX, 2, direction=["maximize", "maximize"])
    for layout, value in [(GOOD, (1, 4)), ([[5, 5], [5, 5.01]], (10, 10)), (GOOD, (2, 3))]:
        study.tell(layout, value)
    progress, front = Figure().subplots(2)
    assert js.plot.best_so_far(study, ax=progress).lines[0].get_ydata().tolist() == [1, 1, 2]
    assert js.plot.pareto(study, ax=front).lines[0].get_xydata().tolist() == [[1, 4], [2, 3]]
    assert front.collections[1].get_offsets().tolist() == [[10, 10]]
    assert "infeasible" in [text.get_text() for text in front.get_legend().texts]


@pytest.mark.slow
def test_the_search_improves_on_feasible_layouts_and_learns_from_all(site, kernel, monkeypatch):
    def eastward(layout):
        return layout[:, 0].sum()

    study = js.Study(site, 4, kernel=kernel)
    for x in np.linspace(0.5, 1, 20):
        study.tell(np.full((4, 2), x), 4 * x)
    assert site.feasible(study.ask())
    [first] = study.pending
    study.tell(first, np.nan)
    west = np.column_stack([np.full(4, 0.1), np.linspace(0, 1, 4)])
    study.tell(west, eastward(west))
    assert study.recommended.value == study.best.value == eastward(west)
    assert study.predict(np.full((4, 2), 0.8)).mean == pytest.approx(3.2, abs=0.1)
    starts, search = [], Search.candidates

    def spy(self, goal, start, *others):
        starts.append(start)
        return search(self, goal, start, *others)

    monkeypatch.setattr(Search, "candidates", spy)
    study.ask()
    # The search works on the site moved to the origin.
    np.testing.assert_allclose(starts[0], west - 0.5)
