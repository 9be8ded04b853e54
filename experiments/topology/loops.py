"""Move a cloud until it has two loops of a given size, and no others."""

from typing import NamedTuple

import jax
import numpy as np

import jaxsets as js
from experiments.topology.settings import CLOUD_RATE, CLOUD_STEPS, LOOPS, MOMENTUM, WALL


class Moved(NamedTuple):
    points: np.ndarray
    answer: float  #: the last loss


def loss(points):
    bars = js.homology.rips(points, dimension=1, size=len(points)).points  # The longest are first.
    errors = bars[:, 1] - bars[:, 0] - np.pad(LOOPS, (0, len(points) - len(LOOPS)))
    return (errors**2).sum() + WALL * ((points - points.clip(0, 1)) ** 2).sum()


def run(points):
    step, velocity = jax.jit(jax.value_and_grad(loss)), 0
    for _ in range(CLOUD_STEPS):
        value, gradient = step(points)
        velocity = MOMENTUM * velocity + np.asarray(gradient)
        points = points - CLOUD_RATE * velocity
    return Moved(points, float(value))
