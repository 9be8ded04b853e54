"""Fields and marks for the hyperparameters of your own kernels."""

from jaxsets.core.parameters import (
    Module,
    fixed,
    hyperparameters,
    measured,
    positive,
    real,
    signed,
    static,
    unconstrain,
)

__all__ = [
    "Module",
    "fixed",
    "hyperparameters",
    "measured",
    "positive",
    "real",
    "signed",
    "static",
    "unconstrain",
]
