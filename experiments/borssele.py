"""Case study 4 of IEA Wind Task 37: ``python -m experiments.borssele BOUNDARY ROSE``.

It prints the table of docs/layout-benchmarks.md, and draws the best layout and each study's course.
"""

import argparse
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import jaxsets as js

#: In MWh: the lowest and the highest of the eight results in Thomas et al. (2023).
PUBLISHED = 2_905_646, 2_913_221
BUDGETS = {"points": 20, "totals": 40}
CHECKPOINTS = 1, 5, 10, 20, 40


def run(farm, turbines, told, budget, seed):
    """A finished study, and the seconds that it took with its simulator."""

    def simulate(layout):
        energies = farm.energies(layout)
        return js.Outcome(per_point=energies) if told == "points" else energies.sum()

    start = time.perf_counter()
    study = js.optimize(simulate, farm.site, turbines, budget, seed=seed, progress=True)
    if not all(farm.site.feasible(trial.layout, tolerance=0) for trial in study.trials):
        raise RuntimeError("A layout is not strictly feasible.")
    return study, time.perf_counter() - start


def course(study):
    return np.maximum.accumulate([trial.value for trial in study.trials])


def row(told, label, best, seconds):
    cells = [f"{best[k - 1]:,.0f}" if k <= len(best) else "" for k in CHECKPOINTS]
    return f"| {told} | {label} | {' | '.join(cells)} | {seconds:.0f} s |"


def draw(farm, studies, picture):
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.6), layout="constrained")
    best = max((s.best for each in studies.values() for s in each), key=lambda trial: trial.value)
    js.plot.layout(best, farm.site, ax=left).set_title(f"Best layout: {best.value:,.0f} MWh")
    for colour, (told, each) in enumerate(studies.items()):
        courses = np.transpose([course(study) for study in each]) / 1000
        lines = right.step(1 + np.arange(len(courses)), courses, f"C{colour}", where="post", lw=1)
        lines[0].set_label(f"told {told}")
    if len(best.layout) == 81:
        right.axhspan(*np.divide(PUBLISHED, 1000), color="0.88", label="eight published results")
    right.set(xscale="log", xlabel="simulator calls", ylabel="best so far, GWh")
    right.xaxis.set_major_formatter("{x:g}")
    right.legend(loc="lower right")
    figure.savefig(picture, dpi=100)
    plt.close(figure)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boundary", type=Path, help="iea37-boundary-cs4.yaml")
    parser.add_argument("rose", type=Path, help="iea37-windrose-cs4.yaml")
    parser.add_argument("--told", nargs="+", choices=BUDGETS, default=list(BUDGETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--turbines", type=int, default=81, help="25 in case study 3")
    parser.add_argument("--budget", type=int, help="calls for each study, for a quick look")
    parser.add_argument("--picture", type=Path, default=Path("borssele.png"))
    options = parser.parse_args(arguments)
    farm, studies = js.problems.Borssele(options.boundary, options.rose), {}

    calls = " | ".join(f"{k} calls" for k in CHECKPOINTS[1:])
    print(f"| Told | Seed | Spread out | {calls} | Time |\n" + "| --- " * 8 + "|")
    for told in options.told:
        studies[told], times = [], []
        for seed in options.seeds:
            study, seconds = run(
                farm, options.turbines, told, options.budget or BUDGETS[told], seed
            )
            studies[told].append(study)
            times.append(seconds)
            print(row(told, seed, course(study), seconds), flush=True)
        print(row(told, "mean", np.mean([*map(course, studies[told])], 0), np.mean(times)))
    draw(farm, studies, options.picture)
    print(f"Saved {options.picture}")


if __name__ == "__main__":
    main()
