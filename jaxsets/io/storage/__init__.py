"""Kernels, distances, weights, sites, sets and models in files that later releases open."""

from jaxsets.io.storage.files import load, save

__all__ = ["load", "save"]
