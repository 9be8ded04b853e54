"""Limits that only the simulator knows."""

import numpy as np
import pytest

import jaxsets as js
from jaxsets.gp.points.runs import Run
from jaxsets.study.receptors import batch_of, fit_receptors
from jaxsets.study.space import Space

HOUSES = np.array([[1.15, 0.3], [-0.2, 0.9]])


def gaps(layout):
    return np.linalg.norm(layout[:, None] - HOUSES, axis=-1)


def decibels(layout):
    return 10 * np.log10((gaps(layout) ** -2.0).sum(0))


@pytest.mark.parametrize(
    ("limit", "count", "q2"),
    [
        (lambda x: decibels(x)[0], 10, 0.98),
        (lambda x: decibels(x).max(), 24, 0.98),
        (lambda x: np.exp(-3 * gaps(x)[:, 1]).sum(), 20, 0.9),  # far from the prior
    ],
    ids=["one house", "the worse of two", "a plume"],
)
def test_a_few_runs_find_where_a_limit_is_measured(site, rng, limit, count, q2):
    space = Space(site, (8, 8)).centred()
    runs = [Run(x - 0.5, limit(x)) for x in rng.random((count + 50, 8, 2))]
    receptors, shift, spread = fit_receptors(runs[:count], space)
    predicted = shift + spread * receptors.total(None, batch_of(runs[count:], space))
    assert js.gp.q2([run.total for run in runs[count:]], predicted) > q2


def test_no_receptor_is_found_where_there_is_none(site, rng):
    runs = [Run(x, rng.normal()) for x in rng.random((16, 8, 2)) - 0.5]
    assert fit_receptors(runs, Space(site, (8, 8)).centred()).spread == 0


def test_a_tight_noise_limit_is_met_at_little_cost(site):
    def simulate(layout):
        return js.Outcome(per_point=layout[:, 0], constraints=decibels(layout)[0] - 7)

    study = js.optimize(simulate, site, 3, 15)
    # The limit allows three points on the north edge at x = 1, 0.9 and 0.593.
    assert study.best.value > 2.4 and study.best.constraints <= 0


def test_a_limit_for_each_point_is_learnt_from_all_the_points(site):
    def simulate(layout):
        return js.Outcome(per_point=layout.sum(1), constraints=layout @ [1, 2] - 2)

    study = js.optimize(simulate, site, 5, 9)
    assert study.feasible[3:].sum() >= 3 and study.best.value > 6.8
