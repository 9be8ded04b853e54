"""Summaries of one set, each beside GUDHI's or SciPy's."""

import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from experiments.benchmarks.peers.clouds import scipy_features
from experiments.benchmarks.peers.diagrams import representation
from jaxsets import clouds, persistence

Sets = list[np.ndarray]


class Summary(NamedTuple):
    """Our function and a peer's, from a list of sets to an array with a row for each."""

    name: str
    ours: Callable[[Any], Any]
    theirs: Callable[[Sets], np.ndarray]
    peer: str = "GUDHI"
    tolerance: float = 1e-4
    of_diagrams: bool = True

    @property
    def installed(self) -> bool:
        return importlib.util.find_spec(self.peer.lower()) is not None


def gudhi(name: str, shape: tuple[int, ...], factor: float, diagrams: Sets, **options: Any) -> Any:
    return factor * representation(name, **options).fit_transform(diagrams).reshape(-1, *shape)


def scipy_heat(at: np.ndarray, sigma: float, diagrams: Sets) -> np.ndarray:
    def gaussians(bars: np.ndarray) -> np.ndarray:
        return np.exp(cdist(bars, at, "sqeuclidean") / (-4 * sigma)).sum(0)

    return np.array([gaussians(f) - gaussians(f[:, ::-1]) for f in diagrams]) / (4 * np.pi * sigma)


def summaries() -> list[Summary]:
    """Curves have 100 values, and images 20 x 20."""
    t, births, lifetimes = np.linspace(0, 1.5, 100), np.linspace(0, 1, 20), np.linspace(0, 0.5, 20)
    curve = {"resolution": 100, "sample_range": [0, 1.5], "keep_endpoints": True}
    pixels = {"resolution": [20, 20], "im_range": [0, 1, 0, 0.5], "bandwidth": 0.05}
    images = partial(gudhi, "PersistenceImage", (20, 20), 1, weight=lambda p: p[1], **pixels)
    at = np.stack(np.meshgrid(births, lifetimes), -1).reshape(-1, 2).cumsum(1)
    return [
        Summary(
            "landscape",
            partial(persistence.landscape, t=t, levels=5),
            partial(gudhi, "Landscape", (5, 100), 0.5**0.5, num_landscapes=5, **curve),
        ),
        Summary(
            "image",
            partial(persistence.image, births=births, lifetimes=lifetimes, bandwidth=0.05),
            lambda diagrams: images(diagrams).mT,
        ),
        Summary(
            "silhouette",
            partial(persistence.silhouette, t=t),
            partial(gudhi, "Silhouette", (100,), 0.5**0.5, weight=lambda p: p[1] - p[0], **curve),
        ),
        Summary(
            "Betti curve",
            partial(persistence.betti_curve, t=t),
            partial(gudhi, "BettiCurve", (100,), 1, predefined_grid=t),
            # Rounding to float32 can move the end of one bar across a node.
            tolerance=0.15,
        ),
        Summary("entropy", persistence.entropy, partial(gudhi, "Entropy", (), 1, normalized=False)),
        Summary(
            "heat",
            partial(persistence.heat, at=at, sigma=1e-3),
            partial(scipy_heat, at, 1e-3),
            "SciPy",
        ),
        Summary(
            "features",
            clouds.features,
            lambda sets: np.array([scipy_features(x) for x in sets]),
            "SciPy",
            of_diagrams=False,
        ),
    ]
