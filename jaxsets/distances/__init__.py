"""Distances between sets, as small frozen pytrees that hold their hyperparameters.

``distance(x, y)`` takes two sets or batches, and `distance_matrix` gives all pairs.
``distance.initialize(sets)`` returns a copy whose unset hyperparameters are chosen from the data.
`kernels.RBF` of a Hilbertian distance is positive definite, and so is `kernels.Laplace` of a
distance of negative type.
"""

from jaxsets.distances.clouds import (
    BuresWasserstein,
    GaussianWasserstein,
    SlicedWasserstein,
    Wasserstein,
)
from jaxsets.distances.diagrams import (
    Bottleneck,
    DiagramSlicedWasserstein,
    DiagramWasserstein,
    EntropicDiagramWasserstein,
    FisherDistance,
    LandscapeDistance,
)
from jaxsets.distances.mmd import MMD
from jaxsets.pairwise import Distance, Induced

__all__ = [
    "MMD",
    "Bottleneck",
    "BuresWasserstein",
    "DiagramSlicedWasserstein",
    "DiagramWasserstein",
    "Distance",
    "EntropicDiagramWasserstein",
    "FisherDistance",
    "GaussianWasserstein",
    "Induced",
    "LandscapeDistance",
    "SlicedWasserstein",
    "Wasserstein",
]
