"""Clouds as mean embeddings of a radial kernel, and the distance between those."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.numerics import safe_sqrt
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD
from jaxsets.ops.calls import set_function
from jaxsets.ops.pair_sums import GaussianSum, RadialSum
from jaxsets.ops.structures import induced_square

#: Gives each point a positive weight, from an ``[n, d]`` array of points.
type Weight = Callable[[Array], Array]


def probability(x: PointSet, weight: Weight | None = None) -> PointSet:
    """The cloud with masses that sum to 1, after ``weight`` has multiplied them."""
    masses = x.weights
    if weight is not None:
        # The function may be singular at the padding's zeros, so it sees a real point there.
        points = jnp.where(x.mask[:, None], x.points, x.points[jnp.argmax(x.mask)])
        masses = (masses * weight(points)).astype(x.dtype)
    # Masses near either end of the floating range would not survive their sum.
    masses = masses / masses.max()
    return PointSet.unchecked(x.points, masses / masses.sum())


def mean_embedding(lengthscale: ArrayLike, base: str, weight: Weight | None) -> RadialSum:
    """The structure of `mean_map`."""
    kind = GaussianSum if base == "gaussian" else RadialSum
    return kind(
        lengthscale, masses=lambda x: probability(x, weight).weights, base=base, unit_mass=True
    )


@set_function(CLOUD, positive=("lengthscale",), static=("base", "weight"))
def mean_map(
    x: PointSet,
    y: PointSet,
    lengthscale: ArrayLike,
    base: str = "gaussian",
    weight: Weight | None = None,
) -> Float[Array, ""]:
    r"""The inner product of two clouds' kernel mean embeddings.

    .. math:: k(X, Y) = \sum_{i, j} a_i b_j \, \phi(|x_i - y_j| / l)

    The masses a and b each sum to 1, and the Gaussian base is :math:`\phi(r) = e^{-r^2 / 2}`. See
    Smola et al. (2007).

    Args:
        x, y: Clouds of shape ``[n, d]`` and ``[m, d]``, or batches of them.
        lengthscale: l, one positive number or ``[d]`` of them.
        base: The radial kernel, one of ``"gaussian"`` (the default), ``"matern12"``,
            ``"matern32"``, ``"matern52"`` and ``"inverse_multiquadric"``.
        weight: A function from ``[n, d]`` points to ``[n]`` positive numbers, which multiply the
            masses before they are normalised. By default there is none.

    Returns:
        The kernel's value, of shape ``[*batch]``.

    >>> round(float(mean_map([[0.0, 0.0]], [[1.0, 0.0]], lengthscale=1)), 4)
    0.6065
    """
    return mean_embedding(lengthscale, base, weight)(x, y)


@set_function(CLOUD, positive=("lengthscale",), static=("base", "weight"))
def mmd_squared(
    x: PointSet,
    y: PointSet,
    lengthscale: ArrayLike,
    base: str = "gaussian",
    weight: Weight | None = None,
) -> Float[Array, ""]:
    r"""The squared maximum mean discrepancy (Gretton et al., 2012), for the `mean_map` k.

    .. math:: \mathrm{MMD}^2(X, Y) = k(X, X) + k(Y, Y) - 2 k(X, Y)

    Each point is also paired with itself, so this is the biased estimate.

    Args:
        x, y: Clouds of shape ``[n, d]`` and ``[m, d]``, or batches of them.
        lengthscale: l, one positive number or ``[d]`` of them.
        base: The radial kernel, as in `mean_map`. By default ``"gaussian"``.
        weight: A function that reweights the points, as in `mean_map`. By default there is none.

    Returns:
        The squared distance, of shape ``[*batch]``.

    >>> round(float(mmd_squared([[0.0, 0.0]], [[1.0, 0.0]], lengthscale=1)), 4)
    0.7869
    """
    return induced_square(mean_embedding(lengthscale, base, weight), x, y)


@set_function(CLOUD, positive=("lengthscale",), static=("base", "weight"))
def mmd(
    x: PointSet,
    y: PointSet,
    lengthscale: ArrayLike,
    base: str = "gaussian",
    weight: Weight | None = None,
) -> Float[Array, ""]:
    r"""The maximum mean discrepancy (Gretton et al., 2012), for the `mean_map` k.

    .. math:: \mathrm{MMD}(X, Y) = \sqrt{k(X, X) + k(Y, Y) - 2 k(X, Y)}

    Args:
        x, y: Clouds of shape ``[n, d]`` and ``[m, d]``, or batches of them.
        lengthscale: l, one positive number or ``[d]`` of them.
        base: The radial kernel, as in `mean_map`. By default ``"gaussian"``.
        weight: A function that reweights the points, as in `mean_map`. By default there is none.

    Returns:
        The distance, of shape ``[*batch]``. Where it is 0, so is its gradient.

    >>> round(float(mmd([[0.0, 0.0]], [[1.0, 0.0]], lengthscale=1)), 4)
    0.8871
    """
    return safe_sqrt(mmd_squared(x, y, lengthscale, base, weight))
