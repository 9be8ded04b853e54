"""Kernels, distances, weights, sites, sets and models in files that later releases open."""

from jaxsets.storage.files import load, save

__all__ = ["load", "save"]
