"""Orbit5k: recover a linked twist map's parameter from the alpha diagrams of one orbit.

Each of five 70/30 splits fits the hyperparameters to some of its training orbits, and conditions
on all of them. The kernel's form and starting values were chosen on orbits from seed 100.
"""

import sys
from pathlib import Path

import gudhi
import numpy as np
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import StratifiedShuffleSplit

import jaxsets as js
from experiments.talks import report

RATES = np.array([2.5, 3.5, 4.0, 4.1, 4.3])
STEPS = 20
PUBLISHED = {
    "scale space": 72.4,
    "weighted Gaussian": 76.6,
    "sliced Wasserstein": 83.6,
    "Fisher": 85.9,
    "PersLay": 87.7,
    "Persformer": 91.2,
}


def image(dimension: int, **settings: object) -> js.kernels.Kernel:
    distance = js.distances.Induced(js.kernels.LogImage(**settings))
    return js.kernels.Channel(js.kernels.RBF(distance), dimension)


# All bars of dimension 0 are born at 0, so their image needs no width.
GAPS = image(0, resolution=(2, 48), blur=0.1)
# A low saturation brings out the few large holes, and a high one the many small loops.
HOLES = image(1, resolution=(32, 64), blur=(0.06, 0.01), saturation=0.01, tilt=1.2)
LOOPS = image(1, resolution=(32, 48), blur=(0.02, 0.15), saturation=3.0, tilt=0.7)
KERNEL = GAPS * HOLES + LOOPS


def orbits(labels: np.ndarray, length: int, seed: int) -> np.ndarray:
    """One orbit from a uniform start for each label, as ``[orbits, length, 2]``."""
    rates = RATES[labels]
    x, y = np.random.default_rng(seed).random((2, len(rates)))
    points = np.empty((len(rates), length, 2))
    for step in range(length):
        points[:, step, 0], points[:, step, 1] = x, y
        x = (x + rates * y * (1 - y)) % 1
        y = (y + rates * x * (1 - x)) % 1
    return points


def alpha_bars(points: np.ndarray) -> list[np.ndarray]:
    """The bars of dimensions 0 and 1, as radii."""
    complex_ = gudhi.AlphaComplex(points=points).create_simplex_tree()
    complex_.compute_persistence(homology_coeff_field=2)
    return [np.sqrt(complex_.persistence_intervals_in_dimension(d)) for d in (0, 1)]


def cached_diagrams(folder: Path, labels: np.ndarray, length: int, seed: int) -> js.PointSet:
    path = folder / f"orbits_{len(labels)}x{length}_seed{seed}.jaxsets"
    if not path.exists():
        bars = [alpha_bars(points) for points in orbits(labels, length, seed)]
        folder.mkdir(parents=True, exist_ok=True)
        js.save(path, js.diagrams(bars, essential="drop", dimension=[0, 1]))
    return js.load(path)


def main(arguments: list[str] | None = None) -> report.Table:
    parser = report.parser(__doc__, small=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fit-size", type=int, default=1250, help="orbits to fit to, up to 3500")
    options = parser.parse_args(arguments)
    kernel, count, length, splits = (
        (HOLES, 80, 300, 1) if options.small else (KERNEL, 5000, 1000, 5)
    )
    labels = np.arange(count) % len(RATES)
    diagrams = cached_diagrams(options.output, labels, length, options.seed)

    truths, guesses = [], []
    splitter = StratifiedShuffleSplit(splits, test_size=0.3, random_state=options.seed)
    for train, test in splitter.split(labels, labels):
        some = train[: options.fit_size]
        model = js.classify.fit(kernel, diagrams[some], labels[some], steps=STEPS)
        model = js.classify.condition(model.kernel, diagrams[train], labels[train], model.noise)
        truths.append(labels[test])
        guesses.append(model.predict(diagrams[test]))
        print(f"{np.mean(guesses[-1] == truths[-1]):.2%}", file=sys.stderr)
    scores = 100 * np.mean(np.equal(guesses, truths), 1)
    each = ", ".join(f"{score:.1f}" for score in scores)
    table = [{"Method": "fitted LogImage", "% right": scores.mean(), "Each split": each}]
    table += [{"Method": f"{name}, reported", "% right": v} for name, v in PUBLISHED.items()]

    figure, axes = report.panels(2, 3, size=3.2)
    examples = orbits(np.arange(len(RATES)), length, options.seed)
    for points, rate, ax in zip(examples, RATES, axes.flat, strict=False):
        ax.scatter(*points.T, s=2)
        ax.set(title=f"r = {rate}", aspect="equal", xticks=[], yticks=[])
    ConfusionMatrixDisplay.from_predictions(
        np.ravel(truths),
        np.ravel(guesses),
        display_labels=RATES,
        normalize="true",
        values_format=".2f",
        cmap="Blues",
        colorbar=False,
        ax=axes[-1, -1],
    )
    report.publish(options.output, "orbits", figure, table, digits=".1f")
    return table


if __name__ == "__main__":
    main()
