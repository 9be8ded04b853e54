"""Gradient steps on an image's pixels towards a target diagram. The number of bars changes."""

import jax
import numpy as np

import jaxsets as js
from experiments.topology.settings import PIXEL_RATE, PIXEL_STEPS


def main(image, target):
    @jax.jit
    @jax.value_and_grad
    def loss(image):
        return js.persistence.wasserstein(js.homology.cubical(image), target, p=1)

    for _ in range(PIXEL_STEPS):
        value, gradient = loss(image)
        image = image - PIXEL_RATE * np.asarray(gradient)
    return value
