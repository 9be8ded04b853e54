"""Kernels on clouds."""

__all__: list[str] = []
