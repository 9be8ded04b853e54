"""Gradient ascent on the points of a layout, within a site."""

from jaxsets.layout.interface import maximize, minimize
from jaxsets.layout.search import Result

__all__ = ["Result", "maximize", "minimize"]
