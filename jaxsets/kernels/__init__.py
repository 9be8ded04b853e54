"""Kernels on sets, as small frozen pytrees that hold their hyperparameters."""

from jaxsets.kernels.algebra import Normalized, Polynomial
from jaxsets.kernels.clouds import *
from jaxsets.kernels.custom import Count, Features, Linear, from_function
from jaxsets.kernels.diagrams import *
from jaxsets.kernels.layouts import CountTrend, Neighbourhood, PairSpectrum, PositionSpectrum, for_layouts
from jaxsets.kernels.mean_map import MeanMap
from jaxsets.kernels.scale_space import ScaleSpace
from jaxsets.kernels.substitution import RBF, Laplace, Matern
from jaxsets.pairwise import Kernel, Product, Scaled, Sum
