"""A classifier of sets: a Gaussian process on each class's indicator, and a softmax."""

import typing
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, ScalarLike

from jaxsets import gp
from jaxsets.classify.calibration import calibrated
from jaxsets.classify.labels import labelled
from jaxsets.core.numerics import cropped, dot, jit, reshaped, safe_divide
from jaxsets.core.parameters import Module, check_positive, static
from jaxsets.core.sets import PointSet, Sets
from jaxsets.core.sets.point_set import stored
from jaxsets.gp.explanations import contributions
from jaxsets.matrix import Prepared
from jaxsets.matrix.blocks import by_blocks
from jaxsets.pairwise import Kernel


class Classifier(Module):
    """What `fit` and `condition` return: a pytree, so it can be an argument of ``jit``."""

    #: It holds the kernel, the embedded training sets and the noise that all classes share.
    process: gp.Model
    frequencies: Float[Array, "classes"]
    weights: Float[Array, "rows classes"]
    held_out: Float[Array, "rows classes"]
    sharpness: Float[Array, ""]
    #: The predictive variances from which a set is unfamiliar, and at which it is wholly so.
    familiar_variances: Float[Array, "2"]
    #: The labels in sorted order, which is that of the last axis of scores and probabilities.
    classes: tuple = static()

    @property
    def kernel(self) -> Kernel:
        return typing.cast(Kernel, self.process.kernel)

    @property
    def noise(self) -> float:
        """The ridge on the Gram matrix's diagonal, as `condition` takes it."""
        return float(np.min(self.process.noise))

    def scores(self, sets: Sets) -> Float[Array, "*batch classes"]:
        """The regression of each class's indicator. The largest wins."""
        return self._evaluate(sets, softmax=False)

    def probabilities(self, sets: Sets) -> Float[Array, "*batch classes"]:
        """The softmax of the scores, calibrated on the training sets left out in turn.

        That calibration says nothing about a set with a larger predictive variance than theirs, so
        there the probabilities move to the classes' shares of the training sets.
        """
        return self._evaluate(sets, softmax=True)

    def predict(self, sets: Sets) -> np.ndarray:
        """Each set's label with the largest score. Under ``jit``, use `scores`."""
        return self._labels(self.scores(sets))

    def explain(self, sets: Sets) -> Float[Array, "*batch n classes"]:
        """What each point adds to each score: its weight times the gradient in that weight.

        For a kernel that takes only whole points, it is what deleting the point would take away.
        Padding has zeros.
        """
        return contributions(Classifier.scores, self.at_capacity(), *self.process._flattened(sets))

    def leave_one_out(self) -> np.ndarray:
        """The label that each training set gets from all the others, at these hyperparameters."""
        return self._labels(self.process.observed(self.held_out))

    def at_capacity(self) -> Self:
        """The same predictions, from a pytree whose structure hides the number of training sets."""
        return self.replace(process=self.process.at_capacity())

    def _evaluate(self, sets: Sets, *, softmax: bool) -> Float[Array, "*batch classes"]:
        batch, shape = self.process._flattened(sets)
        if not len(batch):
            return jnp.zeros((*shape, len(self.classes)), self.weights.dtype)

        def of_block(block: PointSet) -> Array:
            values = _evaluate(self.at_capacity(), self.process.beside(block), softmax)
            return cropped(values, (len(block), len(self.classes)))

        return reshaped(by_blocks(of_block, batch), (*shape, len(self.classes)))

    def _labels(self, scores: Array) -> np.ndarray:
        values = np.asarray(scores)
        if np.isnan(values).any():
            raise ValueError(f"{self.kernel!r} is not finite on these sets, so they have no label.")
        return np.array(self.classes)[values.argmax(-1)]

    def __repr__(self) -> str:
        return f"Classifier({self.kernel!r}, {len(self.classes)} classes, on {self.process.sets!r})"


def condition(kernel: Kernel, sets: Sets, labels: Any, noise: ScalarLike) -> Classifier:
    """The classifier with this kernel as it is.

    Args:
        kernel: A positive definite kernel with all its hyperparameters.
        sets: A batch of n sets.
        labels: ``[n]`` strings or whole numbers, of at least two classes.
        noise: The number that is added to the Gram matrix's diagonal.

    Returns:
        A `Classifier`.

    >>> from jaxsets.kernels import MeanMap
    >>> model = condition(MeanMap(1.0), [[[0.0]], [[5.0]]], ["near", "far"], noise=0.1)
    >>> str(model.predict([[4.0], [6.0]]))
    'far'
    """
    batch, classes, indicators = labelled(kernel, sets, labels)
    check_positive("noise", noise, allow_zero=True)
    return classifier(gp.condition(kernel, batch, np.zeros(len(batch)), noise), classes, indicators)


def classifier(process: gp.Model, classes: tuple, indicators: np.ndarray) -> Classifier:
    """The classifier whose classes all share this process's covariance."""
    rows = np.pad(indicators, ((0, len(process.solution.noise) - len(indicators)), (0, 0)))
    dtype = process.solution.factor.dtype
    fields = [stored(field, dtype) for field in calibrated(process.solution, rows)]
    return Classifier(process, *fields, classes=classes)


@partial(jit, static_argnums=2)
def _evaluate(model: Classifier, new: Prepared, softmax: bool) -> Float[Array, "m classes"]:
    across, variance = model.process.correlate(new)
    scores = model.frequencies + dot(across.T, model.weights)
    if not softmax:
        return scores
    low, high = model.familiar_variances
    doubt = jnp.clip(safe_divide(variance - low, high - low), 0, 1)[:, None]
    return (1 - doubt) * jax.nn.softmax(model.sharpness * scores) + doubt * model.frequencies
