"""Kernels, distances and Gaussian processes on unordered sets of points, in JAX."""

import importlib
from typing import Any

from jaxsets import (
    acquisition,
    classify,
    clouds,
    distances,
    gp,
    io,
    kernels,
    layout,
    pairwise,
    parameters,
    pareto,
    persistence,
    plot,
    problems,
    sites,
    testing,
    weights,
)
from jaxsets.core.parameters import fixed, signed, unconstrain
from jaxsets.core.sets import PointSet, diagrams, pad
from jaxsets.io.storage import load, save
from jaxsets.matrix import FeatureMap, distance_matrix, feature_map, gram, gram_product, plan
from jaxsets.matrix.retrieval import nearest
from jaxsets.matrix.two_sample import two_sample_test
from jaxsets.study import Study, optimize

__all__ = [
    "FeatureMap",
    "PointSet",
    "Study",
    "acquisition",
    "classify",
    "clouds",
    "diagrams",
    "distance_matrix",
    "distances",
    "feature_map",
    "fixed",
    "gp",
    "gram",
    "gram_product",
    "io",
    "kernels",
    "layout",
    "load",
    "nearest",
    "optimize",
    "pad",
    "pairwise",
    "parameters",
    "pareto",
    "persistence",
    "plan",
    "plot",
    "problems",
    "save",
    "signed",
    "sites",
    "testing",
    "two_sample_test",
    "unconstrain",
    "weights",
]


def __getattr__(name: str) -> Any:
    # Its classes derive from scikit-learn's, so it is imported only when it is asked for.
    if name == "sklearn":
        return importlib.import_module("jaxsets.sklearn")
    raise AttributeError(f"module 'jaxsets' has no attribute {name!r}")
