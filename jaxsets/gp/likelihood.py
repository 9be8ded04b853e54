"""The Gaussian likelihood, through a Cholesky factor that rounding cannot break."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.numerics import Values, broadcasting, cast, dot, jit, known, nan_where
from jaxsets.core.sets import Sets
from jaxsets.gp import observations
from jaxsets.matrix import gram
from jaxsets.matrix.planning import Plan
from jaxsets.pairwise import Kernel

# Rounding never needs more than this share of the diagonal: the kernel is then indefinite.
LARGEST_JITTER = 1e-2


class Covariance(NamedTuple):
    """That of the observations. One with infinite noise is an independent one of variance 1."""

    matrix: Float[Array, "n n"]
    #: Its lower Cholesky factor.
    factor: Float[Array, "n n"]
    #: As much as was asked for, or as rounding makes necessary.
    noise: Float[Array, "n"]


def factorized(gram: Float[Array, "n n"], noise: Float[Values, "n"]) -> Covariance:
    """An exactly symmetric Gram matrix plus noise, which grows until the factorisation works."""
    present, info = noise != jnp.inf, jnp.finfo(gram.dtype)
    gram = jnp.where(present[:, None] & present, gram, 0)
    noise = jnp.where(present, nan_where(noise, noise < 0), 1)
    own = diagonal(gram)
    own = jnp.maximum(own, info.eps * own.max() + jnp.sqrt(info.tiny))

    def with_jitter(share: Array) -> Array:
        return gram + jnp.diag(jnp.maximum(noise, share * own))

    def attempt(last: tuple[Array, Array]) -> tuple[Array, Array]:
        matrix = jax.lax.stop_gradient(with_jitter(share := 10 * last[0]))
        return share, jnp.linalg.cholesky(matrix, symmetrize_input=False)

    def failed(last: tuple[Array, Array]) -> Array:
        return (last[0] < LARGEST_JITTER / 10) & jnp.isnan(last[1][-1, -1])

    floor = info.eps * jnp.maximum(present.sum().astype(gram.dtype) / 2, 8)
    share, factor = jax.lax.while_loop(failed, attempt, (floor / 10, jnp.full_like(gram, jnp.nan)))
    matrix, noise = with_jitter(share), jnp.where(present, jnp.maximum(noise, share * own), jnp.inf)
    return Covariance(matrix, _as_factor_of(matrix, factor), noise)


def log_likelihood(covariance: Covariance, residuals: Float[Values, "n *outputs"]) -> Array:
    """The log density of the residuals whose noise is finite. Outputs are independent."""
    matrix, factor, noise = covariance
    present, columns = noise != jnp.inf, residuals.reshape(len(noise), -1)
    density = _log_density(matrix, factor, jnp.where(present[:, None], columns, 0))
    count = present.sum().astype(matrix.dtype) * columns.shape[1]
    return density - count / 2 * math.log(2 * math.pi)


def log_marginal_likelihood(
    kernel: Kernel,
    sets: Sets,
    y: Float[ArrayLike, "n"],
    noise: ArrayLike,
    *,
    plan: Plan | None = None,
) -> Float[Array, ""]:
    r"""The log density of ``y`` under a Gaussian process with mean 0.

    .. math:: -\tfrac12 y^T C^{-1} y - \tfrac12 \log\det(2 \pi C), \quad C = K + \mathrm{noise}

    Args:
        kernel: A positive definite kernel with all its hyperparameters.
        sets: A batch of n sets.
        y: ``[n]`` or ``[n, 1]`` values.
        noise: The noise variance, or ``[n]`` of them. An infinite one leaves its observation out.
        plan: As for `gram`.

    Returns:
        One number, differentiable in the hyperparameters, the points, ``y`` and the noise.

    >>> from jaxsets.kernels import Count
    >>> round(float(log_marginal_likelihood(Count(0.5), [[[0.0, 0.0]]], [0.0], noise=0.5)), 4)
    -0.9189
    """
    batch, y, noise = observations.checked(kernel, sets, y, noise)
    observations.check_residuals(y, noise, batch.dtype)
    value = _log_likelihood(gram(kernel, batch, plan=plan), *cast((y, noise), batch.dtype))
    check_factorized(value, kernel)
    return value


def check_factorized(result: Array, kernel: Kernel) -> None:
    """Refuse the NaN that a failed Cholesky factorisation leaves."""
    if (values := known(result)) is not None and np.isnan(np.asarray(values)).any():
        raise ValueError(
            f"The Gram matrix of {kernel!r} on these sets is not finite, or is far from "
            "positive definite. testing.check_kernel(kernel, sets) says which."
        )


@jit
def _log_likelihood(gram: Array, residuals: Values, noise: Values) -> Array:
    return log_likelihood(factorized(gram, noise), residuals)


def diagonal(matrix: Float[Array, "n n"]) -> Float[Array, "n"]:
    """As a masked sum, which with its derivative compiles to far less than indexing does."""
    return jnp.where(jnp.eye(len(matrix), dtype=bool), matrix, 0).sum(1)


def inverse(factor: Array) -> Array:
    """The inverse of the matrix that has this lower factor."""
    root = solve_triangular(factor, jnp.eye(len(factor), dtype=factor.dtype), lower=True)
    return dot(root.T, root)


@jax.custom_jvp
def _as_factor_of(matrix: Array, factor: Array) -> Array:
    """The factor, with the derivative that the loop which found it could not give."""
    return factor


@_as_factor_of.defjvp
def _as_factor_of_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    factor = _as_factor_of(*primals)
    half = solve_triangular(factor, tangents[0], lower=True)
    whitened = solve_triangular(factor, half.T, lower=True)
    return factor, dot(factor, (jnp.tril(whitened) + jnp.tril(whitened, -1)) / 2)


@jax.custom_jvp
def _log_density(matrix: Array, factor: Array, residuals: Array) -> Array:
    whitened = solve_triangular(factor, residuals, lower=True)
    return -(whitened**2).sum() / 2 - residuals.shape[1] * jnp.log(diagonal(factor)).sum()


@_log_density.defjvp
@broadcasting
def _log_density_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    # The closed form costs half as much as differentiating the factor.
    _, factor, residuals = primals
    alpha = cho_solve((factor, True), residuals)
    pull = (dot(alpha, alpha.T) - alpha.shape[1] * inverse(factor)) / 2
    return _log_density(*primals), (pull * tangents[0]).sum() - (alpha * tangents[2]).sum()
