"""Sums over a layout's points and pairs, which the kernels for layouts weigh."""
