"""Robust sizes of a batch, from which hyperparameters take their first values."""

import numpy as np
import scipy

from jaxsets.core.numerics import known
from jaxsets.core.sets.point_set import PointSet


def pooled_points(sets: PointSet) -> np.ndarray:
    """All finite points of all sets, as one float64 ``[n, d]`` array."""
    values = known(sets)
    if values is None:
        raise ValueError("initialize needs the sets' values. Call it outside jit and vmap.")
    points = np.asarray(values.points[values.mask], np.float64)
    return points[np.isfinite(points).all(-1)]


def typical(values: np.ndarray) -> float:
    """The median of the positive, finite values; 1 if there are none, as any scale then serves."""
    values = values[(values > 0) & np.isfinite(values)]
    return float(np.median(values)) if values.size else 1.0


def typical_distance(sets: PointSet) -> float:
    """The median distance between points, over a fixed sample of all the sets."""
    points = pooled_points(sets)
    sample = np.random.default_rng(0).permutation(len(points))[:512]
    return typical(scipy.spatial.distance.pdist(points[sample]))


def typical_lifetime(sets: PointSet) -> float:
    """The lifetime of the bar that carries the median unit of persistence.

    The plain median would be that of the noise along the diagonal.
    """
    lifetimes = np.diff(pooled_points(sets)[:, :2])[:, 0]
    if not lifetimes.any():
        return 1.0
    return float(np.quantile(lifetimes, 0.5, weights=lifetimes, method="inverted_cdf"))


def sample_pairs(sets: PointSet, count: int = 128) -> tuple[PointSet, PointSet]:
    """Two batches that hold a fixed sample of the pairs of different sets."""
    rng = np.random.default_rng(0)
    first = rng.integers(len(sets), size=count)
    second = (first + 1 + rng.integers(max(len(sets) - 1, 1), size=count)) % len(sets)
    return sets[first], sets[second]


def typical_diameter(sets: PointSet, quantile: float = 0.5) -> float:
    """A quantile of the largest distance within a set, over the first few hundred sets."""
    diameters = [
        scipy.spatial.distance.pdist(points[:2048]).max()
        for points in sets[:512].unpad()
        if len(points) > 1
    ]
    return typical(np.quantile(diameters or [0.0], [quantile]))


def typical_spacing(sets: PointSet) -> float:
    """The radius of a ball that holds one point's share of a typical set."""
    count = typical(np.count_nonzero(sets.weights, axis=-1))
    return 0.55 * typical_diameter(sets) / count ** (1 / min(sets.dimension, 3))
