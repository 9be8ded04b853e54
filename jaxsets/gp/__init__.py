"""Gaussian processes on sets."""

from jaxsets.gp.fitting import fit
from jaxsets.gp.likelihood import log_marginal_likelihood
from jaxsets.gp.model import Model, Prediction, condition
from jaxsets.gp.scores import q2

__all__ = ["Model", "Prediction", "condition", "fit", "log_marginal_likelihood", "q2"]
