"""What a kernel or distance of your own is built from: base classes, structures and domains."""

from jaxsets.core.sets.domains import CLOUD, DIAGRAM, POINTS, Domain
from jaxsets.ops.pair_sums import GaussianSum, PairSum
from jaxsets.ops.solvers import Solver
from jaxsets.ops.structures import Direct, FeatureVector, HostSolver, Structure
from jaxsets.pairwise.base import Pairwise, Tunable
from jaxsets.pairwise.composite import Composite, Derived
from jaxsets.pairwise.distance import Distance
from jaxsets.pairwise.induced import Induced
from jaxsets.pairwise.kernel import Kernel, Product, Scaled, Sum

__all__ = [
    "CLOUD",
    "DIAGRAM",
    "POINTS",
    "Composite",
    "Derived",
    "Direct",
    "Distance",
    "Domain",
    "FeatureVector",
    "GaussianSum",
    "HostSolver",
    "Induced",
    "Kernel",
    "PairSum",
    "Pairwise",
    "Product",
    "Scaled",
    "Solver",
    "Structure",
    "Sum",
    "Tunable",
]
