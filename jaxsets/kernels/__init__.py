"""Kernels on sets, as small frozen pytrees that hold their hyperparameters.

``kernel(x, y)`` takes two sets or batches, and `gram` gives all pairs. ``kernel.initialize(sets)``
returns a copy whose unset hyperparameters are chosen from the data. `gp.fit` does that too, and
starts from those values; ``fixed(value)`` keeps one out of the fit.

A typical lifetime, in the defaults of kernels on diagrams, is the median of all the lifetimes when
each is weighted by itself.
"""

from jaxsets.kernels.algebra import Normalized, Polynomial
from jaxsets.kernels.channel import Channel, over_channels
from jaxsets.kernels.clouds import OptimalAssignment, ProbabilityProduct, RelevantFeatures
from jaxsets.kernels.custom import Count, Features, Linear, from_function
from jaxsets.kernels.diagrams import Fisher, Landscape, WeightedGaussian
from jaxsets.kernels.layouts import (
    CountTrend,
    Neighbourhood,
    PairSpectrum,
    PositionSpectrum,
    for_layouts,
)
from jaxsets.kernels.log_image import LogImage
from jaxsets.kernels.mean_map import MeanMap
from jaxsets.kernels.scale_space import ScaleSpace
from jaxsets.kernels.shapes import PairDistances
from jaxsets.kernels.substitution import RBF, Laplace, Matern
from jaxsets.pairwise import Kernel, Product, Scaled, Sum

__all__ = [
    "RBF",
    "Channel",
    "Count",
    "CountTrend",
    "Features",
    "Fisher",
    "Kernel",
    "Landscape",
    "Laplace",
    "Linear",
    "LogImage",
    "Matern",
    "MeanMap",
    "Neighbourhood",
    "Normalized",
    "OptimalAssignment",
    "PairDistances",
    "PairSpectrum",
    "Polynomial",
    "PositionSpectrum",
    "ProbabilityProduct",
    "Product",
    "RelevantFeatures",
    "ScaleSpace",
    "Scaled",
    "Sum",
    "WeightedGaussian",
    "for_layouts",
    "from_function",
    "over_channels",
]
