"""Point weights with hyperparameters, for the ``weight=`` of kernels and distances."""

from jaxsets.weights.custom import from_function
from jaxsets.weights.lifetimes import Arctan, Power
from jaxsets.weights.positions import Region

__all__ = ["Arctan", "Power", "Region", "from_function"]
