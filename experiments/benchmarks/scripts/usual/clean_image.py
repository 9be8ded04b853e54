"""The gradient by hand, from GUDHI's critical pixels."""

import numpy as np

from experiments.benchmarks.scripts.usual.pixels import critical_pixels
from experiments.topology.settings import CELLS, CLEANING_RATE, CLEANING_STEPS, SPURIOUS


def spurious(image):
    pixels = critical_pixels(-image)[0]
    lengths = -np.diff(image.ravel()[pixels])[:, 0]
    order = np.argsort(-lengths)[CELLS - 1 :]
    return pixels[order], lengths[order]


def main(image):
    for _ in range(CLEANING_STEPS):
        (pixels, lengths), gradient = spurious(image), np.zeros(image.size)
        np.add.at(gradient, pixels, 2 * lengths[:, None] * [1, -1])
        image = image - CLEANING_RATE * gradient.reshape(image.shape)
    return CELLS + (spurious(image)[1] > SPURIOUS).sum()
