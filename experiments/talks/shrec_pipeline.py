"""Time a scikit-learn grid search on SHREC 2014, with our scale-space kernel and with GUDHI's.

Ours runs whole, compilation included. GUDHI's would take hours, so its kernel is timed on a
subset, in the two calls that the pipeline makes, and scaled to the number of pairs in the search.
That leaves out the SVM's time, and supposes that GUDHI would use all the cores with no loss.
"""

import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from gudhi.representations import PersistenceScaleSpaceKernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

import jaxsets as js
from experiments.talks import report, shrec

SIGMAS, COSTS = (2.0**-6, 2.0**-2, 2.0**2, 2.0**6), (1e1, 1e3, 1e5)
FOLDS = 5
SUBSET = 32


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def grid_search(sigmas: tuple[float, ...]) -> GridSearchCV:
    kernel = js.sklearn.KernelTransformer(js.kernels.ScaleSpace())
    pipeline = Pipeline([("gram", kernel), ("svm", SVC(kernel="precomputed"))])
    grid = {"gram__kernel__sigma": sigmas, "svm__C": COSTS}
    return GridSearchCV(pipeline, grid, cv=StratifiedKFold(FOLDS, shuffle=True, random_state=0))


def gudhi_seconds(bars: list[np.ndarray], search: GridSearchCV) -> float:
    """One core's time for the kernels of a finished search, whose values it must reproduce."""
    # GUDHI is wrong on points of the diagonal and refuses empty diagrams.
    clean = [kept for f in bars if len(kept := f[f[:, 1] > f[:, 0]])]
    rows = np.random.default_rng(0).permutation(len(clean))[: SUBSET + SUBSET // 4]
    train, test = [clean[i] for i in rows[:SUBSET]], [clean[i] for i in rows[SUBSET:]]
    sigma = search.best_params_["gram__kernel__sigma"]
    kernel = PersistenceScaleSpaceKernel(bandwidth=2 * np.sqrt(sigma))
    theirs, fitting = timed(kernel.fit_transform, train)
    _, scoring = timed(kernel.transform, test)

    ours = np.asarray(search.best_estimator_["gram"].transform(train))
    columns = np.flatnonzero([(f[:, 1] > f[:, 0]).any() for f in bars])[rows[:SUBSET]]
    theirs /= np.sqrt(8 * np.pi * sigma)
    np.testing.assert_allclose(ours[:, columns], theirs, atol=1e-3 * theirs.max())

    held = len(bars) / FOLDS
    fit, score = fitting / (SUBSET * (SUBSET + 1)), scoring / (len(train) * len(test))
    fold = (len(bars) - held) * (fit * (len(bars) - held + 1) + score * held)
    return fold * FOLDS * len(search.cv_results_["params"]) + fit * len(bars) * (len(bars) + 1)


def main(arguments: list[str] | None = None) -> report.Table:
    options = shrec.parser(__doc__).parse_args(arguments)
    cores, times = os.process_cpu_count() or 1, {}
    for frequency, (bars, labels) in shrec.shapes(options).items():
        search, ours = timed(
            grid_search(SIGMAS[2:3] if options.small else SIGMAS).fit, bars, labels
        )
        times[str(frequency)] = ours, gudhi_seconds(bars, search) / cores
        print(f"Frequency {frequency}: {ours:.1f} s against {times[str(frequency)][1]:.0f} s")
    times["all"] = tuple(np.sum(list(times.values()), 0))
    peer = f"GUDHI on {cores} cores, estimated"
    table = [
        {"Frequency": name, "jaxsets, s": ours, f"{peer}, s": theirs, "Ratio": theirs / ours}
        for name, (ours, theirs) in times.items()
    ]

    figure, [[ax]] = report.panels(1, 1, size=4.4)
    ax.semilogy(list(times), list(times.values()), "o", label=["jaxsets", peer])
    ax.set(title="A grid search in scikit-learn", xlabel="frequency", ylabel="seconds")
    ax.legend()
    report.publish(options.output, "shrec_pipeline", figure, table, digits=".1f")
    return table


if __name__ == "__main__":
    main()
