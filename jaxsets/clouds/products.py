"""The probability product kernel between the clouds' Gaussians (Jebara, Kondor and Howard)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxsets.clouds.factors import triangle
from jaxsets.clouds.moments import Mean, deviations, principal_axes
from jaxsets.core.numerics import dot, jit, known, nan_where, safe_sqrt
from jaxsets.core.parameters import check_positive
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD
from jaxsets.ops import sums
from jaxsets.ops.calls import set_function

#: Without a ridge, no eigenvalue of a covariance stays below this share of their sum.
FLOOR = 1e-8
# Up to this dimension, unrolled scalar code is far faster than loops over short axes.
UNROLLED_DIMENSIONS = 3


class Density(NamedTuple):
    """A Gaussian whose covariance is ``factor^T factor``, with an upper triangular factor."""

    mean: Mean
    factor: Float[Array, "d d"]


def check_product(rho: float | Array = 0.5, ridge: float | Array | None = None) -> None:
    """Refuse known hyperparameters that are out of range."""
    value = known(rho)
    if rho is None or np.ndim(rho) or not (value is None or 0 < value <= 1):
        raise ValueError(f"rho must be a number in (0, 1], not {rho}.")
    if ridge is not None and np.ndim(ridge):
        raise ValueError(f"ridge must be one number, not an array of shape {np.shape(ridge)}.")
    if ridge is not None:
        check_positive("ridge", ridge, allow_zero=True)


def any_singular(sets: PointSet) -> bool:
    """Whether some cloud of a batch has a covariance eigenvalue at or below the `FLOOR`."""
    variances = np.asarray(_widths(sets), float) ** 2
    return bool((variances[:, -1] <= FLOOR * variances.sum(1)).any())


@jit
@jax.vmap
def _widths(x: PointSet) -> Float[Array, "d"]:
    return principal_axes(deviations(x.cleared())[1])[0]


def density(x: PointSet, ridge: ArrayLike | None) -> Density:
    """The Gaussian of a cloud, with a ridge on its covariance's diagonal."""
    mean, spread = deviations(x)
    values, axes = principal_axes(spread)
    if ridge is None:
        trace, thinnest = (spread**2).sum(), (dot(spread, axes[:, -1]) ** 2).sum()
        width = safe_sqrt(FLOOR * jnp.where(trace == 0, 1, trace) - thinnest)
    else:
        width = nan_where(safe_sqrt(ridge), jnp.less(ridge, 0) | ((ridge == 0) & (values[-1] == 0)))
    rows = jnp.concatenate([spread, width * jnp.eye(x.dimension, dtype=x.dtype)])
    return Density(mean, triangle(rows))


def product(a: Density, b: Density, rho: ArrayLike) -> Float[Array, ""]:
    """`probability_product` of two densities."""
    d, shift = len(a.factor), a.mean.minus(b.mean)
    pool = _pool_unrolled if d <= UNROLLED_DIMENSIONS else _pool
    pooled, mahalanobis = pool(a.factor, b.factor, shift)
    # Ratios first: at rho = 1/2 the units then cancel before any logarithm rounds them.
    left, right = (jnp.diagonal(side.factor) / pooled for side in (a, b))
    logs = (1 - rho) * (jnp.log(left) + jnp.log(right)) + (1 - 2 * rho) * jnp.log(pooled)
    constant = d / 2 * ((1 - 2 * rho) * float(np.log(2 * np.pi)) - jnp.log(rho))
    value = jnp.exp(constant + logs.sum() - rho / 2 * mahalanobis)
    return nan_where(value, jnp.greater(rho, 1))


def _pool(left: Array, right: Array, shift: Array) -> tuple[Array, Array]:
    """The diagonal of the factor of ``S + S'``, and ``shift^T (S + S')^-1 shift``.

    Working on the stacked factors keeps the digits that adding thin covariances would lose.
    """

    def reflect(state: Any, given: Any) -> tuple[Any, Any]:
        """Fold one column of the right factor into a row of the left, as Householder does."""
        (rows, column, remaining), (k, own) = state, given
        pivot = jnp.sqrt(own[k] ** 2 + (column**2).sum())
        unrolled = len(rows) <= sums.UNROLLED_DIMENSIONS
        overlaps = sum(map(jnp.multiply, column, rows)) if unrolled else dot(column, rows)
        row = (own[k] * own + overlaps) / pivot
        rows -= column[:, None] * ((own + row) / (own[k] + pivot))
        whitened = remaining[k] / pivot
        return (rows, rows[:, k + 1], remaining - whitened * row), (pivot, whitened)

    steps = jnp.arange(len(shift)), left
    diagonal, whitened = jax.lax.scan(reflect, (right, right[:, 0], shift), steps)[1]
    return diagonal, (whitened**2).sum()


def _pool_unrolled(left: Array, right: Array, shift: Array) -> tuple[Array, Array]:
    """`_pool` unrolled into scalar operations, skipping the zeros below the diagonals."""
    d = len(shift)
    columns = [[side[i, k] for i in range(k + 1) for side in (left, right)] for k in range(d)]
    remaining, diagonal, mahalanobis = list(shift), [], jnp.zeros((), shift.dtype)
    for k, column in enumerate(columns):
        diagonal.append(jnp.sqrt(sum(entry**2 for entry in column)))
        unit, whitened = [entry / diagonal[k] for entry in column], remaining[k] / diagonal[k]
        mahalanobis += whitened**2
        for j in range(k + 1, d):
            overlap = sum(u * entry for u, entry in zip(unit, columns[j], strict=False))
            remaining[j] -= overlap * whitened
            for i, u in enumerate(unit):
                columns[j][i] -= overlap * u
    return jnp.stack(diagonal), mahalanobis


@set_function(CLOUD, positive=("rho",), check=check_product)
def probability_product(
    x: PointSet, y: PointSet, rho: ArrayLike = 0.5, ridge: ArrayLike | None = None
) -> Float[Array, ""]:
    r"""The probability product kernel (Jebara, Kondor and Howard, 2004).

    .. math:: k(X, Y) = \int p(z)^\rho q(z)^\rho \, dz

    p and q are the Gaussian densities with the clouds' means and covariances.

    Args:
        x, y: Clouds of shape ``[n, d]`` and ``[m, d]``, or batches of them.
        rho: The exponent, in (0, 1]. The default of 1/2 gives the Bhattacharyya kernel, and 1 the
            expected likelihood kernel.
        ridge: A number from 0 up, added to each covariance's diagonal. By default it is the least
            that lifts every eigenvalue to 1e-8 of their sum (to 1e-8 for a single point), which is
            0 for all but singular clouds.

    Returns:
        The kernel's value, of shape ``[*batch]``.

    >>> round(float(probability_product([[-1.0], [1.0]], [[1.0], [3.0]])), 4)
    0.6065
    """
    return product(density(x, ridge), density(y, ridge), rho)
