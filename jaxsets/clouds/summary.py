"""A few numbers that describe a cloud: position, shape, orientation, count and spacing."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.clouds.factors import eigenvectors
from jaxsets.clouds.moments import Mean, deviations, principal_axes
from jaxsets.core.numerics import broadcasting, dot, jit, safe_divide, safe_sqrt
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD
from jaxsets.core.sets.summaries import typical
from jaxsets.ops.calls import set_function
from jaxsets.ops.sums import ROWS_PER_STEP, squared_distance

# Standard deviations within this many rounding steps of the largest count as equal.
TIE_STEPS = 128


def feature_names(dimension: int) -> list[str]:
    """The name of each entry of `features`.

    Args:
        dimension: d, the number of coordinates of each point.

    Returns:
        A list of ``d**2 + 2 * d + 3`` names.

    >>> feature_names(1)
    ['mean[0]', 'eigenvalue[0]', 'eigenvector[0][0]', 'count', 'max_distance', 'min_distance']
    """
    axes = range(dimension)
    return [
        *(f"mean[{k}]" for k in axes),
        *(f"eigenvalue[{k}]" for k in axes),
        *(f"eigenvector[{k}][{j}]" for k in axes for j in axes),
        *("count", "max_distance", "min_distance"),
    ]


def describe(x: PointSet) -> tuple[Mean, Float[Array, "_"]]:
    """The mean, and the other `features`."""
    mean, spread = deviations(x)
    widths, axes = principal_axes(spread)
    apart = -jnp.diff(widths) > TIE_STEPS * jnp.finfo(x.dtype).eps * widths[0]
    groups = jnp.cumsum(jnp.append(False, apart))
    values, vectors = _eigen(dot(spread.T, spread), widths**2, _settled(axes, groups), groups)
    count = x.count[None].astype(x.dtype)
    return mean, jnp.concatenate([values, vectors.T.ravel(), count, _extreme_distances(x)])


def feature_spreads(sets: PointSet) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's standard deviation over a batch, 0 if it is rounding; and its natural size."""
    (anchors, offsets), rest = jax.tree.map(lambda a: np.asarray(a, float), _describe_all(sets))
    spreads = np.concatenate([anchors + offsets, rest], 1).std(0)
    d, length = sets.dimension, typical(rest[:, -2])
    sizes = np.repeat([length, length**2, 1, length], [d, d, d * d + 1, 2])
    noise = TIE_STEPS * np.finfo(sets.dtype).eps * sizes
    return np.where(spreads > noise, spreads, 0), sizes


_describe_all = jit(jax.vmap(lambda x: describe(x.cleared())))


def _settled(axes: Array, groups: Array) -> Array:
    """Canonical eigenvectors, independent of rounding and of the order of the points."""
    d = len(axes)
    # Within a group of equal eigenvalues, turn to the coordinate axes as far as it allows.
    preference = dot(axes.T * jnp.arange(d, dtype=axes.dtype) / d, axes)
    blocks = jnp.where(groups[:, None] == groups, preference, 0) + jnp.diag(2 * groups)
    axes = dot(axes, eigenvectors(blocks))
    # No row or diagonal of a grid is perpendicular to this vector, so their signs are stable.
    reference = jnp.asarray(np.exp(-np.arange(d) / d), axes.dtype)
    return jnp.where(dot(reference, axes) < 0, -axes, axes)


@jax.custom_jvp
def _eigen(covariance: Array, values: Array, vectors: Array, groups: Array) -> tuple[Array, Array]:
    return values, vectors


@_eigen.defjvp
@broadcasting
def _eigen_jvp(primals: Any, tangents: Any) -> Any:
    (values, vectors), groups = _eigen(*primals), primals[3]
    change = dot(dot(vectors.T, tangents[0]), vectors)
    gaps = jnp.where(groups[:, None] == groups, 0, values - values[:, None])
    return (values, vectors), (jnp.diagonal(change), dot(vectors, safe_divide(change, gaps)))


def _extreme_distances(x: PointSet) -> Float[Array, "2"]:
    """The largest and the smallest distance, in memory linear in the number of points."""
    x = x.resized(-(-x.capacity // ROWS_PER_STEP) * ROWS_PER_STEP)
    # No comparison with NaN holds, so the padding never wins.
    points = jnp.where(x.mask[:, None], jax.lax.stop_gradient(x.points), jnp.nan)
    rows, unseen = jnp.arange(x.capacity), jnp.full(x.capacity, -jnp.inf, x.dtype)

    def raised(best: list[Array], row: Array, point: Array) -> list[Array]:
        """Each point's largest squared distance so far, and minus its smallest."""
        squares = jnp.where(rows != row, squared_distance(point, points.T), jnp.nan)
        pairs = zip((squares, -squares), best, strict=True)
        return [jnp.where(new > old, new, old) for new, old in pairs]

    def step(best: list[Array], block: tuple[Array, Array]) -> tuple[list[Array], None]:
        for row, point in zip(*block, strict=True):
            best = raised(best, row, point)
        return best, None

    blocks = rows.reshape(-1, ROWS_PER_STEP), points.reshape(-1, ROWS_PER_STEP, x.dimension)
    best = jnp.stack(jax.lax.scan(step, [unseen] * 2, blocks)[0])
    # A single point finds row 0 twice, which gives 0.
    first = best.argmax(1)
    second = jnp.stack(
        [raised([unseen] * 2, row, points[row])[k].argmax() for k, row in enumerate(first)]
    )
    return safe_sqrt(((x.points[first] - x.points[second]) ** 2).sum(1))


@set_function(CLOUD, sets=1)
def features(x: PointSet) -> Float[Array, "features"]:
    """A vector that describes a cloud's position, shape, orientation, count and spacing.

    It holds, in the order of `feature_names`:

    - the weighted mean;
    - the eigenvalues of the covariance, largest first;
    - their unit eigenvectors, each with the sign that gives it a positive product with
      ``exp(-k / d)``, k = 0 .. d - 1. Equal eigenvalues take the coordinate axes;
    - the number of points;
    - the largest and the smallest distance between two points, both 0 for a single point.

    Args:
        x: A cloud of shape ``[n, d]``, or a batch of them.

    Returns:
        An array of shape ``[*batch, d**2 + 2 * d + 3]``.

    >>> [round(value, 4) + 0 for value in features([[0.0, 0.0], [4.0, 0.0]]).tolist()]
    [2.0, 0.0, 4.0, 0.0, 1.0, 0.0, 0.0, 1.0, 2.0, 4.0, 4.0]
    """
    mean, rest = describe(x)
    return jnp.concatenate([mean.anchor + mean.offset, rest])
