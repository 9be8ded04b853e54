"""Remove an image's spurious components, by changing only the pixels that make them."""

from typing import NamedTuple

import jax
import numpy as np

import jaxsets as js
from experiments.topology.settings import CELLS, CLEANING_RATE, CLEANING_STEPS, SPURIOUS


class Cleaned(NamedTuple):
    image: np.ndarray
    answer: int  #: the number of components


def spurious(image):
    """The lengths of all but the longest bars. The brightest component has no finite one."""
    bars = js.homology.cubical(-image).points
    return (bars[:, 1] - bars[:, 0])[CELLS - 1 :]


def components(image):
    return int(1 + (np.diff(js.homology.cubical(-image).unpad()) > SPURIOUS).sum())


def run(image):
    gradient = jax.jit(jax.grad(lambda image: (spurious(image) ** 2).sum()))
    for _ in range(CLEANING_STEPS):
        image = image - CLEANING_RATE * np.asarray(gradient(image))
    return Cleaned(image, components(image))
