"""The engine behind Gram and distance matrices."""

from jaxsets.matrix.feature_maps import FeatureMap, feature_map
from jaxsets.matrix.interface import distance_matrix, gram, plan
from jaxsets.matrix.prepared import Prepared, prepare
from jaxsets.matrix.products import gram_product

__all__ = [
    "FeatureMap",
    "Prepared",
    "distance_matrix",
    "feature_map",
    "gram",
    "gram_product",
    "plan",
    "prepare",
]
