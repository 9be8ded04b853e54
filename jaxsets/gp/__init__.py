"""Gaussian processes on sets."""

from jaxsets.gp.fitting import fit
from jaxsets.gp.likelihood import log_marginal_likelihood
from jaxsets.gp.model import Model, condition
from jaxsets.gp.points.interface import fit_points
from jaxsets.gp.points.model import PointModel
from jaxsets.gp.posterior import Prediction
from jaxsets.gp.scores import q2
from jaxsets.gp.sparse import SparseModel, fit_sparse

__all__ = [
    "Model",
    "PointModel",
    "Prediction",
    "SparseModel",
    "condition",
    "fit",
    "fit_points",
    "fit_sparse",
    "log_marginal_likelihood",
    "q2",
]
