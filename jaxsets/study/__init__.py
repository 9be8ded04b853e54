"""Bayesian optimisation of a layout around a costly simulator."""

from jaxsets.study.model import Surrogate
from jaxsets.study.study import Study, optimize
from jaxsets.study.trials import Trial

__all__ = ["Study", "Surrogate", "Trial", "optimize"]
