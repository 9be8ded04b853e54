"""The Gaussian likelihood, through a Cholesky factor that rounding cannot break."""

import math
from typing import Any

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


def regularized(gram: Float[Array, "n n"], noise: Float[Values, "n"]) -> tuple[Array, Array]:
    """The observations' covariance, and their noise: as much as rounding makes necessary.

    An observation with infinite noise becomes an independent one of variance 1.
    """
    present, info = noise != jnp.inf, jnp.finfo(gram.dtype)
    gram = jnp.where(present[:, None] & present, gram, 0)
    noise = jnp.where(present, nan_where(noise, noise < 0), 1)
    own = gram.diagonal()
    own = jnp.maximum(own, info.eps * own.max() + jnp.sqrt(info.tiny))

    def fails(share: Array) -> Array:
        covariance = jax.lax.stop_gradient(gram + jnp.diag(jnp.maximum(noise, share * own)))
        return (share < LARGEST_JITTER / 10) & jnp.isnan(cholesky(covariance)[-1, -1])

    floor = info.eps * jnp.maximum(present.sum().astype(gram.dtype) / 2, 8)
    noise = jnp.maximum(noise, own * jax.lax.while_loop(fails, lambda share: 10 * share, floor))
    return gram + jnp.diag(noise), jnp.where(present, noise, jnp.inf)


def log_likelihood(
    gram: Array, residuals: Float[Values, "n *outputs"], noise: Values
) -> Float[Array, ""]:
    """The log density of the residuals whose noise is finite. Outputs are independent."""
    present, columns = noise != jnp.inf, residuals.reshape(len(gram), -1)
    density = _log_density(regularized(gram, noise)[0], jnp.where(present[:, None], columns, 0))
    return density - present.sum().astype(gram.dtype) * columns.shape[1] / 2 * math.log(2 * math.pi)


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


_log_likelihood = jit(log_likelihood)


def cholesky(covariance: Array) -> Array:
    """The lower factor of a matrix that is exactly symmetric already."""
    return jnp.linalg.cholesky(covariance, symmetrize_input=False)


def inverse(factor: Array) -> Array:
    """The inverse of the matrix that has this lower factor."""
    root = solve_triangular(factor, jnp.eye(len(factor), dtype=factor.dtype), lower=True)
    return dot(root.T, root)


def _density(factor: Array, residuals: Array) -> Array:
    whitened = solve_triangular(factor, residuals, lower=True)
    return -(whitened**2).sum() / 2 - residuals.shape[1] * jnp.log(factor.diagonal()).sum()


@jax.custom_jvp
def _log_density(covariance: Array, residuals: Array) -> Array:
    return _density(cholesky(covariance), residuals)


@_log_density.defjvp
@broadcasting
def _log_density_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    # The closed form costs half as much as differentiating the factorisation.
    factor, residuals = cholesky(primals[0]), primals[1]
    alpha = cho_solve((factor, True), residuals)
    pull = (dot(alpha, alpha.T) - alpha.shape[1] * inverse(factor)) / 2
    return _density(factor, residuals), (pull * tangents[0]).sum() - (alpha * tangents[1]).sum()
