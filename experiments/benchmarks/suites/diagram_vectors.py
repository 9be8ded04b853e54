"""Landscapes, images, silhouettes and Betti curves beside GUDHI."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from experiments.benchmarks.harness import Peer, Row
from experiments.benchmarks.inputs import Inputs
from experiments.benchmarks.suites.diagram_distances import representation
from jaxsets import persistence


def rows(inputs: Inputs) -> Iterator[Row]:
    diagrams, t = inputs.diagrams(300, 100, 300), np.linspace(0, 1.5, 100)
    births, lifetimes = np.linspace(0, 1, 20), np.linspace(0, 0.5, 20)
    curve = {"resolution": 100, "sample_range": [0, 1.5], "keep_endpoints": True}

    def gudhi(name: str, *shape: int, **options: object) -> np.ndarray:
        return representation(name, diagrams, **options).reshape(len(diagrams), *shape)

    def gudhi_images() -> np.ndarray:
        grid = {"resolution": [20, 20], "im_range": [0, 1, 0, 0.5]}
        return gudhi("PersistenceImage", 20, 20, bandwidth=0.05, weight=lambda p: p[1], **grid).mT

    for name, ours, peer in [
        (
            "landscapes, 5 x 100 values",
            partial(persistence.landscape, diagrams, t, 5),
            Peer(partial(gudhi, "Landscape", 5, 100, factor=0.5**0.5, num_landscapes=5, **curve)),
        ),
        (
            "images, 20 x 20 values",
            partial(persistence.image, diagrams, births, lifetimes, 0.05),
            Peer(gudhi_images, target=10),
        ),
        (
            "silhouettes, 100 values",
            partial(persistence.silhouette, diagrams, t),
            Peer(
                partial(
                    gudhi, "Silhouette", 100, factor=0.5**0.5, weight=lambda p: p[1] - p[0], **curve
                )
            ),
        ),
        (
            "Betti curves, 100 values",
            partial(persistence.betti_curve, diagrams, t),
            # Rounding to float32 can move the end of one bar across a node.
            Peer(partial(gudhi, "BettiCurve", 100, predefined_grid=t), tolerance=0.03),
        ),
    ]:
        yield Row(f"{name}, 300 x 100-300", ours, {"GUDHI": peer})
