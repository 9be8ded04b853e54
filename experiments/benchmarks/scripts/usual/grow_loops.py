"""The gradient by hand, from GUDHI's critical edges."""

import gudhi
import numpy as np

from experiments.topology.settings import CLOUD_RATE, CLOUD_STEPS, LOOPS, MOMENTUM, WALL


def main(points):
    velocity = 0
    for _ in range(CLOUD_STEPS):
        tree = gudhi.RipsComplex(points=points).create_simplex_tree(2)
        tree.compute_persistence()
        edges = tree.flag_persistence_generators()[1][0].reshape(-1, 2, 2)
        offsets = points[edges[..., 0]] - points[edges[..., 1]]
        ends = np.linalg.norm(offsets, axis=-1)
        errors = ends[:, 1] - ends[:, 0]
        errors[np.argsort(-errors)[: len(LOOPS)]] -= LOOPS
        beyond = points - points.clip(0, 1)
        gradient, pulls = (
            2 * WALL * beyond,
            (2 * errors[:, None] * [-1, 1] / ends)[..., None] * offsets,
        )
        np.add.at(gradient, edges[..., 0], pulls)
        np.add.at(gradient, edges[..., 1], -pulls)
        velocity = MOMENTUM * velocity + gradient
        points = points - CLOUD_RATE * velocity
    return (errors**2).sum() + WALL * (beyond**2).sum()
