r"""Acquisition functions, as pure functions of a `gp.Prediction`. All of them maximise f.

In the formulas f is normal with mean :math:`\mu` and standard deviation :math:`\sigma`, and
:math:`\varphi` and :math:`\Phi` are the standard normal density and distribution function. The
logarithmic forms keep a gradient where the improvement itself underflows (Ament et al., 2023).
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp, ndtr
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxsets.core.numerics import (
    covariance_root,
    dot,
    is_traced,
    jit,
    namespace,
    one_minus_exp,
    safe_sqrt,
)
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
    r"""The logarithm of the expected improvement (Jones, Schonlau and Welch, 1998).

    .. math:: \log E[\max(f - f^*, 0)] = \log \sigma + \log(z \Phi(z) + \varphi(z)),
              \quad z = (\mu - f^*) / \sigma

    Args:
        prediction: The posterior mean and variance of f, each of shape ``[*batch]``.
        best: The value to beat. It broadcasts against the mean.

    Returns:
        An array of shape ``[*batch]``.

    >>> round(float(log_expected_improvement(Prediction(0.0, 1.0), best=0.0)), 4)
    -0.9189
    """
    return _log_improvement(_beyond(prediction, best))


@jit
def _log_improvement(gain: Prediction) -> Array:
    z, deviation = _standard_score(gain)
    near, far = jnp.maximum(z, -TAIL), jnp.maximum(-z, TAIL)
    closed = jnp.log(near * ndtr(near) + jnp.exp(_log_density(near)))
    fraction = _mills_fraction(far)
    tail = _log_density(far) + jnp.log(fraction) - jnp.log(far + fraction)
    return jnp.log(deviation) + jnp.where(z >= -TAIL, closed, tail)


def log_noisy_expected_improvement(
    prediction: Prediction, best: ArrayLike, noise: ArrayLike
) -> Float[Array, "*batch"]:
    r"""The logarithm of the augmented expected improvement (Huang et al., 2006).

    .. math:: \log \mathrm{EI} + \log\Big(1 - \sqrt{\tau^2 / (\tau^2 + \sigma^2)}\Big)

    It is `log_expected_improvement`, discounted where one more noisy value would teach little.

    Args:
        prediction: The posterior mean and variance of f, each of shape ``[*batch]``.
        best: The highest posterior mean at the layouts tried.
        noise: The variance :math:`\tau^2` of an observation's noise.

    Returns:
        An array of shape ``[*batch]``.

    >>> round(float(log_noisy_expected_improvement(Prediction(0.0, 1.0), 0.0, noise=1 / 3)), 4)
    -1.6121
    """
    return _log_noisy_improvement(_beyond(prediction, best), noise)


@jit
def _log_noisy_improvement(gain: Prediction, noise: ArrayLike) -> Array:
    variance = _deviation(gain) ** 2
    total = variance + noise
    discount = jnp.log(variance) - jnp.log(total) - jnp.log1p(safe_sqrt(noise / total))
    return _log_improvement(gain) + discount


def log_probability_of_improvement(
    prediction: Prediction, best: ArrayLike
) -> Float[Array, "*batch"]:
    r"""The logarithm of the probability of improvement (Kushner, 1964).

    .. math:: \log P(f > f^*) = \log \Phi((\mu - f^*) / \sigma)

    Args:
        prediction: The posterior mean and variance of f, each of shape ``[*batch]``.
        best: The value to beat. It broadcasts against the mean.

    Returns:
        An array of shape ``[*batch]``.

    >>> round(float(log_probability_of_improvement(Prediction(0.0, 1.0), best=0.0)), 4)
    -0.6931
    """
    return _log_probability(_beyond(prediction, best))


@jit
def _log_probability(gain: Prediction) -> Array:
    return jax.scipy.special.log_ndtr(_standard_score(gain)[0])


def upper_confidence_bound(prediction: Prediction, beta: ArrayLike = 4.0) -> Float[Array, "*batch"]:
    r"""The upper confidence bound (Srinivas et al., 2010).

    .. math:: \mu + \sqrt\beta \, \sigma

    Args:
        prediction: The posterior mean and variance of f, each of shape ``[*batch]``.
        beta: The weight of exploration. The default of 4 adds two standard deviations.

    Returns:
        An array of shape ``[*batch]``.

    >>> float(upper_confidence_bound(Prediction(1.0, 9.0)))
    7.0
    """
    return _added(prediction.mean, _margin(beta, prediction.variance))


@jit
def _margin(beta: ArrayLike, variance: ArrayLike) -> Array:
    return safe_sqrt(jnp.multiply(beta, variance))


def thompson_sample(
    prediction: Prediction, key: PRNGKeyArray, covariance: Float[Array, "m m"] | None = None
) -> Float[Array, "*batch"]:
    r"""One draw from the posterior. Thompson sampling tries the layout where it is highest.

    .. math:: \mu + R z, \quad R R^T = \Sigma, \quad z \sim N(0, I)

    Args:
        prediction: The posterior mean and variance of f, each of shape ``[*batch]``.
        key: A JAX random key.
        covariance: The ``[m, m]`` `Model.covariance` of m candidates, for a joint draw. By default
            the candidates are drawn independently.

    Returns:
        An array with the shape of the mean.

    >>> thompson_sample(Prediction(jnp.array([1.0, 2.0]), jnp.zeros(2)), jax.random.key(0)).tolist()
    [1.0, 2.0]
    """
    return _added(prediction.mean, _deviations(prediction, key, covariance))


@jit
def _deviations(prediction: Prediction, key: PRNGKeyArray, covariance: Array | None) -> Array:
    draw = jax.random.normal(key, prediction.mean.shape, prediction.mean.dtype)
    if covariance is None:
        return safe_sqrt(prediction.variance) * draw
    return dot(covariance_root(covariance), draw)


def log_expected_hypervolume_improvement(
    prediction: Prediction, lower: Float[ArrayLike, "boxes k"], upper: Float[ArrayLike, "boxes k"]
) -> Float[Array, "*batch"]:
    r"""The log of the volume that k independent objectives are expected to add to a Pareto front.

    .. math:: \log \sum_b \prod_{j=1}^k \big(\mathrm{EI}_j(l_{bj}) - \mathrm{EI}_j(u_{bj})\big),
              \quad \mathrm{EI}_j(t) = E[\max(f_j - t, 0)]

    Args:
        prediction: The posterior mean and variance, each of shape ``[*batch, k]``.
        lower, upper: The ``[boxes, k]`` corners l and u of boxes that tile the undominated region,
            from `pareto.open_boxes`. Upper corners may be inf, and empty boxes are padding.

    Returns:
        An array of shape ``[*batch]``.

    >>> both = Prediction(jnp.zeros(2), jnp.ones(2))
    >>> round(float(log_expected_hypervolume_improvement(both, [[0, 0]], [[jnp.inf] * 2])), 4)
    -1.8379
    """
    xp = namespace((prediction, lower, upper))
    lower, upper = xp.asarray(lower), xp.asarray(upper)
    each = Prediction(*(xp.asarray(part)[..., None, :] for part in prediction))
    bounded, used = xp.isfinite(upper), (upper > lower).all(-1)
    gains = (_beyond(each, corner) for corner in (lower, xp.where(bounded, upper, lower)))
    return _log_volume(*gains, bounded, used)


@jit
def _log_volume(
    over_lower: Prediction, over_upper: Prediction, bounded: Array, used: Array
) -> Array:
    above_lower = _log_improvement(over_lower)
    gap = above_lower - _log_improvement(over_upper)
    share = one_minus_exp(jnp.maximum(gap, jnp.finfo(gap.dtype).eps))
    sides = above_lower + jnp.where(bounded, jnp.log(share), 0)
    return logsumexp(sides.sum(-1), -1, where=used)


def _beyond(prediction: Prediction, best: ArrayLike) -> Prediction:
    """The posterior of ``f - best``. NumPy keeps the digits of a model that predicts in float64."""
    xp = namespace((prediction.mean, best))
    return Prediction(xp.subtract(prediction.mean, best), prediction.variance)


def _added(mean: Any, offset: Array) -> Array:
    """In NumPy, where the model has predicted in it."""
    in_numpy = isinstance(mean, np.ndarray | np.floating) and not is_traced(offset)
    return mean + (np.asarray(offset) if in_numpy else offset)


def _deviation(prediction: Prediction) -> Array:
    variance = jnp.asarray(prediction.variance, jnp.result_type(*prediction, float))
    return jnp.sqrt(jnp.maximum(variance, jnp.finfo(variance.dtype).tiny ** 0.75))


def _standard_score(gain: Prediction) -> tuple[Array, Array]:
    # Where the deviation is negligible, the score's square and its gradient must stay finite.
    deviation = jnp.maximum(_deviation(gain), 1e-8 * jax.lax.stop_gradient(jnp.abs(gain.mean)))
    return gain.mean / deviation, deviation


def _log_density(z: Array) -> Array:
    return -(z**2) / 2 - LOG_ROOT_TWO_PI


def _mills_fraction(x: Array) -> Array:
    """The continued fraction c for which Mills' ratio at x is ``1 / (x + c)``."""
    # One quotient, since XLA compiles each division apart; in powers of 1 / x, lest it overflow.
    step, above, below = x**-2, jnp.zeros_like(x), jnp.ones_like(x)
    for k in range(60 if x.dtype == jnp.float64 else 16, 0, -1):
        above, below = k * below, below + step * above
    return above / (x * below)
