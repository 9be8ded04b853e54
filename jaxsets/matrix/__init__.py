"""The engine behind Gram and distance matrices."""

from jaxsets.matrix.interface import distance_matrix, gram, plan

__all__ = ["distance_matrix", "gram", "plan"]
