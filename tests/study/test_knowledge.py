"""What the user knows already: terms and limits in closed form, and a cheap simulator."""

import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import pdist

import jaxsets as js

CORNER = np.array([423_000.0, 6_147_000.0])
FIELD = js.sites.Box(CORNER, CORNER + 2000, min_spacing=100)
HOUSE = CORNER + np.array([2100.3, 1000.3])


def eastward(layout):
    return js.Outcome(per_point=layout[:, 0])


def northward(layout):
    return (layout.weights * layout.points[:, 1]).sum()


def below_the_diagonal(layout):
    return layout.weights * (layout.points.sum(1) - 1.5)


def around(peak, factor=1):
    return lambda x: js.Outcome(per_point=factor * np.exp(-4 * ((x - peak) ** 2).sum(1)))


def test_every_ask_meets_its_limits_in_float64_on_map_coordinates():
    def away(layout):
        return 800 - jnp.linalg.norm(layout.points - HOUSE, axis=1)

    def apart(layout):
        return 500**2 - ((layout.points - jnp.roll(layout.points, 1, 0)) ** 2).sum(1)

    def simulate(layout):
        return js.Outcome(per_point=-np.linalg.norm(layout - HOUSE, axis=1))

    study = js.optimize(simulate, FIELD, 3, 9, constraints=[away, apart])
    for layout in [trial.layout for trial in study.trials] + study.ask(2):
        assert np.linalg.norm(layout - HOUSE, axis=1).min() >= 800 and pdist(layout).min() >= 500
    assert study.feasible.all() and study.best.value > -3 * 830


def test_a_limit_that_few_random_layouts_meet_and_that_has_no_gradient(site):
    def huddled(layout):
        points = jax.lax.while_loop(lambda x: x.sum() > 1e9, lambda x: x / 2, layout.points)
        return jnp.ptp(points, axis=0).max() - 0.2

    study = js.optimize(eastward, site, 4, 4, constraints=[huddled])
    assert all(np.ptp(trial.layout, axis=0).max() <= 0.2 for trial in study.trials)
    assert len({trial.layout.tobytes() for trial in study.trials}) == 4


@pytest.mark.parametrize(("direction", "corner"), [("maximize", 1), ("minimize", 0)])
def test_a_known_term_joins_the_value_the_search_and_the_predictions(site, direction, corner):
    study = js.optimize(eastward, site, 2, 7, known=northward, direction=direction)
    assert all(trial.value == pytest.approx(trial.layout.sum()) for trial in study.trials)
    assert np.abs(study.best.layout - corner).sum() < 0.2
    assert study.predict([[0.2, 0.9], [0.6, 0.5]]).mean == pytest.approx(2.2, abs=0.03)


@pytest.mark.usefixtures("unoptimized")
def test_the_model_is_climbed_by_gradient(site, kernel, rng):
    study = js.Study(site, 2, known=northward, direction="minimize", kernel=kernel)
    for layout in rng.random((16, 2, 2)):
        study.tell(layout, js.Outcome(layout.sum(), per_point=layout[:, 0]))
    start = [[0.3, 0.5], [0.5, 0.3]]
    result = js.layout.maximize(
        lambda x, m: m.predict(x).mean, start, site, args=(study.model,), steps=40
    )
    assert result.layout.unpad().sum() > 3.5
    assert result.value == pytest.approx(study.predict(result.layout).mean, abs=1e-2)


def test_sets_have_padding_only_where_the_count_is_free(site):
    shapes = set()

    def known(layout):
        shapes.add(layout.points.shape)
        return -layout.weights.sum()

    study = js.optimize(eastward, site, (2, 4), 3, known=known)
    assert shapes == {(4, 2)}
    assert all(t.value == pytest.approx(t.per_point.sum() - len(t.layout)) for t in study.trials)


def test_a_told_layout_that_breaks_a_limit_is_never_the_best(site, path):
    study = js.Study(site, 1, path=path, constraints=[below_the_diagonal])
    study.tell([[0.9, 0.9]], 9)
    with pytest.raises(ValueError, match="meets its constraints"):
        _ = study.best
    study.tell([[0.7, 0.7]], 7)
    study.tell([[0.1, 0.1]], 1)
    assert study.best.value == js.Study.open(path).best.value == 7
    assert js.Study.open(path, constraints=[lambda x: x.points.sum() - 1]).best.value == 1


def test_a_cheap_simulator_leads_the_first_ask_and_its_errors_are_corrected(site):
    calls = []

    def cheap(layout):
        calls.append(layout)
        return around([0.3, 0.7], 1000)(layout)

    study = js.optimize(around([0.4, 0.6]), site, 3, 8, cheap=cheap)
    assert len(calls) <= 200 and len(study.trials) == 8
    np.testing.assert_allclose(study.trials[0].layout.mean(0), [0.3, 0.7], atol=0.04)
    np.testing.assert_allclose(study.best.layout.mean(0), [0.4, 0.6], atol=0.04)


@pytest.mark.slow
def test_a_cheap_simulator_that_says_the_opposite_is_overruled(site):
    study = js.optimize(around([0.4, 0.6]), site, 6, 7, cheap=around([0.4, 0.6], -1))
    np.testing.assert_allclose(study.best.layout.mean(0), [0.4, 0.6], atol=0.08)


@pytest.fixture
def few_cheap_runs(monkeypatch):
    monkeypatch.setattr("jaxsets.study.advisor.MOST_CHEAP_RUNS", 12)


def test_all_of_it_together_goes_on_as_the_unbroken_study(site, path, few_cheap_runs):
    def simulate(layout):
        each = layout[:, 0] * (1 + layout[:, 2])
        return js.Outcome(
            [each.sum() + layout[:, 1].sum(), layout[:, 1].std()], each, each.max() - 1.5
        )

    start = np.array([[0.2, 0.2, 0], [0.5, 0.5, 1], [0.2, 0.8, 0]])
    code = {"known": northward, "constraints": [lambda x: x.points[:, 1] - 0.9], "cheap": simulate}
    settings = {"kinds": [2, 1], "start": start, "max_move": 0.3, "direction": ["maximize"] * 2}
    whole = js.optimize(simulate, site, 3, 5, path=path, **settings, **code)
    assert len(whole.pareto) > 1 and whole.best.value[0] > whole.trials[0].value[0]
    data = path.read_bytes()
    path.write_bytes(data[:-1000])
    js.Study.open(path, **code).run(simulate, 5)
    assert path.read_bytes() == data


def test_format_3_is_read_without_its_code_and_asked_only_with_it(path, few_cheap_runs):
    shutil.copy(Path(__file__).parent / "format_3.jsonl", path)
    study, data = js.Study.open(path), path.read_bytes()
    assert (study.kinds, study.feasible.tolist(), len(study.pending)) == ((1, 1), [1, 0], 2)
    assert study.best.value == pytest.approx(1.7) and study.best.layout.shape == (2, 3)
    with pytest.raises(ValueError, match="known and constraints and cheap"):
        study.ask()
    with pytest.raises(ValueError, match="known="):
        study.tell(study.pending[0], js.Outcome(per_point=[1, 2]))
    with pytest.raises(ValueError, match=r"1 function\(s\) as constraints=, and not 2"):
        js.Study.open(path, constraints=[below_the_diagonal] * 2)
    assert path.read_bytes() == data
    by_run, by_hand = study.pending
    code = {"known": northward, "constraints": [lambda x: x.points[:, 1] - 0.9], "cheap": eastward}
    study = js.Study.open(path, **code).run(eastward, 4)
    np.testing.assert_array_equal([study.trials[2].layout, *study.pending], [by_run, by_hand])


def test_a_study_with_a_kernel_is_not_asked_without_it(site, own_kernel, path):
    js.Study(site, 2, kernel=own_kernel, path=path)
    with pytest.raises(ValueError, match=r"Study.open\(path, kernel=...\)"):
        js.Study.open(path).ask()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"constraints": [northward, lambda x: 3 - x.points.max()]},
            r"No layout.*constraints\[\d\]",
        ),
        ({"constraints": [lambda x: jnp.nan]}, "still gives nan"),
        ({"constraints": [lambda x: pdist(x.points)]}, r"constraints\[0\] cannot be traced"),
        ({"constraints": [3]}, r"constraints\[0\] must be a function"),
        ({"known": lambda x: x.sum()}, "known cannot be traced"),
        ({"known": lambda x: x.points[0]}, "known must give one finite number"),
        ({"cheap": 3}, "cheap must be a function"),
        ({"cheap": np.sum, "kernel": js.kernels.Count()}, "cannot go with kernel"),
    ],
)
def test_bad_knowledge_is_named_and_leaves_no_file(site, path, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        js.Study(site, 2, path=path, **settings)
    assert not path.exists()


def test_an_error_in_the_cheap_simulator_says_so(site):
    study = js.Study(site, 2, cheap=lambda layout: "much")
    with pytest.raises(TypeError, match="cheap= simulator"):
        study.ask()
    assert not study.pending
