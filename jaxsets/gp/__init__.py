"""Gaussian processes on sets."""

from jaxsets.gp.fitting import fit
from jaxsets.gp.likelihood import log_marginal_likelihood
from jaxsets.gp.model import Model, condition
from jaxsets.gp.posterior import Prediction
from jaxsets.gp.scores import q2
from jaxsets.gp.sparse import SparseModel, fit_sparse

__all__ = [
    "Model",
    "Prediction",
    "SparseModel",
    "condition",
    "fit",
    "fit_sparse",
    "log_marginal_likelihood",
    "q2",
]
