"""The gradient by hand, from GUDHI's matching."""

import numpy as np
from gudhi.wasserstein import wasserstein_distance

from experiments.benchmarks.scripts.usual.pixels import critical_pixels
from experiments.topology.settings import PIXEL_RATE, PIXEL_STEPS


def main(image, target):
    for _ in range(PIXEL_STEPS):
        pixels, gradient = critical_pixels(image)[0], np.zeros(image.size)
        bars = image.ravel()[pixels]
        value, matching = wasserstein_distance(bars, target, order=1, matching=True)
        for i, j in matching[matching[:, 0] >= 0]:
            gap = bars[i] - target[j]
            slope = [-0.5, 0.5] if j < 0 else np.sign(gap) * (abs(gap) == abs(gap).max())
            gradient[pixels[i]] += slope
        image = image - PIXEL_RATE * gradient.reshape(image.shape)
    return value
