"""SHREC 2014 synthetic: tell 15 bodies in 20 poses apart by their finite bars of dimension 1.

``python -m experiments.talks.shrec_data --help`` says how to get the file.

Each shape is scored once, in the one of five folds that holds it out. Its sigma, the SVM's C and
every fitted hyperparameter come from the other four. A Gram matrix with a given sigma depends on
no label and no other shape, so one serves all folds.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

import jaxsets as js
from experiments.benchmarks.inputs import read_shrec
from experiments.talks import report

FREQUENCIES = range(1, 11)
# The ranges are those of the independent rerun.
SIGMAS, COSTS = 2.0 ** np.arange(-12, 17, 2), 2.0 ** np.arange(-5, 16, 4)
FITTED = js.kernels.RBF(js.distances.Induced(js.kernels.LogImage()))
STEPS = 25
PUBLISHED = {
    "talk, scale space": [95.67, 99.33, 96.67, 97.67, 97.33, 93.67, 89.33, 88.67, 90.67, 92.00],
    "rerun, scale space": [96.44, 96.22, 94.56, 90.67, 91.67, 92.89, 94.33, 89.56, 90.33, 89.11],
    "talk, landscapes": [70.67, 90.67, 76.00, 85.33, 86.67, 71.67, 73.33, 81.33, 74.33, 59.67],
}

Fold = tuple[np.ndarray, np.ndarray]


def svm_labels(
    grams: list[np.ndarray], labels: np.ndarray, fold: Fold, costs: np.ndarray
) -> np.ndarray:
    """The held-out labels, by the matrix and the C that cross-validate best on the others."""
    train, test = fold
    inner = StratifiedKFold(4, shuffle=True, random_state=0)
    searches = [
        GridSearchCV(SVC(kernel="precomputed"), {"C": costs}, cv=inner).fit(
            gram[np.ix_(train, train)], labels[train]
        )
        for gram in grams
    ]
    best = np.argmax([search.best_score_ for search in searches])
    return searches[best].predict(grams[best][np.ix_(test, train)])


def neighbour_labels(grams: list[np.ndarray], labels: np.ndarray, fold: Fold) -> np.ndarray:
    """Each held-out shape's nearest among all others, by the matrix that training shapes pick."""
    train, test = fold
    squares = [gram.diagonal()[:, None] + gram.diagonal() - 2 * gram for gram in grams]
    for values in squares:
        np.fill_diagonal(values, np.inf)
    found = [labels[train][values[np.ix_(train, train)].argmin(1)] for values in squares]
    best = np.argmax([np.mean(guess == labels[train]) for guess in found])
    return labels[squares[best][test].argmin(1)]


def accuracies(bars: list[np.ndarray], labels: np.ndarray, *, small: bool) -> dict[str, float]:
    """Each method's percentage of right labels at one frequency."""
    diagrams = js.diagrams(bars)
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(labels, labels))
    sigmas, costs = ([1.0, 4.0], COSTS[-1:]) if small else (SIGMAS, COSTS)
    kernels = {
        "scale space": [js.kernels.ScaleSpace(sigma) for sigma in sigmas],
        "landscapes": [js.kernels.Landscape()],
    }
    guesses = {}
    for name, choices in kernels.items():
        grams = [np.asarray(js.gram(kernel, diagrams), float) for kernel in choices]
        guesses[f"retrieval, {name}"] = [neighbour_labels(grams, labels, fold) for fold in folds]
        guesses[f"SVM, {name}"] = [svm_labels(grams, labels, fold, costs) for fold in folds]
    guesses["fitted LogImage"] = [
        js.classify.fit(FITTED, diagrams[train], labels[train], steps=STEPS).predict(diagrams[test])
        for train, test in folds
    ]
    truth = np.concatenate([labels[test] for _, test in folds])
    return {name: 100 * np.mean(np.concatenate(g) == truth) for name, g in sorted(guesses.items())}


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options of both SHREC experiments."""
    options = report.parser(description, small=True)
    options.add_argument("file", type=Path, help="as experiments.talks.shrec_data writes it")
    options.add_argument("--frequencies", type=int, nargs="+", choices=FREQUENCIES)
    return options


def shapes(options: argparse.Namespace) -> dict[int, tuple[list[np.ndarray], np.ndarray]]:
    """For each frequency, the diagrams and their classes. The small form has three bodies."""
    count = 60 if options.small else None
    frequencies = options.frequencies or ([6] if options.small else FREQUENCIES)
    read = {frequency: read_shrec(options.file, frequency) for frequency in frequencies}
    return {f: (bars[:count], labels[:count]) for f, (bars, labels) in read.items()}


def main(arguments: list[str] | None = None) -> report.Table:
    options = parser(__doc__).parse_args(arguments)
    results = {}
    for frequency, (bars, labels) in shapes(options).items():
        results[frequency] = accuracies(bars, labels, small=options.small)
        print(frequency, *(f"{k} {v:.2f};" for k, v in results[frequency].items()), file=sys.stderr)
    rows = {name: [r[name] for r in results.values()] for name in next(iter(results.values()))}
    rows |= {name: [values[f - 1] for f in results] for name, values in PUBLISHED.items()}
    table = [
        {"% right at frequency": name}
        | {str(frequency): value for frequency, value in zip(results, values, strict=True)}
        | {"Mean": np.mean(values)}
        for name, values in rows.items()
    ]

    figure, [(left, right)] = report.panels(1, 2, size=4.4, sharey=True)
    for name, values in rows.items():
        colour = "C0" if "scale space" in name else "C1" if "landscapes" in name else "C2"
        style = "--" if "talk" in name else ":" if "rerun" in name else "o-"
        ax = right if "retrieval" in name else left
        ax.plot(list(results), values, style, color=colour, label=name)
    for ax, title in (left, "Classification"), (right, "Nearest-neighbour retrieval"):
        ax.set(title=title, xlabel="frequency", ylabel="% right", xticks=list(results))
        ax.legend(fontsize="small")
    report.publish(options.output, "shrec", figure, table, digits=".1f")
    return table


if __name__ == "__main__":
    main()
