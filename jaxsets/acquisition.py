"""How much a layout is worth trying, as pure functions of a prediction. Higher values are better.

The logarithmic forms keep a gradient where the improvement itself underflows (Ament et al., 2023).
"""

import math

import jax
import jax.numpy as jnp
from jax.scipy.special import logsumexp, ndtr
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxsets.core.numerics import covariance_root, dot, one_minus_exp, safe_sqrt
from jaxsets.gp import Prediction

__all__ = [
    "log_expected_hypervolume_improvement",
    "log_expected_improvement",
    "log_noisy_expected_improvement",
    "log_probability_of_improvement",
    "thompson_sample",
    "upper_confidence_bound",
]

# Further below the mean than this many deviations, a continued fraction replaces the closed form.
TAIL = 2.5
LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def log_expected_improvement(prediction: Prediction, best: ArrayLike) -> Float[Array, "*batch"]:
    """``log E[max(f - best, 0)]``.

    >>> round(float(log_expected_improvement(Prediction(0.0, 1.0), best=0.0)), 4)
    -0.9189
    """
    z, deviation = _standard_score(prediction, best)
    near, far = jnp.maximum(z, -TAIL), jnp.maximum(-z, TAIL)
    closed = jnp.log(near * ndtr(near) + jnp.exp(_log_density(near)))
    fraction = _mills_fraction(far)
    tail = _log_density(far) + jnp.log(fraction) - jnp.log(far + fraction)
    return jnp.log(deviation) + jnp.where(z >= -TAIL, closed, tail)


def log_noisy_expected_improvement(
    prediction: Prediction, best: ArrayLike, noise: ArrayLike
) -> Float[Array, "*batch"]:
    """`log_expected_improvement`, discounted where one more noisy value would teach little.

    ``best`` is the highest posterior mean at the layouts tried, and ``noise`` a variance. The
    factor is ``1 - sqrt(noise / (noise + variance))`` (Huang et al., 2006).

    >>> round(float(log_noisy_expected_improvement(Prediction(0.0, 1.0), 0.0, noise=1 / 3)), 4)
    -1.6121
    """
    variance = _deviation(prediction) ** 2
    total = variance + noise
    discount = jnp.log(variance) - jnp.log(total) - jnp.log1p(safe_sqrt(noise / total))
    return log_expected_improvement(prediction, best) + discount


def log_probability_of_improvement(
    prediction: Prediction, best: ArrayLike
) -> Float[Array, "*batch"]:
    """``log P(f > best)``.

    >>> round(float(log_probability_of_improvement(Prediction(0.0, 1.0), best=0.0)), 4)
    -0.6931
    """
    return jax.scipy.special.log_ndtr(_standard_score(prediction, best)[0])


def upper_confidence_bound(prediction: Prediction, beta: ArrayLike = 4.0) -> Float[Array, "*batch"]:
    """``mean + sqrt(beta * variance)``.

    >>> float(upper_confidence_bound(Prediction(1.0, 9.0)))
    7.0
    """
    return prediction.mean + safe_sqrt(jnp.multiply(beta, prediction.variance))


def thompson_sample(
    prediction: Prediction, key: PRNGKeyArray, covariance: Float[Array, "m m"] | None = None
) -> Float[Array, "*batch"]:
    """One draw of the function. Thompson sampling tries the layout where it is highest.

    Give `Model.covariance` of the candidates for a joint draw; without it they are independent.

    >>> thompson_sample(Prediction(jnp.array([1.0, 2.0]), jnp.zeros(2)), jax.random.key(0)).tolist()
    [1.0, 2.0]
    """
    mean = jnp.asarray(prediction.mean)
    draw = jax.random.normal(key, mean.shape, mean.dtype)
    if covariance is None:
        return mean + safe_sqrt(prediction.variance) * draw
    return mean + dot(covariance_root(covariance), draw)


def log_expected_hypervolume_improvement(
    prediction: Prediction, lower: Float[ArrayLike, "boxes k"], upper: Float[ArrayLike, "boxes k"]
) -> Float[Array, "*batch"]:
    """The log of the volume that k independent objectives are expected to add to a Pareto front.

    The prediction's last axis runs over the objectives. The boxes, from `pareto.open_boxes`,
    tile what the front does not dominate yet. Empty ones are padding.

    >>> both = Prediction(jnp.zeros(2), jnp.ones(2))
    >>> round(float(log_expected_hypervolume_improvement(both, [[0, 0]], [[jnp.inf] * 2])), 4)
    -1.8379
    """
    lower, upper = jnp.asarray(lower), jnp.asarray(upper)
    each = Prediction(*(jnp.asarray(part)[..., None, :] for part in prediction))
    bounded = jnp.isfinite(upper)
    above_lower = log_expected_improvement(each, lower)
    gap = above_lower - log_expected_improvement(each, jnp.where(bounded, upper, lower))
    share = one_minus_exp(jnp.maximum(gap, jnp.finfo(gap.dtype).eps))
    sides = above_lower + jnp.where(bounded, jnp.log(share), 0)
    return logsumexp(sides.sum(-1), -1, where=(upper > lower).all(-1))


def _deviation(prediction: Prediction) -> Array:
    variance = jnp.asarray(prediction.variance, jnp.result_type(*prediction, float))
    return jnp.sqrt(jnp.maximum(variance, jnp.finfo(variance.dtype).tiny ** 0.75))


def _standard_score(prediction: Prediction, best: ArrayLike) -> tuple[Array, Array]:
    gain = jnp.subtract(prediction.mean, best)
    # Where the deviation is negligible, the score's square and its gradient must stay finite.
    deviation = jnp.maximum(_deviation(prediction), 1e-8 * jax.lax.stop_gradient(jnp.abs(gain)))
    return gain / deviation, deviation


def _log_density(z: Array) -> Array:
    return -(z**2) / 2 - LOG_ROOT_TWO_PI


def _mills_fraction(x: Array) -> Array:
    """The c for which the normal tail beyond x is its density over ``x + c``."""
    rest = jnp.zeros_like(x)
    for k in range(60 if x.dtype == jnp.float64 else 16, 0, -1):
        rest = k / (x + rest)
    return rest
