"""The one data type, how to build it from ragged arrays, and what makes it valid."""

from jaxsets.core.sets.batches import Sets, as_batch, as_sets, checked_batches, checked_sets, pad
from jaxsets.core.sets.diagrams import diagrams
from jaxsets.core.sets.point_set import PointSet

__all__ = [
    "PointSet",
    "Sets",
    "as_batch",
    "as_sets",
    "checked_batches",
    "checked_sets",
    "diagrams",
    "pad",
]
