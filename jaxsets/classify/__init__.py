"""Classification of sets, with a kernel's hyperparameters fitted to the labels by gradient."""

from jaxsets.classify.fitting import fit
from jaxsets.classify.model import Classifier, condition

__all__ = ["Classifier", "condition", "fit"]
