"""The optimal assignment similarity, by SciPy's solver."""

import math

import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, ArrayLike, Float

from jaxsets.clouds.transport import CloudSolver
from jaxsets.core.numerics import nan_where
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import WHOLE_POINTS
from jaxsets.ops.calls import set_function
from jaxsets.ops.host_calls import solved_flows, solved_value
from jaxsets.ops.pair_sums import check_lengthscale
from jaxsets.ops.solvers import Flows


class Assignment(CloudSolver):
    """The one-to-one match with the largest sum of Gaussians."""

    def __init__(self, lengthscale: ArrayLike) -> None:
        self.lengthscale = lengthscale

    @property
    def in_range(self) -> bool:
        return bool((np.asarray(self.lengthscale) > 0).all())

    def prepare(self, points: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        check_lengthscale(self.lengthscale, points.shape[1])
        return points / (2**0.5 * np.asarray(self.lengthscale, float))

    def value(self, a: np.ndarray, b: np.ndarray) -> float:
        gains = np.exp(-scipy.spatial.distance.cdist(a, b, "sqeuclidean"))
        return math.fsum(gains[scipy.optimize.linear_sum_assignment(gains, True)].tolist())

    def flows(self, a: np.ndarray, b: np.ndarray) -> Flows | None:
        squares = scipy.spatial.distance.cdist(a, b, "sqeuclidean")
        # Relative to the closest pair, so that far-apart sets still have the right gradient.
        if not np.isfinite(closest := squares.min(initial=np.inf)):
            return None
        return Flows(*scipy.optimize.linear_sum_assignment(np.exp(closest - squares), True))


def best_assignment(x: PointSet, y: PointSet, lengthscale: ArrayLike) -> Float[Array, ""]:
    """`optimal_assignment` for checked sets whose padding is zero."""
    check_lengthscale(lengthscale, x.dimension)
    return solved_value(Assignment, _from_moves, x, y, jnp.squeeze(lengthscale))


def _from_moves(x: PointSet, y: PointSet, widths: Array) -> Float[Array, ""]:
    rows, columns, used, _ = solved_flows(Assignment, x, y, widths)
    gaps = jnp.where(used[:, None] > 0, x.points[rows] - y.points[columns], 0)
    value = (used * jnp.exp(-((gaps / widths) ** 2).sum(1) / 2)).sum()
    return nan_where(value, jnp.isnan(x.weights.sum() + y.weights.sum()))


@set_function(WHOLE_POINTS, positive=("lengthscale",), solver=Assignment)
def optimal_assignment(x: PointSet, y: PointSet, lengthscale: ArrayLike) -> Float[Array, ""]:
    r"""The similarity of the best one-to-one match of the smaller set into the larger.

    .. math:: k(X, Y) = \max_\pi \sum_i e^{-|x_i - y_{\pi(i)}|^2 / 2 l^2}

    It is not positive definite. SciPy finds the match on the host, and derivatives hold it fixed.
    See Fröhlich et al. (2005).

    Args:
        x, y: Sets of shape ``[n, d]`` and ``[m, d]``, or batches of them. Weights must be 0 or 1.
        lengthscale: l, one positive number or ``[d]`` of them.

    Returns:
        The similarity, of shape ``[*batch]``. It is 0 if a set is empty.

    >>> round(float(optimal_assignment([[0.0], [5.0]], [[5.0], [9.0], [1.0]], lengthscale=1)), 4)
    1.6065
    """
    return best_assignment(x, y, lengthscale)
