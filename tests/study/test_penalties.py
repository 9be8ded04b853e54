import jax
import numpy as np
import pytest

import jaxsets as js
from jaxsets.study.outliers import outliers

RNG = np.random.default_rng(0)
ORDINARY = -RNG.random(21)
PENALTIES = {
    "one": [-1e10],
    "vast": [-1e300],
    "largest": [-np.finfo(float).max],
    "tiers": [-1e10, -1e100, -1e300],
    "most": [-1e10] * 100,
    "most, graded": -1e10 * (1 + RNG.random(100)),
    "most, of all sizes": -np.logspace(10, 300, 200),
    "modest": [-9999.0] * 30,
}


@pytest.mark.parametrize("count", [3, 21])
@pytest.mark.parametrize("penalties", PENALTIES.values(), ids=PENALTIES)
def test_penalties_are_found(penalties, count):
    penalized, too_good = outliers(np.r_[ORDINARY[:count], np.nan, penalties])
    assert penalized.tolist() == [False] * (count + 1) + [True] * len(penalties)
    assert not too_good.any()


@pytest.mark.parametrize(
    ("values", "low", "high"),
    [
        (ORDINARY, [-1e10], [1e10]),
        (ORDINARY, [], [1e300] * 50),
        (np.r_[ORDINARY, 1e4], [-1e10], []),
        (1e9 + ORDINARY, [-1e10, 0], []),
        (-1e9 + ORDINARY, [-1e10] * 50, []),
        (1e-12 * ORDINARY, [-1], []),
        (np.full(9, 7.0), [-1e10], []),
    ],
)
def test_outliers_are_found_on_either_side_and_at_any_scale(values, low, high):
    y = np.r_[values, low, high]
    assert [y[mask].tolist() for mask in outliers(y)] == [low, high]


@pytest.mark.parametrize(
    "values",
    [
        np.exp(3 * RNG.normal(size=60)),
        -np.exp(3 * RNG.normal(size=60)),
        np.r_[ORDINARY, -100],
        np.r_[ORDINARY, 1e6],
        np.r_[ORDINARY, 1e6 + ORDINARY[:5]],
        np.r_[ORDINARY, -1e-9, -2e-9, -3e-9],
        np.r_[3 + ORDINARY, 4 + 1e-7 * RNG.random(60)],
        np.r_[np.zeros(20), 1, 1.00001],
        1e9 + ORDINARY,
        1e12 * RNG.normal(size=60),
    ],
)
def test_an_ordinary_history_has_no_outliers_at_any_length(values):
    assert not any(np.any(outliers(values[:count])) for count in range(len(values) + 1))


def westward(layout):
    return -layout[:, 0].mean()


@pytest.fixture
def told(site):
    """Makes a study that was told these values, each a function of a random layout."""
    layouts = np.asarray(site.sample(jax.random.key(1), 64, 4), float)

    def tell(values, direction="maximize", kernel=None):
        study = js.Study(site, 4, kernel=kernel, direction=direction)
        for layout, value in zip(layouts, values, strict=False):
            study.tell(layout, value(layout) if callable(value) else value)
        return study

    return tell


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
@pytest.mark.parametrize("penalty", [-1e10, -1e100, 1e10, 1e300])
def test_a_penalty_moves_no_other_prediction(told, site, kernel, penalty, direction):
    study = told([westward] * 12, direction, kernel)
    layouts, recommended = [trial.layout for trial in study.trials], study.recommended
    before = study.predict(layouts)
    study.tell(study.ask(), penalty)
    np.testing.assert_allclose(study.predict(layouts), before, rtol=1e-6)
    assert site.feasible(study.ask())
    is_bad = (penalty < 0) == (direction == "maximize")
    assert study.recommended.value == (recommended.value if is_bad else penalty)


def test_a_history_that_begins_with_penalties_is_modelled_by_the_rest(told, site):
    study = told([-1e300] * 30)
    assert site.feasible(study.ask())
    clean = told([np.nan] * 30 + [westward] * 12)
    for trial in clean.trials[30:]:
        study.tell(*trial)
    np.testing.assert_allclose(study.predict(clean.best.layout), clean.predict(clean.best.layout))
    assert site.feasible(study.ask())


def test_a_penalty_in_one_of_several_objectives(told, site):
    def both(layout):
        return layout.mean(0)

    study = told([(5, 1e100), (-1e10, 0.5)] + [both] * 21, ["maximize", "minimize"])
    layouts, values = zip(*study.trials[2:], strict=True)
    np.testing.assert_allclose(study.predict(layouts).mean, values, atol=0.02)
    assert study.recommended.value in values and site.feasible(study.ask())


def test_values_that_grow_without_a_gap_do_not_stop_the_search(told, site):
    study = told([westward] * 16 + list(-np.logspace(2, 96, 48)))
    assert site.feasible(study.ask()) and np.isfinite(study.predict(study.best.layout)).all()


def test_a_large_offset_costs_no_digits(told):
    plain, shifted = told([westward] * 21), told([lambda x: 1e9 + westward(x)] * 21)
    layout = shifted.ask()
    assert shifted.predict(layout).mean - 1e9 == pytest.approx(plain.predict(layout).mean, abs=0.01)
    assert westward(layout) > plain.best.value
