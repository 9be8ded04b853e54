"""Kernels, distances and Gaussian processes on unordered sets of points, in JAX."""

from jaxsets import (
    acquisition,
    clouds,
    distances,
    gp,
    kernels,
    layout,
    pareto,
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
from jaxsets.storage import load, save
from jaxsets.study import Study, optimize

__all__ = [
    "PointSet",
    "Study",
    "acquisition",
    "clouds",
    "diagrams",
    "distance_matrix",
    "distances",
    "fixed",
    "gp",
    "gram",
    "kernels",
    "layout",
    "load",
    "optimize",
    "pad",
    "pareto",
    "persistence",
    "plan",
    "plot",
    "problems",
    "save",
    "signed",
    "sites",
    "testing",
    "unconstrain",
    "weights",
]
