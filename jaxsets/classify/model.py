"""A classifier of sets: a Gaussian process on each class's indicator, and a softmax."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Float, ScalarLike

from jaxsets import gp
from jaxsets.classify.labels import labelled
from jaxsets.classify.losses import centred, cross_entropy, held_out_scores
from jaxsets.core.numerics import dot, safe_divide
from jaxsets.core.parameters import Module, check_positive, static
from jaxsets.core.sets import Sets
from jaxsets.pairwise import Kernel

SHARPNESSES = np.geomspace(0.1, 1000, 400)
FAMILIAR_SHARE = 0.95


class Classifier(Module):
    """What `fit` and `condition` return: a pytree, so it can be an argument of ``jit``."""

    #: It holds the kernel, the embedded training sets and the noise that all classes share.
    process: gp.Model
    frequencies: Float[Array, "classes"]
    weights: Float[Array, "n classes"]
    held_out: Float[Array, "n classes"]
    sharpness: Float[Array, ""]
    #: The predictive variances from which a set is unfamiliar, and at which it is wholly so.
    familiar_variances: Float[Array, "2"]
    #: The labels in sorted order, which is that of the last axis of scores and probabilities.
    classes: tuple = static()

    @property
    def kernel(self) -> Kernel:
        return self.process.kernel

    @property
    def noise(self) -> float:
        """The ridge on the Gram matrix's diagonal, as `condition` takes it."""
        return float(np.min(self.process.noise))

    def scores(self, sets: Sets) -> Float[Array, "*batch classes"]:
        """The regression of each class's indicator. The largest wins."""
        return self.frequencies + dot(self.process.prior_covariance(sets), self.weights)

    def probabilities(self, sets: Sets) -> Float[Array, "*batch classes"]:
        """The softmax of the scores, calibrated on the training sets left out in turn.

        That calibration says nothing about a set with a larger predictive variance than theirs, so
        there the probabilities move to the classes' shares of the training sets.
        """
        return _probabilities(self, self.scores(sets), self.process.predict(sets).variance)

    def predict(self, sets: Sets) -> np.ndarray:
        """Each set's label with the largest score. Under ``jit``, use `scores`."""
        return self._labels(self.scores(sets))

    def leave_one_out(self) -> np.ndarray:
        """The label that each training set gets from all the others, at these hyperparameters."""
        return self._labels(self.held_out)

    def _labels(self, scores: Array) -> np.ndarray:
        values = np.asarray(scores)
        if np.isnan(values).any():
            raise ValueError(f"{self.kernel!r} is not finite on these sets, so they have no label.")
        return np.array(self.classes)[values.argmax(-1)]

    def __repr__(self) -> str:
        return f"Classifier({self.kernel!r}, {len(self.classes)} classes, on {self.process.sets!r})"


def condition(kernel: Kernel, sets: Sets, labels: Any, noise: ScalarLike) -> Classifier:
    """The classifier with this kernel as it is. ``noise`` is added to the Gram matrix's diagonal.

    >>> from jaxsets.kernels import MeanMap
    >>> model = condition(MeanMap(1.0), [[[0.0]], [[5.0]]], ["near", "far"], noise=0.1)
    >>> str(model.predict([[4.0], [6.0]]))
    'far'
    """
    batch, classes, indicators = labelled(kernel, sets, labels)
    check_positive("noise", noise, allow_zero=True)
    process = gp.condition(kernel, batch, np.zeros(len(batch)), noise)
    weights, held_out, sharpness, variances = _calibrated(process, indicators)
    frequencies = jnp.asarray(indicators.mean(0))
    return Classifier(process, frequencies, weights, held_out, sharpness, variances, classes)


@jax.jit
def _probabilities(model: Classifier, scores: Array, variance: Array) -> Array:
    low, high = model.familiar_variances
    doubt = jnp.clip(safe_divide(variance - low, high - low), 0, 1)[..., None]
    return (1 - doubt) * jax.nn.softmax(model.sharpness * scores) + doubt * model.frequencies


def _familiar_variances(process: gp.Model, precisions: Array) -> Float[Array, "2"]:
    """From what few held-out sets exceed, to the function's prior variance between sets."""
    factor, noise = process.factor, process.relative_noise
    priors = (factor**2).sum(1) - noise
    between = priors.mean() - ((factor.sum(0) ** 2).sum() - noise.sum()) / len(noise) ** 2
    usual = jnp.quantile(1 / precisions - noise, FAMILIAR_SHARE).clip(0)
    high = jnp.minimum(jnp.maximum(between, 1.5 * usual), priors.max())
    return jnp.stack([jnp.minimum(usual, 0.95 * high), high])


@jax.jit
def _calibrated(process: gp.Model, indicators: Array) -> tuple[Array, Array, Array, Array]:
    factor = process.factor
    weights = cho_solve((factor, True), centred(indicators))
    root = solve_triangular(factor, jnp.eye(len(factor), dtype=factor.dtype), lower=True)
    scores = held_out_scores(indicators, weights, precisions := (root**2).sum(0))
    choices = jnp.asarray(SHARPNESSES, factor.dtype)
    losses = jax.lax.map(lambda sharpness: cross_entropy(scores, indicators, sharpness), choices)
    return weights, scores, choices[losses.argmin()], _familiar_variances(process, precisions)
