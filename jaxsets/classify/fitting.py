"""Fit a kernel's hyperparameters to class labels by gradient."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxsets.classify.labels import labelled
from jaxsets.classify.losses import centred, leave_one_out_loss
from jaxsets.classify.model import Classifier, classifier
from jaxsets.core.blas import threads_for
from jaxsets.core.sets import Sets
from jaxsets.gp.fitting import best_values
from jaxsets.gp.likelihood import Covariance, check_factorized
from jaxsets.gp.objective import Likelihood, gaussian_misfit
from jaxsets.gp.observations import Observations
from jaxsets.gp.search import Raw
from jaxsets.pairwise import Kernel

if TYPE_CHECKING:
    import optax

FIRST_SHARPNESS = 8.0


class LabelLikelihood(Likelihood):
    """The Gaussian likelihood of the class indicators, scaled to variance 1, for each class.

    Its model is conditioned on zeros: a `Classifier` solves for each class with the same factor.
    """

    @staticmethod
    def misfit(values: Raw, covariance: Covariance, y: Array) -> tuple[Array, Array]:
        deviation = jnp.sqrt((centred(y) ** 2).sum() / (y.sum() * y.shape[1]))
        loss = gaussian_misfit(values, covariance, jnp.divide(centred(y), deviation))[0]
        return loss / y.shape[1], jnp.zeros_like(y[:, 0])

    def others(self) -> Raw:
        return {}


class LeaveOneOut(Likelihood):
    """The log loss of each label, predicted from all the others."""

    # Far below the loss's standard error, so further steps would only fit the training labels.
    negligible = 0.003

    @staticmethod
    def misfit(values: Raw, covariance: Covariance, y: Array) -> tuple[Array, Array]:
        loss = leave_one_out_loss(covariance, y, jnp.exp(values["sharpness"]))
        return loss, jnp.zeros_like(y[:, 0])

    def others(self) -> Raw:
        return {"sharpness": np.log(FIRST_SHARPNESS)}


LOSSES = {"leave_one_out": LeaveOneOut, "likelihood": LabelLikelihood}


def fit(
    kernel: Kernel,
    sets: Sets,
    labels: Any,
    *,
    loss: Literal["leave_one_out", "likelihood"] = "leave_one_out",
    optimizer: optax.GradientTransformation | None = None,
    steps: int | None = None,
    key: PRNGKeyArray | None = None,
    progress: bool | None = None,
) -> Classifier:
    """Fit a classifier, with the kernel's hyperparameters chosen by gradient and not by a grid.

    Args:
        kernel: A positive definite kernel. Unset hyperparameters start from ``initialize``.
        sets: A batch of n sets.
        labels: ``[n]`` strings or whole numbers, of at least two classes.
        loss: ``"leave_one_out"`` minimises the log loss of each label as predicted from all the
            others. ``"likelihood"`` maximises the marginal likelihood of the class indicators.
        optimizer: Any optax optimiser. By default SciPy's L-BFGS-B is used.
        steps: The most steps: by default 100 of L-BFGS-B, or 300 of an optax optimiser.
        key: A JAX random key. With one, three random starts are tried as well.
        progress: Whether to show a progress bar. By default, long calls on a terminal do.

    Returns:
        A `Classifier`.

    >>> import jaxsets as js
    >>> sets = [[[0.0, length]] for length in (1.0, 1.1, 1.2, 2.0, 2.1, 2.2)]
    >>> model = fit(js.kernels.ScaleSpace(), sets, ["short"] * 3 + ["long"] * 3)
    >>> str(model.predict([[0.0, 1.9]]))
    'long'
    """
    if loss not in LOSSES:
        raise ValueError(f"loss must be one of {list(LOSSES)}, not {loss!r}.")
    batch, classes, indicators = labelled(kernel, sets, labels)
    kernel = kernel.initialize(batch)
    observed = Observations(batch, indicators, np.zeros(len(batch)))
    objective = LOSSES[loss](kernel, observed.padded(kernel))
    with threads_for(len(batch)):
        problem = objective.problem(objective.start(fit_noise=True))
        process = objective.model(best_values(problem, optimizer, steps, key, progress), 0, 1)
        check_factorized(process.solution.factor, kernel)
        process = process.in_units(0, 1, needs_float64=False).replace(count=len(batch))
        return classifier(process, classes, indicators)
