"""Matrices of diagram distances and kernels beside GUDHI."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gudhi.hera
import gudhi.representations
import gudhi.wasserstein
import numpy as np

import jaxsets as js
from experiments.benchmarks.harness import Peer, Row
from experiments.benchmarks.inputs import Inputs

# The number of diagrams, their sizes, and how many of them a slow peer is given.
SMALL, MEDIUM, LARGE = (300, 5, 40, 50), (60, 100, 300, 20), (8, 1500, 2000, 3)


def on_corner(matrix: Callable[..., Any], diagrams: list, few: int, **options: Any) -> Peer:
    """A peer that gets the first ``few`` diagrams, and so a share of the pairs."""
    share = few * (few - 1) / (len(diagrams) * (len(diagrams) - 1))
    return Peer(partial(matrix, diagrams[:few]), share=share, **options)


def pairwise(distance: Callable[..., float], diagrams: list, **options: Any) -> np.ndarray:
    """A plain loop over one triangle, which is faster than GUDHI's own matrix functions."""
    result = np.zeros((len(diagrams),) * 2)
    for i, j in itertools.combinations(range(len(diagrams)), 2):
        result[i, j] = result[j, i] = distance(diagrams[i], diagrams[j], **options)
    return result


def representation(name: str, diagrams: list, factor: float = 1, **options: Any) -> np.ndarray:
    return factor * getattr(gudhi.representations, name)(**options).fit_transform(diagrams)


def row(name: str, node: Any, diagrams: list, size: tuple[int, ...], peers: dict) -> Row:
    matrix = js.distance_matrix if isinstance(node, js.distances.Distance) else js.gram
    return Row("{}, {} x {}-{}".format(name, *size), partial(matrix, node, diagrams), peers)


def matchings(diagrams: list, size: tuple[int, ...]) -> Iterator[Row]:
    peer = partial(on_corner, diagrams=diagrams, few=size[3])
    for p in 1, 2:
        exact = partial(pairwise, gudhi.wasserstein.wasserstein_distance, order=p)
        hera = partial(pairwise, gudhi.hera.wasserstein_distance, order=p)
        peers = {"GUDHI": peer(exact, target=5), "Hera": peer(hera, target=1, tolerance=0.01)}
        yield row(f"diagram W{p}", js.distances.DiagramWasserstein(p), diagrams, size, peers)
    bottleneck = partial(pairwise, gudhi.bottleneck_distance)
    peers = {"GUDHI, e=0": peer(partial(bottleneck, e=0)), "GUDHI, default": peer(bottleneck)}
    yield row("bottleneck", js.distances.Bottleneck(), diagrams, size, peers)


def smooth_ones(diagrams: list, size: tuple[int, ...], h: float = 0.05) -> Iterator[Row]:
    peer = partial(on_corner, diagrams=diagrams, few=size[3])
    # GUDHI leaves out the last of its angles, which moves the mean by up to 2 %.
    sliced = partial(representation, "SlicedWassersteinDistance", num_directions=50)
    peers = {"GUDHI": peer(sliced, few=min(len(diagrams), 150), target=3, tolerance=0.03)}
    yield row("diagram sliced", js.distances.DiagramSlicedWasserstein(50), diagrams, size, peers)

    gaussian = partial(
        representation,
        "PersistenceWeightedGaussianKernel",
        factor=h * np.sqrt(2 * np.pi),
        bandwidth=h,
        weight=lambda bar: np.arctan(bar[1] - bar[0]),
    )
    peers = {"GUDHI": peer(gaussian, target=50)}
    # This is the one matrix whose diagonal GUDHI computes.
    peers["GUDHI"].share = size[3] * (size[3] + 1) / (size[0] * (size[0] + 1))
    yield row("weighted Gaussian", js.kernels.WeightedGaussian(h), diagrams, size, peers)

    fisher = partial(representation, "PersistenceFisherKernel", bandwidth_fisher=h, bandwidth=1)
    yield row("Fisher", js.kernels.Fisher(h, 1), diagrams, size, {"GUDHI": peer(fisher, target=5)})


def rows(inputs: Inputs) -> Iterator[Row]:
    for size in SMALL, MEDIUM, LARGE:
        diagrams = inputs.diagrams(*size[:3])
        yield from matchings(diagrams, size)
        if size != LARGE:
            yield from smooth_ones(diagrams, size)
            yield row("exact landscapes", js.distances.LandscapeDistance(), diagrams, size, {})
