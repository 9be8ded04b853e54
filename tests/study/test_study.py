import numpy as np
import pytest
from scipy.spatial.distance import pdist

import jaxsets as js


def eastward(layout):
    return layout[:, 0].sum()


def test_default_study_beats_the_published_baseline_on_map_coordinates():
    origin = np.array([484_000.3, 5_716_000.7])
    site = js.sites.Disc(origin, 1300, min_spacing=260)

    def energy(layout):
        return js.problems.iea37_energy(layout - origin)

    study = js.optimize(energy, site, 16, 30)
    layouts = np.array([trial.layout for trial in study.trials])
    assert layouts.dtype == np.float64
    assert np.linalg.norm(layouts - origin, axis=-1).max() <= 1300 * (1 + 1e-6)
    assert min(pdist(layout).min() for layout in layouts) >= 260 - 1300e-6
    # The best of 300 random layouts gives about 365,000.
    assert study.best.value > 395_000


@pytest.mark.parametrize(("direction", "optimum"), [("maximize", 4), ("minimize", 0)])
def test_finds_a_known_optimum(site, kernel, direction, optimum):
    study = js.optimize(eastward, site, 4, 20, kernel=kernel, direction=direction)
    assert study.best.value == pytest.approx(optimum, abs=0.1)
    assert study.best.value == eastward(study.best.layout)


def test_uses_data_told_up_front(site, kernel, rng):
    study = js.Study(site, 4, kernel=kernel)
    for layout in rng.random((60, 4, 2)):
        study.tell(layout, eastward(layout))
    assert eastward(study.ask()) > study.best.value
    fresh = rng.random((20, 4, 2))
    assert js.gp.q2(fresh[..., 0].sum(1), study.predict(fresh).mean) > 0.98


@pytest.mark.slow
def test_a_batch_spreads_out_and_stays_pending_until_told(site, kernel):
    study = js.optimize(eastward, site, 4, 20, kernel=kernel)
    batch = study.ask(4)
    assert pdist([np.sort(layout, 0).ravel() for layout in batch]).min() > 1e-3
    # A simulator may reorder and round what it was given.
    study.tell(batch[2][::-1].round(5), 1.0)
    np.testing.assert_array_equal(study.pending, [batch[0], batch[1], batch[3]])


@pytest.mark.slow
def test_steers_away_from_failures(site, kernel):
    def fragile(layout):
        return np.nan if layout[:, 1].sum() > 2.2 else layout.sum()

    study = js.optimize(fragile, site, 4, 60, kernel=kernel)
    # Left to itself, the search would go north and fail every time. Seeds give 0.3 to 0.6.
    assert np.mean([trial.failed for trial in study.trials[30:]]) < 0.7
    assert study.best.value > 5.5


@pytest.mark.slow
def test_failures_at_random_do_not_stop_the_search(site, rng):
    def flaky(layout):
        return np.nan if rng.random() < 0.3 else eastward(layout)

    assert js.optimize(flaky, site, 4, 25).best.value > 3.9


@pytest.mark.slow
def test_recommends_a_truly_good_layout_under_noise(site, rng):
    study = js.optimize(lambda x: eastward(x) + 0.3 * rng.normal(), site, 4, 60)
    assert eastward(study.recommended.layout) > 3.6


@pytest.mark.parametrize(("price", "count"), [(0.0, 4), (1.5, 2)])
@pytest.mark.slow
def test_adds_and_removes_points(site, price, count):
    study = js.Study(site, (2, 4))
    study.run(lambda layout: eastward(layout) - price * len(layout), 25)
    assert {len(trial.layout) for trial in study.trials} == {2, 3, 4}
    assert len(study.best.layout) == count
    assert study.best.value > count * (1 - price) - 0.15


@pytest.mark.slow
def test_two_objectives_fill_out_the_front(site):
    def both(layout):
        return layout[:, 0].mean(), (layout[:, 0] ** 2 + layout[:, 1]).mean()

    study = js.optimize(both, site, 4, 60, direction=["maximize", "minimize"])
    front = np.array([trial.value for trial in study.pareto]) * [1, -1]
    # With no spacing the front would be (x, -x^2), which dominates 2/3 of this square.
    assert 0.6 < js.pareto.hypervolume(front, [0, -1]) < 2 / 3
    assert js.pareto.undominated(front).all()


@pytest.mark.parametrize("value", [7.0, np.nan])
@pytest.mark.slow
def test_goes_on_when_the_values_say_nothing(site, kernel, value):
    study = js.optimize(lambda layout: value, site, 4, 22, kernel=kernel)
    assert all(site.feasible(trial.layout) for trial in study.trials)
    assert len({trial.layout.tobytes() for trial in study.trials}) == 22


@pytest.mark.slow
def test_a_full_site_still_gets_feasible_layouts():
    site = js.sites.Box([0, 0], [1, 1], min_spacing=1)
    study = js.optimize(eastward, site, 4, 19)
    assert all(site.feasible(trial.layout) for trial in study.trials)


def test_an_exception_in_the_objective_loses_nothing(site):
    values = iter([1.0, 2.0, 3.0])
    with pytest.raises(StopIteration) as caught:
        js.optimize(lambda layout: next(values), site, 4, 6)
    study = caught.value.study
    [unfinished] = study.pending
    assert [trial.value for trial in study.run(eastward, 6).trials[:3]] == [1, 2, 3]
    np.testing.assert_array_equal(study.trials[3].layout, unfinished)


def test_the_record_does_not_change_with_the_callers_array(site):
    study = js.Study(site, 4)
    layout = study.ask()
    told = layout.copy()
    study.tell(layout, 1)
    layout += 1
    np.testing.assert_array_equal(study.best.layout, told)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda site: js.Study(site, 500), "500 points will not fit"),
        (lambda site: js.Study(site, (5, 3)), "n must be"),
        (lambda site: js.Study(site, 4, direction="max"), "direction must be"),
        (lambda site: js.Study([0, 1], 4), "site must be"),
        (lambda site: js.Study(site, 4).best, "no trial with a value"),
        (lambda site: js.Study(site, 4).tell(np.zeros((2, 4)), 1), r"\[n, 2\]"),
        (lambda site: js.Study(site, 4).tell([[0, 0], [np.nan, 0]], 1), "Row 1"),
        (lambda site: js.Study(site, 4).tell([[0, 0]], None), "NaN for a failed run"),
        (lambda site: js.Study(site, 4).tell([[0, 0]], [1, 2]), "1 objective"),
        (
            lambda site: js.Study(site, 4, kernel=js.kernels.OptimalAssignment()),
            "positive definite",
        ),
    ],
)
def test_bad_input_is_named(site, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(site)
