"""Pure functions of point clouds.

A cloud is an ``[n, d]`` array or a `PointSet` with at least one point. It is taken as a probability
measure, so its weights are scaled to sum to 1; only `optimal_assignment` counts points instead.
Leading batch axes broadcast, and are written ``*batch``.
"""

from jaxsets.clouds.assignment import optimal_assignment
from jaxsets.clouds.gaussian import bures_wasserstein, gaussian_wasserstein
from jaxsets.clouds.mean_maps import mean_map, mmd, mmd_squared
from jaxsets.clouds.products import probability_product
from jaxsets.clouds.sliced import sliced_wasserstein, wasserstein_1d
from jaxsets.clouds.summary import feature_names, features
from jaxsets.clouds.transport import wasserstein

__all__ = [
    "bures_wasserstein",
    "feature_names",
    "features",
    "gaussian_wasserstein",
    "mean_map",
    "mmd",
    "mmd_squared",
    "optimal_assignment",
    "probability_product",
    "sliced_wasserstein",
    "wasserstein",
    "wasserstein_1d",
]
