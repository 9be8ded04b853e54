"""Kernels on diagrams."""

__all__: list[str] = []
