"""The engine behind Gram and distance matrices."""

from jaxsets.matrix.features import FeatureMap, feature_map
from jaxsets.matrix.interface import distance_matrix, gram, plan
from jaxsets.matrix.products import gram_product

__all__ = ["FeatureMap", "distance_matrix", "feature_map", "gram", "gram_product", "plan"]
