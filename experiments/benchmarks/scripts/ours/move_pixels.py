"""Gradient steps on an image's pixels towards a target diagram. The number of bars changes."""

import jax
import numpy as np

import jaxsets as js
from experiments.benchmarks.scripts.pixels import RATE, STEPS, critical_pixels


def main(image, target):
    @jax.jit
    @jax.value_and_grad
    def loss(image, pixels, live):
        bars = js.PointSet(image.ravel()[pixels], live)
        return js.persistence.wasserstein(bars, target, p=1)

    for _ in range(STEPS):
        found, pixels = critical_pixels(image), np.zeros((image.size // 4, 2), int)
        pixels[: len(found)] = found
        value, gradient = loss(image, pixels, np.arange(len(pixels)) < len(found))
        image = image - RATE * np.asarray(gradient)
    return value
