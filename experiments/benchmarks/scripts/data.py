"""Each job's input, as the NumPy arrays that its user would hold."""

import gudhi
import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold

from experiments.benchmarks.inputs import Inputs
from experiments.topology import examples


def folds(labels: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(StratifiedKFold(3).split(labels, labels))


def digits(seed: int) -> tuple:
    """500 of scikit-learn's digits, swept from the top left. Each has at most 4 bars or so."""
    images, labels = load_digits(return_X_y=True)
    chosen, (rows, columns) = (
        np.random.default_rng(seed).permutation(len(labels))[:500],
        np.indices((8, 8)),
    )
    diagrams = []
    for grey in images[chosen].reshape(-1, 8, 8):
        heights = np.where(grey > 5, rows + 0.37 * columns + (16 - grey) / 16, 12)
        cubes = gudhi.CubicalComplex(top_dimensional_cells=heights)
        cubes.compute_persistence()
        bars = [cubes.persistence_intervals_in_dimension(k).reshape(-1, 2) for k in (0, 1)]
        diagrams.append([np.minimum(part, 13) for part in bars])
    return diagrams, labels[chosen], folds(labels[chosen])


def two_kinds_of_diagrams(seed: int) -> tuple:
    """The bars of one class live half as long again."""
    labels = np.arange(300) % 2
    pairs = zip(Inputs(seed).diagrams(300, 5, 40), labels, strict=True)
    return [f + np.diff(f) * [0, label / 2] for f, label in pairs], labels


def noisy_image(seed: int) -> tuple:
    image = gaussian_filter(np.random.default_rng(seed).normal(size=(28, 28)), 1)
    return image / image.std(), np.array([[-2.5, 0.5], [-2.0, 0.0]])


def clouds_with_values(seed: int) -> tuple:
    clouds = Inputs(seed).clouds(300, 10, 20)
    return clouds, np.array([cloud[:, 0].var() for cloud in clouds])


MAKERS = {
    "classify_digits": digits,
    "diagram_svm": two_kinds_of_diagrams,
    "cluster_diagrams": lambda seed: [Inputs(seed).diagrams(300, 5, 40)],
    "move_pixels": noisy_image,
    "cloud_neighbours": lambda seed: [Inputs(seed).clouds(200, 10, 20)],
    "grow_loops": examples.cloud,
    "clean_image": examples.cells,
    "learn_filtration": examples.digits,
    "study": lambda seed: [seed],
    **dict.fromkeys(["plain_fit", "gp_fit", "growing_fits", "regress_clouds"], clouds_with_values),
}
