"""Distances between clouds beside POT, which is called for each pair of one triangle."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

import jaxsets as js
from experiments.benchmarks.harness import Peer, Row
from experiments.benchmarks.inputs import Inputs
from jaxsets.primitives.directions import evenly_spread

Cloud = tuple[np.ndarray, np.ndarray | None]


def pot_sliced(x: Cloud, y: Cloud, p: float = 2) -> float:
    import ot

    projections = evenly_spread(50, x[0].shape[1]).T
    return ot.sliced_wasserstein_distance(x[0], y[0], x[1], y[1], p=p, projections=projections)


def pot_exact(x: Cloud, y: Cloud) -> float:
    import ot
    from scipy.spatial.distance import cdist

    a, b = (np.full(len(z), 1 / len(z)) if w is None else w for z, w in (x, y))
    costs = cdist(x[0], y[0], "sqeuclidean")
    return np.sqrt(ot.emd2(a, b, costs, check_marginals=False, center_dual=False))


def pot_bures(x: Cloud, y: Cloud) -> float:
    import ot

    return ot.gaussian.bures_wasserstein_distance(x[0], y[0], x[1], y[1])


def by_pairs(distance: Callable[[Cloud, Cloud], float], items: list[Cloud]) -> np.ndarray:
    result = np.zeros((len(items),) * 2)
    for i, j in combinations(range(len(items)), 2):
        result[i, j] = result[j, i] = distance(items[i], items[j])
    return result


def peer(distance: Any, items: list[Cloud], few: int, target: float, **options: Any) -> Peer:
    """POT on the first few clouds. Its import is kept out of the time."""
    distance(items[0], items[1])
    share = few * (few - 1) / (len(items) * (len(items) - 1))
    return Peer(partial(by_pairs, distance, items[:few]), target, share, **options)


def matrix(distance: js.distances.Distance, items: list[Cloud]) -> Callable[[], Any]:
    clouds, weights = zip(*items, strict=True)
    return lambda: js.distance_matrix(
        distance, clouds if weights[0] is None else js.pad(clouds, weights)
    )


def rows(inputs: Inputs) -> Iterator[Row]:
    rng = np.random.default_rng(inputs.seed)
    small, large = (
        [(cloud, None) for cloud in inputs.clouds(*sizes)]
        for sizes in [(1000, 10, 20), (60, 100, 300)]
    )
    weighted = [(cloud, rng.dirichlet(np.ones(len(cloud)))) for cloud, _ in large]

    for name, items, p, few, target in [
        ("1000 x 10-20", small, 2, 64, 500),
        ("60 x 100-300", large, 2, 36, 10),
        ("60 x 100-300, weighted", weighted, 2, 36, 10),
        ("60 x 100-300, p = 1", large, 1, 36, 2),
        ("60 x 100-300, p = 3", large, 3, 36, 2),
    ]:
        peers = {"POT": peer(partial(pot_sliced, p=p), items, few, target)}
        ours = matrix(js.distances.SlicedWasserstein(50, p), items)
        yield Row(f"sliced Wasserstein, {name}", ours, peers)

    # POT gets the moments for free. It has no Frobenius form, so there only the times compare.
    for d in 2, 3:
        clouds = inputs.clouds(1000, 10, 20, d)
        moments = [(cloud.mean(0), np.cov(cloud.T, bias=True)) for cloud in clouds]
        for name, distance, tolerance in [
            ("Gaussian Wasserstein", js.distances.GaussianWasserstein(), None),
            ("Bures", js.distances.BuresWasserstein(), 1e-4),
        ]:
            peers = {"POT's Bures": peer(pot_bures, moments, 120, 20, tolerance=tolerance)}
            ours = partial(js.distance_matrix, distance, clouds)
            yield Row(f"{name}, 1000 x 10-20, d = {d}", ours, peers)

    for name, items, few in [("200 x 10-20", small[:200], 120), ("24 x 100-300", large[:24], 24)]:
        peers = {"POT": peer(pot_exact, items, few, 2)}
        yield Row(f"exact Wasserstein, {name}", matrix(js.distances.Wasserstein(), items), peers)

    for name, items in [("10-20", small), ("100-300", large)]:
        ours = partial(js.clouds.sliced_wasserstein, items[0][0], items[1][0])
        peers = {"POT": Peer(partial(pot_sliced, items[0], items[1]))}
        yield Row(f"sliced Wasserstein, one pair of {name}", ours, peers)
