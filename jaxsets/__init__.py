"""Kernels, distances and Gaussian processes on unordered sets of points, in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxsets import (
    classify,
    clouds,
    distances,
    gp,
    kernels,
    pairwise,
    parameters,
    persistence,
    weights,
)
from jaxsets.core.outcomes import Outcome
from jaxsets.core.parameters import fixed, signed, unconstrain
from jaxsets.core.sets import PointSet, diagrams, pad
from jaxsets.matrix import FeatureMap, distance_matrix, feature_map, gram, gram_product, plan
from jaxsets.matrix.retrieval import nearest
from jaxsets.matrix.two_sample import two_sample_test

if TYPE_CHECKING:
    from jaxsets import acquisition, homology, io, layout, pareto, plot, problems, sites, testing
    from jaxsets.io.storage import load, save
    from jaxsets.study import Study, optimize

__all__ = [
    "FeatureMap",
    "Outcome",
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
    "homology",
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


# These are imported at first use. Most scripts need few of them, and sklearn needs an extra.
_LATE_MODULES = (
    "acquisition",
    "homology",
    "io",
    "layout",
    "pareto",
    "plot",
    "problems",
    "sites",
    "sklearn",
    "study",
    "testing",
)
_LATE_NAMES = {"load": "io.storage", "save": "io.storage", "Study": "study", "optimize": "study"}


def __getattr__(name: str) -> Any:
    if name in _LATE_MODULES:
        return importlib.import_module(f"jaxsets.{name}")
    if name in _LATE_NAMES:
        return getattr(importlib.import_module(f"jaxsets.{_LATE_NAMES[name]}"), name)
    raise AttributeError(f"module 'jaxsets' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
