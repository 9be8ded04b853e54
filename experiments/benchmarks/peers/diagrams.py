"""GUDHI, persim, POT and a parallel Numba loop on diagrams, each with its fastest settings."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from experiments.benchmarks.peers.clouds import pot
from experiments.benchmarks.peers.library import Library

Diagrams = list[np.ndarray]


def gudhi_function(name: str, path: str, tolerance: float = 1e-4, **options: Any) -> Library:
    """A plain loop over one triangle, which is faster than GUDHI's own matrix functions."""
    module, _, function = path.rpartition(".")
    found = functools.cache(lambda: getattr(importlib.import_module(module), function))
    return Library(name, "gudhi", lambda f, g: found()(f, g, **options), tolerance=tolerance)


def gudhi_wasserstein(p: float) -> Library:
    return gudhi_function("GUDHI", "gudhi.wasserstein.wasserstein_distance", order=p)


def hera_wasserstein(p: float) -> Library:
    return gudhi_function("Hera", "gudhi.hera.wasserstein_distance", 0.01, order=p)


def gudhi_bottleneck() -> list[Library]:
    return [
        gudhi_function("GUDHI, e=0", "gudhi.bottleneck_distance", e=0),
        gudhi_function("GUDHI", "gudhi.bottleneck_distance"),
    ]


def representation(name: str, **options: Any) -> Any:
    return getattr(importlib.import_module("gudhi.representations"), name)(**options)


def gudhi_class(name: str, factor: float, settings: dict[str, Any], **options: Any) -> Library:
    built = functools.cache(lambda: representation(name, **settings))
    return Library(
        "GUDHI",
        "gudhi",
        lambda f, g: factor * built()(f, g),
        lambda diagrams: factor * built().fit_transform(diagrams),
        **options,
    )


def gudhi_scale_space(sigma: float) -> Library:
    settings, factor = {"bandwidth": 2 * np.sqrt(sigma)}, 1 / np.sqrt(8 * np.pi * sigma)
    return gudhi_class(
        "PersistenceScaleSpaceKernel", factor, settings, diagonal=True, most_points=2000
    )


def gudhi_weighted_gaussian(h: float) -> Library:
    settings = {"bandwidth": h, "weight": lambda bar: np.arctan(bar[1] - bar[0])}
    factor = h * np.sqrt(2 * np.pi)
    return gudhi_class(
        "PersistenceWeightedGaussianKernel", factor, settings, diagonal=True, most_points=2000
    )


def gudhi_fisher(h: float) -> Library:
    return gudhi_class(
        "PersistenceFisherKernel", 1, {"bandwidth_fisher": h, "bandwidth": 1}, most_points=2000
    )


def gudhi_sliced() -> Library:
    # GUDHI leaves out the last of its angles, which moves the mean by up to 2 %.
    return gudhi_class("SlicedWassersteinDistance", 1, {"num_directions": 50}, tolerance=0.03)


def gudhi_sampled_landscapes(resolution: int, levels: int, start: float, stop: float) -> Library:
    step = (stop - start) / resolution
    grid = {"sample_range": [start + step / 2, stop - step / 2], "keep_endpoints": True}

    def whole(diagrams: Diagrams) -> np.ndarray:
        landscapes = representation(
            "Landscape", num_landscapes=levels, resolution=resolution, **grid
        )
        table = landscapes.fit_transform(diagrams)
        return table @ table.T * (step / 2)

    return Library(
        "GUDHI", "gudhi", lambda f, g: whole([f, g])[0, 1], whole, diagonal=True, summarizes=True
    )


def persim_landscapes() -> Library:
    """The exact L2 distance. Its values are a little off, so only the times compare."""

    def exact(f: np.ndarray) -> Any:
        from persim import PersLandscapeExact

        return PersLandscapeExact([f], 0)

    def whole(diagrams: Diagrams) -> np.ndarray:
        return Library("", "", lambda a, b: (a - b).p_norm(2)).matrix(list(map(exact, diagrams)))

    return Library(
        "persim", "persim", lambda f, g: whole([f, g])[0, 1], whole, most_points=250, tolerance=None
    )


def pot_sinkhorn(epsilon: float, steps: int) -> Library:
    """As many stabilised steps, with the diagonal as one further point and no debiasing."""

    def pair(ot: Any, f: np.ndarray, g: np.ndarray) -> float:
        costs = np.pad(cdist(f, g, "chebyshev"), (0, 1))
        costs[:-1, -1], costs[-1, :-1] = np.diff(f)[:, 0] / 2, np.diff(g)[:, 0] / 2
        a, b = np.append(np.ones(len(f)), len(g)), np.append(np.ones(len(g)), len(f))
        blur = epsilon * costs[:-1, -1].mean()
        return ot.sinkhorn2(a, b, costs, blur, "sinkhorn_log", steps, 0, warn=False)

    return pot(pair, tolerance=None)


@functools.cache
def numba_loops() -> tuple[Callable[..., float], Callable[..., np.ndarray]]:
    import numba

    def pair(f: np.ndarray, g: np.ndarray, rate: float) -> float:
        total = 0.0
        for p in numba.prange(len(f)):
            for q in range(len(g)):
                near = (f[p, 0] - g[q, 0]) ** 2 + (f[p, 1] - g[q, 1]) ** 2
                far = (f[p, 0] - g[q, 1]) ** 2 + (f[p, 1] - g[q, 0]) ** 2
                total += np.exp(-rate * near) - np.exp(-rate * far)
        return total * rate / np.pi

    serial = numba.njit(pair, fastmath=True)

    @numba.njit(parallel=True, fastmath=True)
    def whole(bars: np.ndarray, starts: np.ndarray, rate: float) -> np.ndarray:
        count = len(starts) - 1
        result = np.empty((count, count))
        for turn in numba.prange(count):
            # Long and short rows of the triangle alternate, so the threads get equal work.
            i = turn // 2 if turn % 2 else count - 1 - turn // 2
            for j in range(i, count):
                f, g = bars[starts[i] : starts[i + 1]], bars[starts[j] : starts[j + 1]]
                result[i, j] = result[j, i] = serial(f, g, rate)
        return result

    return numba.njit(pair, parallel=True, fastmath=True), whole


def numba_scale_space(sigma: float) -> Library:
    def pair(f: np.ndarray, g: np.ndarray) -> float:
        return numba_loops()[0](f, g, 1 / (8 * sigma))

    def whole(diagrams: Diagrams) -> np.ndarray:
        starts = np.cumsum([0, *map(len, diagrams)])
        return numba_loops()[1](np.concatenate(diagrams), starts, 1 / (8 * sigma))

    return Library("Numba", "numba", pair, whole, diagonal=True, most_points=2000)
