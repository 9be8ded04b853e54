"""Kernels on clouds."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.clouds.assignment import Assignment, best_assignment
from jaxsets.clouds.moments import Mean
from jaxsets.clouds.products import any_singular, check_product, density, product
from jaxsets.clouds.summary import describe, feature_names, feature_spreads
from jaxsets.core.numerics import safe_divide
from jaxsets.core.parameters import Parameter, Tag, check_complete, measured, positive
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD, WHOLE_POINTS
from jaxsets.core.sets.summaries import typical_distance
from jaxsets.ops.structures import Embedding
from jaxsets.ops.sums import squared_distance
from jaxsets.pairwise import Direct, HostSolver, Kernel


def of_moments(
    pair: Callable[[Embedding, Embedding], Array],
    each: Callable[[PointSet], Embedding],
    *,
    cost: int = 16,
    thread_safe: bool = True,
) -> Direct:
    """The structure of a function that first reduces each cloud to about ``d * d`` numbers."""
    return Direct(
        pair,
        each,
        pair_cost=lambda n, m, d: cost * d * d,
        set_cost=lambda n: 64 * n,
        thread_safe=thread_safe,
    )


class ProbabilityProduct(Kernel):
    r"""`clouds.probability_product` as a kernel (Jebara, Kondor and Howard, 2004).

    .. math:: k(X, Y) = \int p(z)^\rho q(z)^\rho \, dz

    p and q are the Gaussian densities with the clouds' means and covariances.

    Args:
        rho: The exponent, in (0, 1], by default 1/2. It is never fitted.
        ridge: A number from 0 up, added to each covariance's diagonal, and fitted. By default there
            is only the function's floor on the eigenvalues. With that a singular cloud resembles no
            other, so where there is one, `initialize` takes the square of a tenth of the median
            distance between points.

    >>> round(float(ProbabilityProduct()([[-1.0], [1.0]], [[1.0], [3.0]])), 4)
    0.6065
    """

    rho: Parameter = dataclasses.field(default=0.5, metadata={"tag": Tag("positive", fixed=True)})
    ridge: Parameter = positive(optional=True, allow_zero=True)
    domain = CLOUD

    def validate(self) -> None:
        check_product(self.rho, self.ridge)

    def choose(self, sets: PointSet) -> Self:
        def ridge() -> float | None:
            return (typical_distance(sets) / 10) ** 2 if any_singular(sets) else None

        return self.fill(ridge=ridge)

    def structure(self) -> Direct:
        return of_moments(partial(product, rho=self.rho), partial(density, ridge=self.ridge))


class RelevantFeatures(Kernel):
    r"""A Gaussian kernel on `clouds.features`, with automatic relevance determination.

    .. math:: k(X, Y) = \mathrm{variance} \, e^{-\sum_j (w_j - w'_j)^2 / \theta_j^2}

    w and w' are the clouds' features. After a fit, `relevance` tells which of them matter.

    Args:
        lengthscale: theta, one positive number or ``[d**2 + 2 * d + 3]`` of them. By default
            `initialize` takes one for each feature, in proportion to its spread.
        variance: The factor on the kernel, by default 1.
        spread: Each feature's standard deviation over the sets, which `initialize` records.

    >>> round(float(RelevantFeatures(lengthscale=2)([[0.0, 0.0]], [[2.0, 0.0]])), 4)
    0.3679
    """

    lengthscale: Parameter = positive()
    variance: Parameter = positive(1.0)
    spread: Parameter = measured("real", optional=True)
    domain = CLOUD
    has_variance = True

    def choose(self, sets: PointSet) -> Self:
        spread, natural = feature_spreads(sets)
        start = np.where(spread > 0, spread, natural) * np.sqrt(2 * max(int(np.sum(spread > 0)), 1))
        return self.fill(lengthscale=lambda: start, spread=lambda: spread)

    @property
    def relevance(self) -> dict[str, float]:
        """Each feature's share of the exponent between typical sets, the largest first."""
        check_complete(self)
        if self.spread is None:
            raise ValueError("relevance needs the features' spread: call .initialize(sets) first.")
        parts = np.asarray(self.spread / self.lengthscale, float) ** 2
        # There are d^2 + 2 d + 3 features.
        names = feature_names(round(np.sqrt(len(parts) - 2)) - 1)
        shares = np.asarray(safe_divide(parts, parts.sum()))
        return {names[j]: float(shares[j]) for j in np.argsort(-shares, kind="stable")}

    def structure(self) -> Direct:
        return of_moments(self._gaussian, self._describe, thread_safe=False)

    def _describe(self, x: PointSet) -> tuple[Mean, Float[Array, "_"]]:
        count = len(feature_names(x.dimension))
        if jnp.shape(self.lengthscale) not in ((), (count,)):
            raise ValueError(
                f"lengthscale has shape {jnp.shape(self.lengthscale)}, but clouds of dimension "
                f"{x.dimension} have {count} features. Give one number, or one for each."
            )
        return describe(x)

    def _gaussian(self, a: tuple[Mean, Array], b: tuple[Mean, Array]) -> Float[Array, ""]:
        shift = a[0].minus(b[0])
        widths = jnp.broadcast_to(self.lengthscale, len(shift) + len(a[1]))
        parts = (shift / widths[: len(shift)], (a[1] - b[1]) / widths[len(shift) :])
        exponent = sum(squared_distance(part, jnp.zeros_like(part)) for part in parts)
        return self.variance * jnp.exp(-exponent)


class OptimalAssignment(Kernel):
    r"""`clouds.optimal_assignment` as a similarity. It is not positive definite.

    .. math:: k(X, Y) = \max_\pi \sum_i e^{-|x_i - y_{\pi(i)}|^2 / 2 l^2}

    The maximum is over one-to-one matches of the smaller set into the larger. See Fröhlich et al.
    (2005).

    Args:
        lengthscale: l, one positive number or ``[d]`` of them. By default `initialize` takes a
            quarter of the median distance between points.

    >>> round(float(OptimalAssignment(lengthscale=1)([[0.0], [5.0]], [[5.0], [1.0]])), 4)
    1.6065
    """

    lengthscale: Parameter = positive()
    domain = WHOLE_POINTS
    positive_definite = False
    alternative = "MeanMap(), which averages over all pairs of points, or RBF(MMD())"

    def choose(self, sets: PointSet) -> Self:
        return self.fill(lengthscale=lambda: typical_distance(sets) / 4)

    def structure(self) -> HostSolver:
        value = partial(best_assignment, lengthscale=self.lengthscale)
        return HostSolver(value, solver=partial(Assignment, self.lengthscale))
