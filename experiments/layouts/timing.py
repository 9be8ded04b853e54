"""The time that a study takes for itself. Run it in a fresh process, on an idle machine."""

import time

import jax
import numpy as np

import jaxsets as js
from experiments.layouts.methods import BlackBox
from experiments.layouts.objectives import SEARCHES


def whole_run(seed: int) -> float:
    """Seconds in the library over 300 calls with 16 turbines, compilation included."""
    problem = SEARCHES["IEA37, 16 turbines"]
    box, outside = BlackBox(problem), []

    def timed(layout: np.ndarray) -> float:
        start = time.perf_counter()
        value = box(layout)
        outside.append(time.perf_counter() - start)
        return value

    start = time.perf_counter()
    js.optimize(timed, problem.site, problem.n, problem.budget, seed=seed, progress=False)
    return time.perf_counter() - start - sum(outside)


def late_asks(seed: int, count: int = 6) -> list[float]:
    """Seconds for each ask of a new study that was told 1,000 layouts of 64 turbines."""
    site, n, objective, budget = SEARCHES["IEA37, 64 turbines"]
    study, seconds = js.Study(site, n, seed=seed), []
    layouts = site.sample(jax.random.key(seed), budget, n)
    for layout, value in zip(layouts.unpad(), np.asarray(objective(layouts)), strict=True):
        study.tell(layout, value)
    for _ in range(count):
        start = time.perf_counter()
        layout = study.ask()
        seconds.append(time.perf_counter() - start)
        study.tell(layout, objective(layout))
    return seconds
