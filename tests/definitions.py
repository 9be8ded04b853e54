"""The formulas in plain float64 NumPy, to compare the library with."""

import numpy as np
from scipy.spatial.distance import cdist

PROFILES = {
    "gaussian": lambda r: np.exp(-(r**2) / 2),
    "matern12": lambda r: np.exp(-r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
    "inverse_multiquadric": lambda r: (1 + r**2) ** -0.5,
}


def mean_map(x, y, lengthscale, base="gaussian"):
    x, y = np.asarray(x, float), np.asarray(y, float)
    return PROFILES[base](cdist((x - x[0]) / lengthscale, (y - x[0]) / lengthscale)).mean()


def scale_space(f, g, sigma):
    f, g = (np.asarray(bars, float).reshape(-1, 2) for bars in (f, g))
    mirror = -np.expm1(-np.outer(np.diff(f), np.diff(g)) / (4 * sigma))
    return (np.exp(-cdist(f, g, "sqeuclidean") / (8 * sigma)) * mirror).sum() / (8 * np.pi * sigma)


def matrix(fn, xs, ys=None, **arguments):
    return np.array([[fn(x, y, **arguments) for y in (xs if ys is None else ys)] for x in xs])


def clouds(rng, count, low, high, dimension=2):
    """The first is of the largest size, so that tests share compiled shapes."""
    sizes = [high, *rng.integers(low, high + 1, count - 1)]
    return [rng.random((n, dimension)) for n in sizes]


def diagrams(rng, count, low, high):
    return [(points * [1, 0.3]).cumsum(1) for points in clouds(rng, count, low, high)]
