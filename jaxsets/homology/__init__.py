"""Persistence diagrams of clouds, images and meshes, differentiable in the data.

A solver on the host finds the cells at which each bar is born and dies, and JAX takes their values.
The solvers come with ``jaxsets[homology]``. Coefficients are modulo 2, bars of no length are left
out, and each dimension's bars come longest first.
"""

from jaxsets.homology.interface import alpha, cubical, lower_star, rips
from jaxsets.homology.tracing import Origins, origins

__all__ = ["Origins", "alpha", "cubical", "lower_star", "origins", "rips"]
