"""Diagrams, tables of points and sites in files. Arrays come as float64 NumPy."""

from jaxsets.io.diagrams import read_diagram
from jaxsets.io.points import read_points
from jaxsets.io.sites import read_site
from jaxsets.io.writing import write_points

__all__ = ["read_diagram", "read_points", "read_site", "write_points"]
