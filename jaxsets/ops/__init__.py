"""The machinery that the formulas share: sums, grids, sorting, host solvers and calls."""
