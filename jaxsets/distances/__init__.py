"""Distances between sets, as small frozen pytrees that hold their hyperparameters."""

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
