"""Estimators for scikit-learn, which need ``jaxsets[sklearn]``.

``X`` is a list of ``[n_i, d]`` arrays, or any other batch. A search reaches the fields of kernels,
distances and weights as nested parameters, such as ``kernel__sigma``.
"""

from jaxsets.core.extras import require

require("sklearn", "sklearn")

from jaxsets.sklearn.clusters import DiagramKMeans  # noqa: E402
from jaxsets.sklearn.matrices import DistanceTransformer, KernelTransformer  # noqa: E402
from jaxsets.sklearn.processes import (  # noqa: E402
    GaussianProcessClassifier,
    GaussianProcessRegressor,
)
from jaxsets.sklearn.selection import DiagramSelector  # noqa: E402
from jaxsets.sklearn.vectors import (  # noqa: E402
    BettiCurve,
    FeatureTransformer,
    Landscape,
    PersistenceImage,
    Silhouette,
)

__all__ = [
    "BettiCurve",
    "DiagramKMeans",
    "DiagramSelector",
    "DistanceTransformer",
    "FeatureTransformer",
    "GaussianProcessClassifier",
    "GaussianProcessRegressor",
    "KernelTransformer",
    "Landscape",
    "PersistenceImage",
    "Silhouette",
]
