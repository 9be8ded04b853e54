"""Mean-map Gram matrices beside KeOps and scikit-learn."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import jaxsets as js
from experiments.benchmarks.harness import Peer, Row
from experiments.benchmarks.inputs import Inputs


def flatten(clouds: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sizes = np.array([len(cloud) for cloud in clouds])
    return np.concatenate(clouds).astype(np.float32), np.cumsum([0, *sizes]), sizes


def sklearn_gram(clouds: list[np.ndarray], lengthscale: float) -> np.ndarray:
    """One triangle, in float32, in blocks of rows that stay in the cache."""
    from sklearn.metrics.pairwise import rbf_kernel

    points, starts, sizes = flatten(clouds)
    result, step = np.zeros((len(clouds),) * 2), max(1, 200 // int(sizes.mean()))
    for i in range(0, len(clouds), step):
        edges = starts[i : i + step + 1]
        terms = rbf_kernel(points[edges[0] : edges[-1]], points[edges[0] :], 0.5 / lengthscale**2)
        sums = np.add.reduceat(terms, starts[i:-1] - edges[0], 1)
        result[i : i + step, i:] = np.add.reduceat(sums, edges[:-1] - edges[0], 0)
    return (np.triu(result) + np.triu(result, 1).T) / np.outer(sizes, sizes)


def keops_gram(clouds: list[np.ndarray], lengthscale: float) -> np.ndarray:
    """One fused reduction for each cloud, over one triangle, in float32."""
    from pykeops.numpy import Genred

    points, starts, sizes = flatten(clouds)
    points /= np.float32(lengthscale * np.sqrt(2))
    aliases = [f"x = Vi({points.shape[1]})", f"y = Vj({points.shape[1]})"]
    reduce = Genred("Exp(-SqDist(x, y))", aliases, "Sum", axis=1)
    result = np.zeros((len(clouds),) * 2)
    for i in range(len(clouds)):
        sums = reduce(points[starts[i] :], points[starts[i] : starts[i + 1]])[:, 0]
        result[i, i:] = result[i:, i] = np.add.reduceat(sums, starts[i:-1] - starts[i])
    return result / np.outer(sizes, sizes)


def rows(inputs: Inputs) -> Iterator[Row]:
    for count, low, high, d, lengthscale, target in [
        (1000, 10, 20, 2, 0.14, 20),
        (60, 100, 300, 2, 0.14, 20),
        (60, 100, 300, 16, 0.8, 2),
    ]:
        clouds = inputs.clouds(count, low, high, d)
        peers = {
            "KeOps": Peer(partial(keops_gram, clouds, lengthscale), target, compiles=True),
            "scikit-learn": Peer(partial(sklearn_gram, clouds, lengthscale), target),
        }
        ours = partial(js.gram, js.kernels.MeanMap(lengthscale), clouds)
        yield Row(f"mean map, {count} x {low}-{high}, d = {d}", ours, peers)
