"""Distances on clouds."""

from functools import partial
from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.clouds import sliced
from jaxsets.clouds.gaussian import bures_squared, frobenius_squared, gaussian
from jaxsets.clouds.transport import Transport, transport_cost
from jaxsets.core.parameters import Parameter, count_or_array, positive, static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD
from jaxsets.kernels.clouds import of_moments
from jaxsets.ops.directions import evenly_spread, is_count, unit_vectors
from jaxsets.pairwise import Direct, Distance, HostSolver


class SlicedWasserstein(Distance):
    r"""`clouds.sliced_wasserstein` as a distance: Hilbertian at p = 2, of negative type up to it.

    .. math:: SW_p(X, Y)^p = \sum_{k=1}^M s_k \, W_p(\theta_k \cdot X, \theta_k \cdot Y)^p

    For its kernels see Kolouri, Zou and Rohde (2016).

    Args:
        directions: A number of evenly spread directions, by default 50, which stay as they are; or
            an ``[M, d]`` array, which is fitted.
        p: The order, from 1 to inf, by default 2.
        weights: ``[M]`` positive numbers in proportion to the shares s, which are fitted. By
            default the shares are equal.
        learn: Whether `initialize` turns a number of directions into an array with equal weights,
            so that `gp.fit` learns both. Read them from `unit_directions` and `shares`. By default
            False.

    >>> round(float(SlicedWasserstein()([[0.0, 0.0]], [[1.0, 1.0]])), 4)
    1.0
    """

    directions: Parameter = count_or_array(50, fitted=True)
    p: float = static(2)
    weights: Parameter = positive(optional=True)
    learn: bool = static(False)
    domain = CLOUD

    def validate(self) -> None:
        sliced.check_slicing(self.directions, self.p)

    def choose(self, sets: PointSet) -> Self:
        if not self.learn:
            return self
        rows = self.directions
        rows = evenly_spread(rows, sets.dimension) if is_count(rows) else rows
        return self.replace(directions=rows).fill(weights=lambda: np.ones(len(rows)))

    @property
    def unit_directions(self) -> Float[Array, "M d"]:
        """An array of directions, scaled to length 1."""
        if is_count(self.directions):
            raise ValueError("The directions are a number. Give an array, or learn=True and a fit.")
        return unit_vectors(jnp.asarray(self.directions), self.directions.shape[1], float)

    @property
    def shares(self) -> Float[Array, "M"]:
        """The weights of the `unit_directions`, scaled to sum to 1."""
        return sliced.direction_shares(self.weights, self.unit_directions)

    @property
    def compare_is_squared(self) -> bool:
        return self.p == 2

    @property
    def hilbertian(self) -> bool:
        return self.p == 2

    @property
    def negative_type(self) -> bool:
        return self.p <= 2

    @property
    def alternative(self) -> str:
        return "RBF(SlicedWasserstein(p=2))"

    def structure(self) -> sliced.Sliced:
        return sliced.sliced(self.directions, self.p, self.weights)


class GaussianWasserstein(Distance):
    """`clouds.gaussian_wasserstein` as a distance. It is Hilbertian, and has no hyperparameters.

    .. math:: d(X, Y)^2 = |m - m'|^2 + |S^{1/2} - S'^{1/2}|_F^2

    m and S are a cloud's mean and covariance.

    >>> round(float(GaussianWasserstein()([[-3.0, 0.0], [3.0, 0.0]], [[0.0, 4.0]])), 4)
    5.0
    """

    domain = CLOUD
    hilbertian = True

    def structure(self) -> Direct:
        return of_moments(frobenius_squared, gaussian)


class BuresWasserstein(Distance):
    r"""`clouds.bures_wasserstein` as a distance. It gives no positive definite kernel.

    .. math:: d(X, Y)^2 = |m - m'|^2 + \mathrm{tr}(S + S' - 2 (S^{1/2} S' S^{1/2})^{1/2})

    m and S are a cloud's mean and covariance. There are no hyperparameters.

    >>> round(float(BuresWasserstein()([[-3.0, 0.0], [3.0, 0.0]], [[0.0, 4.0]])), 4)
    5.0
    """

    domain = CLOUD
    alternative = "RBF(GaussianWasserstein()), which agrees with it where the covariances commute"

    def structure(self) -> Direct:
        return of_moments(bures_squared, gaussian, cost=64)


class Wasserstein(Distance):
    r"""`clouds.wasserstein` as a distance. It gives no positive definite kernel.

    .. math:: W_p(X, Y)^p = \min_\pi \sum_{i, j} \pi_{ij} |x_i - y_j|^p

    It calls POT on the host: install ``jaxsets[transport]``.

    Args:
        p: The order, a finite number from 1 up, by default 2.

    >>> round(float(Wasserstein(p=1)([[0.0, 0.0], [6.0, 0.0]], [[3.0, 4.0]])), 4)
    5.0
    """

    p: float = static(2)
    domain = CLOUD
    alternative = "RBF(SlicedWasserstein()) or RBF(MMD())"

    def validate(self) -> None:
        sliced.check_order(self.p, finite=True)

    @property
    def compare_is_squared(self) -> bool:
        return self.p == 2

    def structure(self) -> HostSolver:
        return HostSolver(partial(transport_cost, p=self.p), solver=partial(Transport, self.p))
