"""How well a regression on class indicators predicts each label from all the others."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.numerics import Values, broadcasting, dot
from jaxsets.gp.likelihood import Covariance, diagonal, inverse


def frequencies(indicators: Float[Values, "n classes"]) -> Float[Values, "classes"]:
    """Each class's share of the sets."""
    return indicators.sum(0) / indicators.sum()


def centred(indicators: Float[Values, "n classes"]) -> Float[Values, "n classes"]:
    """Less the classes' frequencies, which are the prior mean. Rows of zeros are padding."""
    return indicators - indicators.sum(1, keepdims=True) * frequencies(indicators)


def held_out_scores(
    indicators: Float[Values, "n classes"], weights: Float[Values, "n classes"], own: Values
) -> Float[Values, "n classes"]:
    """Each set's scores from all the others; ``own`` is the inverse covariance's diagonal."""
    return indicators - weights / own[:, None]


def cross_entropy(scores: Values, indicators: Values, sharpness: ArrayLike) -> Float[Values, ""]:
    """The summed log loss of ``softmax(sharpness * scores)``.

    The targets allow for one wrong label in n + 2, by Laplace's rule of succession. Otherwise
    separable classes would drive the sharpness to infinity, and the gradient to 0.
    """
    doubt, present = 1 / (indicators.sum() + 2), indicators.sum(1, keepdims=True)
    targets = indicators * (1 - doubt) + (present - indicators) * doubt / (indicators.shape[1] - 1)
    functions = scipy.special if isinstance(scores, np.ndarray) else jax.nn
    return -(targets * functions.log_softmax(sharpness * scores, axis=1)).sum()


def leave_one_out_loss(covariance: Covariance, indicators: Array, sharpness: Array) -> Array:
    """`cross_entropy` of the `held_out_scores`, from one factorisation."""
    weights, own = _solve(covariance.matrix, covariance.factor, centred(indicators))
    scores = held_out_scores(indicators, weights, own)
    return jnp.asarray(cross_entropy(scores, indicators, sharpness))


@jax.custom_jvp
def _solve(matrix: Array, factor: Array, columns: Array) -> tuple[Array, Array]:
    precision = inverse(factor)
    return dot(precision, columns), diagonal(precision)


@_solve.defjvp
@broadcasting
def _solve_jvp(primals: Any, tangents: Any) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    # One product of full matrices, where differentiating the factor takes several.
    precision = inverse(primals[1])
    weights = dot(precision, primals[2])
    moved = dot(precision, tangents[2] - dot(tangents[0], weights))
    shrunk = -(dot(precision, tangents[0]) * precision).sum(1)
    return (weights, diagonal(precision)), (moved, shrunk)
