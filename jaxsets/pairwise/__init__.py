"""What a kernel and a distance are: the classes that new ones derive from."""

from jaxsets.pairwise.base import Derived, Pairwise, Tunable
from jaxsets.pairwise.distance import Distance
from jaxsets.pairwise.induced import Induced
from jaxsets.pairwise.kernel import Kernel, Product, Scaled, Sum

__all__ = [
    "Derived",
    "Distance",
    "Induced",
    "Kernel",
    "Pairwise",
    "Product",
    "Scaled",
    "Sum",
    "Tunable",
]
