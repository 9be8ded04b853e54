"""The optimal assignment similarity, by SciPy's solver."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from jaxsets.clouds.host import Cloud, solve_on_host
from jaxsets.clouds.mean_maps import lengthscales
from jaxsets.numerics import poison
from jaxsets.primitives.calls import set_function
from jaxsets.sets import PointSet
from jaxsets.sets.domains import WHOLE_POINTS


def best_assignment(x: PointSet, y: PointSet, lengthscale: ArrayLike) -> Float[Array, ""]:
    """`optimal_assignment` for sets with clear padding."""
    widths = jnp.broadcast_to(lengthscales(lengthscale, x.dimension), x.dimension)
    rows, columns, used = solve_on_host(_solve, x, y, widths, (min(x.capacity, y.capacity), 3)).T
    gaps = jnp.where(
        used[:, None] > 0, x.points[rows.astype(int)] - y.points[columns.astype(int)], 0
    )
    value = (used * jnp.exp(-((gaps / widths) ** 2).sum(1) / 2)).sum()
    return poison(value, jnp.isnan(x.weights.sum() + y.weights.sum()))


def _solve(x: Cloud, y: Cloud, widths: np.ndarray, matches: np.ndarray) -> None:
    """Write rows of (point of x, point of y, 1)."""
    squares = cdist(x.points / widths, y.points / widths, "sqeuclidean")
    # Relative to the closest pair, so that far-apart sets are still told apart.
    i, j = linear_sum_assignment(-np.exp((squares.min() - squares) / 2))
    matches[: len(i), 0], matches[: len(i), 1], matches[: len(i), 2] = x.rows[i], y.rows[j], 1


@set_function(WHOLE_POINTS, positive=("lengthscale",))
def optimal_assignment(x: PointSet, y: PointSet, lengthscale: ArrayLike) -> Float[Array, ""]:
    r"""The best one-to-one match of the smaller set into the larger. It calls SciPy on the host.

    .. math:: k(X, Y) = \max_\pi \sum_i e^{-|x_i - y_{\pi(i)}|^2 / 2 l^2}

    It is not positive definite. Weights must be 0 or 1, and an empty set gives 0.

    >>> round(float(optimal_assignment([[0.0], [5.0]], [[5.0], [9.0], [1.0]], lengthscale=1)), 4)
    1.6065
    """
    return best_assignment(x, y, lengthscale)
