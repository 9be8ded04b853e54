import numpy as np
import pytest

import jaxsets as js
from experiments import quickstart
from experiments.layouts import __main__ as tables
from experiments.layouts import contest, methods, objectives, simulators


@pytest.mark.parametrize("method", ["One at a time", "SLSQP", "Evolution"])
def test_a_baseline_spends_its_budget_and_beats_random_search(method):
    problem = objectives.SEARCHES["Coverage, 12 sensors"]
    box = methods.BlackBox(problem)
    with pytest.raises(methods.Spent):
        methods.METHODS[method](box, 0)
    assert box.calls == 300
    assert box.best > methods.best_value("Random", problem, 0) + 2


def test_the_table_of_searches(capsys):
    tables.main(
        [
            "searches",
            "--match",
            "Trap",
            "--methods",
            "Random",
            "SLSQP",
            "--seeds",
            "2",
            "--budget",
            "60",
        ]
    )
    header, _, row = capsys.readouterr().out.strip().splitlines()
    assert header == "| Problem | Random | SLSQP |" and row.count("±") == 2


def test_a_lone_turbine_on_a_hill_follows_the_power_curve():
    speed = 8.8 * (1 + 0.1 * np.sin(1))
    energy = js.problems.iea37_energy([[0.0, 0.0]], wind=objectives.hills)
    assert float(energy) == pytest.approx(8760 * 3.35 * ((speed - 4) / 5.8) ** 3, rel=1e-5)


@pytest.mark.slow
def test_the_quick_start_beats_spreading_out_and_the_published_layouts(tmp_path):
    study = quickstart.main(seed=7, picture=(picture := tmp_path / "farm.png"))
    # On 360 bearings, the best published layout gives 373,150.
    assert study.best.value > study.trials[0].value + 10_000 > 373_150
    assert picture.stat().st_size > 5000


@pytest.mark.parametrize("name", ["wells", "charges", "sensors"])
@pytest.mark.slow
def test_points_with_no_wind_gain_on_both_baselines(name):
    baselines = [
        contest.best_value(entrant, name, 0) for entrant in ("Random layout", "Spread out")
    ]
    assert contest.study(simulators.SIMULATORS[name](), 0, 5, each_point=True) > max(baselines)
