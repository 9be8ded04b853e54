"""POT, scikit-learn, KeOps and SciPy on clouds, each with its fastest settings."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, pdist

from experiments.benchmarks.peers.library import Library
from jaxsets.core.numerics import floating_type
from jaxsets.ops.directions import evenly_spread

Clouds = list[np.ndarray]


def flatten(clouds: Clouds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All the points at the precision that JAX is set to, each cloud's first row, and the sizes."""
    sizes = np.array([len(cloud) for cloud in clouds])
    return np.concatenate(clouds).astype(floating_type()), np.cumsum([0, *sizes]), sizes


def scikit_learn(lengthscale: float, base: str = "gaussian") -> Library:
    """The mean map over one triangle, in blocks of rows that stay in the cache."""

    def terms(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        from sklearn.gaussian_process.kernels import Matern
        from sklearn.metrics.pairwise import rbf_kernel

        if base == "gaussian":
            return rbf_kernel(x, y, 0.5 / lengthscale**2)
        return Matern(lengthscale, nu=2.5)(x, y)

    def pair(x: np.ndarray, y: np.ndarray) -> float:
        return terms(x.astype(floating_type()), y.astype(floating_type())).mean()

    def whole(clouds: Clouds) -> np.ndarray:
        points, starts, sizes = flatten(clouds)
        result, step = np.zeros((len(clouds),) * 2), max(1, 200 // int(sizes.mean()))
        for i in range(0, len(clouds), step):
            edges = starts[i : i + step + 1]
            block = terms(points[edges[0] : edges[-1]], points[edges[0] :])
            sums = np.add.reduceat(block, starts[i:-1] - edges[0], 1)
            result[i : i + step, i:] = np.add.reduceat(sums, edges[:-1] - edges[0], 0)
        return (np.triu(result) + np.triu(result, 1).T) / np.outer(sizes, sizes)

    return Library("scikit-learn", "sklearn", pair, whole, diagonal=True, most_points=2000)


def keops(lengthscale: float, base: str = "gaussian") -> Library:
    """The mean map as one fused reduction for each cloud, over one triangle."""
    matern = "(IntCst(1) + Norm2(x - y) + SqDist(x, y) / IntCst(3)) * Exp(-Norm2(x - y))"
    formula, factor = ("Exp(-SqDist(x, y))", 0.5**0.5) if base == "gaussian" else (matern, 5**0.5)

    @functools.cache
    def reduction(d: int) -> Any:
        from pykeops.numpy import Genred

        return Genred(formula, [f"x = Vi({d})", f"y = Vj({d})"], "Sum", axis=1)

    def pair(x: np.ndarray, y: np.ndarray) -> float:
        scaled = [(z * (factor / lengthscale)).astype(floating_type()) for z in (x, y)]
        return reduction(x.shape[1])(*scaled).mean() / len(y)

    def whole(clouds: Clouds) -> np.ndarray:
        points, starts, sizes = flatten(clouds)
        points *= factor / lengthscale
        result, reduce = np.zeros((len(clouds),) * 2), reduction(points.shape[1])
        for i in range(len(clouds)):
            sums = reduce(points[starts[i] :], points[starts[i] : starts[i + 1]])[:, 0]
            result[i, i:] = result[i:, i] = np.add.reduceat(sums, starts[i:-1] - starts[i])
        return result / np.outer(sizes, sizes)

    return Library("KeOps", "pykeops", pair, whole, diagonal=True, most_points=2000)


def induced(kernel: Library) -> Library:
    """The distance in a kernel's Hilbert space."""

    def pair(x: np.ndarray, y: np.ndarray) -> float:
        return np.sqrt(max(kernel.pair(x, x) + kernel.pair(y, y) - 2 * kernel.pair(x, y), 0))

    def whole(sets: Clouds) -> np.ndarray:
        gram = kernel.matrix(sets)
        return np.sqrt((gram.diagonal()[:, None] + gram.diagonal() - 2 * gram).clip(0))

    return dataclasses.replace(kernel, pair=pair, whole=whole, tolerance=1e-3, across=kernel.pair)


def pot(pair: Callable[..., Any], **options: Any) -> Library:
    """A library whose functions get the module ``ot`` first."""

    def imported(*sets: Any) -> Any:
        import ot

        return pair(ot, *sets)

    return Library("POT", "ot", imported, **options)


def pot_line() -> Library:
    return pot(lambda ot, x, y: np.sqrt(ot.emd2_1d(x[:, 0], y[:, 0])))


def pot_sliced(p: float = 2, weighted: bool = False) -> Library:
    """With ``weighted``, each cloud's last column holds its masses."""

    def pair(ot: Any, x: np.ndarray, y: np.ndarray) -> float:
        sides = (x[:, :-1], y[:, :-1], x[:, -1], y[:, -1]) if weighted else (x, y)
        projections = evenly_spread(50, sides[0].shape[1]).T
        return ot.sliced_wasserstein_distance(*sides, p=p, projections=projections)

    return pot(pair)


def pot_exact() -> Library:
    def pair(ot: Any, x: np.ndarray, y: np.ndarray) -> float:
        a, b, costs = ot.unif(len(x)), ot.unif(len(y)), cdist(x, y, "sqeuclidean")
        return np.sqrt(ot.emd2(a, b, costs, 1, 10**8, check_marginals=False, center_dual=False))

    return pot(pair)


def moments(cloud: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = cloud - (mean := cloud.mean(0))
    covariance = centred.T @ centred / len(cloud)
    # POT fails on a singular covariance.
    return mean, covariance if len(cloud) > len(mean) else covariance + 1e-7 * np.eye(len(mean))


def pot_bures(tolerance: float | None = 1e-3, *, batched: bool = True) -> Library:
    """POT has no Frobenius form, so beside that one only the times compare."""

    def whole(clouds: Clouds) -> np.ndarray:
        import ot

        distance, fitted = ot.gaussian.bures_wasserstein_distance, list(map(moments, clouds))
        if not batched:
            return Library("", "", lambda a, b: distance(a[0], b[0], a[1], b[1])).matrix(fitted)
        means, covariances = map(np.array, zip(*fitted, strict=True))
        return distance(means, means, covariances, covariances)

    def pair(ot: Any, x: np.ndarray, y: np.ndarray) -> float:
        (m, s), (n, t) = moments(x), moments(y)
        return ot.gaussian.bures_wasserstein_distance(m, n, s, t)

    return pot(pair, whole=whole, tolerance=tolerance, summarizes=True)


def scipy_assignment(lengthscale: float) -> Library:
    def pair(x: np.ndarray, y: np.ndarray) -> float:
        gains = np.exp(cdist(x, y, "sqeuclidean") / (-2 * lengthscale**2))
        return gains[linear_sum_assignment(gains, maximize=True)].sum()

    return Library("SciPy", "scipy", pair, diagonal=True)


def scipy_features(cloud: np.ndarray) -> np.ndarray:
    mean, covariance = moments(cloud)
    values, vectors = np.linalg.eigh(covariance)
    vectors *= np.sign(np.exp(-np.arange(len(mean)) / len(mean)) @ vectors)
    distances = pdist(cloud)
    ends = len(cloud), distances.max(), distances.min()
    return np.concatenate([mean, values[::-1], vectors.T[::-1].ravel(), ends])


def scipy_relevant(lengthscale: float) -> Library:
    def whole(clouds: Clouds) -> np.ndarray:
        table = np.array([scipy_features(cloud) for cloud in clouds]) / lengthscale
        return np.exp(-cdist(table, table, "sqeuclidean"))

    return Library(
        "SciPy", "scipy", lambda x, y: whole([x, y])[0, 1], whole, True, 2000, 1e-2, summarizes=True
    )
