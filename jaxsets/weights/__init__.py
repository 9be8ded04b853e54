"""Point weights with hyperparameters, for the ``weight=`` of kernels and distances."""

import contextlib

from jaxsets.weights.custom import from_function

with contextlib.suppress(ModuleNotFoundError):
    from jaxsets.weights.lifetimes import *
with contextlib.suppress(ModuleNotFoundError):
    from jaxsets.weights.positions import *
