"""Matrices of diagram distances and kernels beside GUDHI."""

from collections.abc import Iterator
from functools import partial

import jaxsets as js
from experiments.benchmarks.harness import Row
from experiments.benchmarks.inputs import Inputs
from experiments.benchmarks.peers import diagrams as peers
from experiments.benchmarks.peers.library import on_corners
from jaxsets.distances import Bottleneck, DiagramSlicedWasserstein, DiagramWasserstein
from jaxsets.kernels import Fisher, WeightedGaussian

SMALL, MEDIUM, LARGE = (300, 5, 40), (60, 100, 300), (6, 1500, 2000)
BANDWIDTH = 0.05


def rows(inputs: Inputs) -> Iterator[Row]:
    matchings = [
        *(
            (
                f"diagram W{p}",
                DiagramWasserstein(p),
                (peers.gudhi_wasserstein(p), 5),
                (peers.hera_wasserstein(p), 1),
            )
            for p in (1, 2)
        ),
        ("bottleneck", Bottleneck(), *((library, 2) for library in peers.gudhi_bottleneck())),
    ]
    smooth_ones = [
        ("diagram sliced", DiagramSlicedWasserstein(), (peers.gudhi_sliced(), 3)),
        (
            "weighted Gaussian",
            WeightedGaussian(BANDWIDTH),
            (peers.gudhi_weighted_gaussian(BANDWIDTH), 50),
        ),
        ("Fisher", Fisher(BANDWIDTH, 1), (peers.gudhi_fisher(BANDWIDTH), 5)),
    ]
    for size in SMALL, MEDIUM, LARGE:
        diagrams = inputs.diagrams(*size)
        for name, node, *targets in matchings + ([] if size == LARGE else smooth_ones):
            matrix = js.distance_matrix if isinstance(node, js.distances.Distance) else js.gram
            ours = partial(matrix, node, diagrams)
            yield Row("{}, {} x {}-{}".format(name, *size), ours, on_corners(diagrams, *targets))
