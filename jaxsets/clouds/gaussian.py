"""Wasserstein distances between the Gaussians that have the clouds' means and covariances."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.clouds.factors import svd
from jaxsets.clouds.moments import Mean, covariance_root, deviations, without_noise
from jaxsets.clouds.rotations import planar_misfit, spatial_misfit
from jaxsets.core.numerics import broadcasting, dot, safe_divide, safe_sqrt
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.ops.calls import set_function
from jaxsets.ops.sums import squared_distance


class Gaussian(NamedTuple):
    """A cloud's mean, and the symmetric root of its covariance."""

    mean: Mean
    root: Float[Array, "d d"]


def gaussian(x: PointSet) -> Gaussian:
    """The Gaussian of a cloud."""
    mean, spread = deviations(x)
    return Gaussian(mean, covariance_root(spread))


def frobenius_squared(a: Gaussian, b: Gaussian) -> Float[Array, ""]:
    """The square of `gaussian_wasserstein`."""
    return _shift_squared(a, b) + squared_distance(a.root.ravel(), b.root.ravel())


def bures_squared(a: Gaussian, b: Gaussian) -> Float[Array, ""]:
    """The square of `bures_wasserstein`.

    The trace formula cancels for similar clouds. It equals the least ``|R - R' Q|^2`` over
    orthogonal Q, which is a sum of squares.
    """
    misfit = planar_misfit if len(a.root) == 2 else _misfit
    return _shift_squared(a, b) + misfit(a.root, b.root)


def _shift_squared(a: Gaussian, b: Gaussian) -> Float[Array, ""]:
    shift = a.mean.minus(b.mean)
    return squared_distance(shift, jnp.zeros_like(shift))


@jax.custom_jvp
def _misfit(left: Array, right: Array) -> Float[Array, ""]:
    if len(left) == 3:
        return spatial_misfit(left, right)
    return ((left - dot(right, _polar(dot(right.T, left)))) ** 2).sum()


@_misfit.defjvp
@broadcasting
def _misfit_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    # By the envelope theorem, the optimal Q needs no derivative.
    left, right = primals
    turn = _polar(dot(right.T, left))
    residual = left - dot(right, turn)
    return (residual**2).sum(), 2 * (residual * (tangents[0] - dot(tangents[1], turn))).sum()


@jax.custom_jvp
def _polar(matrix: Array) -> Array:
    """The nearest orthogonal matrix."""
    left, _, right = svd(matrix)
    return dot(left, right)


@_polar.defjvp
@broadcasting
def _polar_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    # The derivative of the SVD divides by differences of singular values; this one by their sums.
    left, values, right = svd(primals[0])
    values, change = without_noise(values), dot(dot(left.T, tangents[0]), right.T)
    spin = safe_divide(change - change.T, values[:, None] + values)
    return dot(left, right), dot(dot(left, spin), right)


def _distance(squared: Callable[..., Array], x: PointSet, y: PointSet) -> Float[Array, ""]:
    return safe_sqrt(
        zero_if_equal(squared(gaussian(x), gaussian(y)), fingerprint(x), fingerprint(y))
    )


@set_function(CLOUD)
def gaussian_wasserstein(x: PointSet, y: PointSet) -> Float[Array, ""]:
    """The Euclidean distance between the clouds' means and the roots of their covariances.

    .. math:: d(X, Y)^2 = |m - m'|^2 + |S^{1/2} - S'^{1/2}|_F^2

    m and S are a cloud's weighted mean and covariance, without Bessel's correction. The distance is
    Hilbertian, and equals `bures_wasserstein` where the covariances commute.

    Args:
        x, y: Clouds of shape ``[n, d]`` and ``[m, d]``, or batches of them.

    Returns:
        The distance, of shape ``[*batch]``.

    >>> round(float(gaussian_wasserstein([[-3.0, 0.0], [3.0, 0.0]], [[0.0, 4.0]])), 4)
    5.0
    """
    return _distance(frobenius_squared, x, y)


@set_function(CLOUD)
def bures_wasserstein(x: PointSet, y: PointSet) -> Float[Array, ""]:
    r"""The 2-Wasserstein distance between the Gaussians with the clouds' means and covariances.

    .. math:: d(X, Y)^2 = |m - m'|^2 + \mathrm{tr}(S + S' - 2 (S^{1/2} S' S^{1/2})^{1/2})

    m and S are a cloud's weighted mean and covariance, without Bessel's correction. The distance is
    not Hilbertian. See Dowson and Landau (1982).

    Args:
        x, y: Clouds of shape ``[n, d]`` and ``[m, d]``, or batches of them.

    Returns:
        The distance, of shape ``[*batch]``.

    >>> round(float(bures_wasserstein([[-3.0, 0.0], [3.0, 0.0]], [[0.0, -4.0], [0.0, 4.0]])), 4)
    5.0
    """
    return _distance(bures_squared, x, y)
