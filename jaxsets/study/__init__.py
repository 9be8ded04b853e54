"""Bayesian optimisation of a layout around a costly simulator."""

from jaxsets.study.study import Study, optimize
from jaxsets.study.trials import Trial

__all__ = ["Study", "Trial", "optimize"]
