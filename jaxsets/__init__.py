"""Kernels, distances and Gaussian processes on unordered sets of points, in JAX."""

from jaxsets import (
    clouds,
    distances,
    gp,
    kernels,
    layout,
    persistence,
    plot,
    problems,
    sites,
    testing,
    weights,
)
from jaxsets.matrix import distance_matrix, gram, plan
from jaxsets.parameters import fixed, signed, unconstrain
from jaxsets.sets import PointSet, diagrams, pad
