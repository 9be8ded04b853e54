"""Clouds as mean embeddings of a radial kernel, and the distance between those."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.numerics import safe_sqrt
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.ops.calls import set_function
from jaxsets.ops.grid import Bumps
from jaxsets.ops.radial import radial_sum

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


def check_lengthscale(lengthscale: ArrayLike, dimension: int) -> None:
    """Refuse all but one number, or one for each coordinate."""
    if getattr(lengthscale, "shape", ()) not in ((), (1,), (dimension,)):
        raise ValueError(
            f"lengthscale has shape {jnp.shape(lengthscale)}, but the points have {dimension} "
            "coordinates. Give one number, or one for each."
        )


def lengthscales(lengthscale: ArrayLike, dimension: int) -> Array:
    """One number, or one for each coordinate."""
    check_lengthscale(lengthscale, dimension)
    return jnp.squeeze(jnp.asarray(lengthscale))


def mean_product(x: PointSet, y: PointSet, lengthscale: ArrayLike, base: str) -> Float[Array, ""]:
    """`mean_map` for clouds that are probabilities already."""
    return radial_sum(base, x, y, lengthscales(lengthscale, x.dimension) ** -2)


def mean_bumps(x: PointSet, lengthscale: ArrayLike) -> Bumps:
    """A probability as a sum of Gaussians."""
    width = jnp.broadcast_to(lengthscales(lengthscale, x.dimension), x.dimension)
    return Bumps(x.points, jnp.zeros_like(x.points), x.weights, width)


class Embedding(NamedTuple):
    """A probability with its mean map against itself: as it is, and minus 1."""

    cloud: PointSet
    own: Float[Array, ""]
    lowered: Float[Array, ""]


def embedding(x: PointSet, lengthscale: ArrayLike, base: str) -> Embedding:
    """The part of `mmd_squared` that needs only one probability."""
    rates = lengthscales(lengthscale, x.dimension) ** -2
    sums = jax.vmap(lambda lowered: radial_sum(base, x, x, rates, lowered))
    return Embedding(x, *sums(jnp.array([False, True])))


def discrepancy(a: Embedding, b: Embedding, lengthscale: ArrayLike, base: str) -> Float[Array, ""]:
    """`mmd_squared` for two embeddings."""
    # With a wide lengthscale every term is near 1. Taking 1 from each leaves the result its digits.
    wide = a.own + b.own > 1
    rates = lengthscales(lengthscale, a.cloud.dimension) ** -2
    across = radial_sum(base, a.cloud, b.cloud, rates, wide)
    return jnp.where(wide, a.lowered + b.lowered, a.own + b.own) - 2 * across


@set_function(CLOUD, positive=("lengthscale",), static=("base", "weight"))
def mean_map(
    x: PointSet,
    y: PointSet,
    lengthscale: ArrayLike,
    base: str = "gaussian",
    weight: Weight | None = None,
) -> Float[Array, ""]:
    r"""The mean of a radial kernel over all pairs of points.

    .. math:: k(X, Y) = \sum_{i, j} a_i b_j e^{-|x_i - y_j|^2 / 2 l^2}

    ``lengthscale`` is one number or one for each coordinate. ``base`` is ``"gaussian"``,
    ``"matern12"``, ``"matern32"``, ``"matern52"`` or ``"inverse_multiquadric"``. ``weight``, a
    function of ``[n, d]`` points, multiplies the masses before they are normalised.

    >>> round(float(mean_map([[0.0, 0.0]], [[1.0, 0.0]], lengthscale=1)), 4)
    0.6065
    """
    return mean_product(probability(x, weight), probability(y, weight), lengthscale, base)


@set_function(CLOUD, positive=("lengthscale",), static=("base", "weight"))
def mmd_squared(
    x: PointSet,
    y: PointSet,
    lengthscale: ArrayLike,
    base: str = "gaussian",
    weight: Weight | None = None,
) -> Float[Array, ""]:
    """``k(x, x) + k(y, y) - 2 k(x, y)`` for the `mean_map` k.

    >>> round(float(mmd_squared([[0.0, 0.0]], [[1.0, 0.0]], lengthscale=1)), 4)
    0.7869
    """
    a, b = (embedding(probability(z, weight), lengthscale, base) for z in (x, y))
    return zero_if_equal(discrepancy(a, b, lengthscale, base), fingerprint(x), fingerprint(y))


@set_function(CLOUD, positive=("lengthscale",), static=("base", "weight"))
def mmd(
    x: PointSet,
    y: PointSet,
    lengthscale: ArrayLike,
    base: str = "gaussian",
    weight: Weight | None = None,
) -> Float[Array, ""]:
    """The maximum mean discrepancy: the root of `mmd_squared`.

    >>> round(float(mmd([[0.0, 0.0]], [[1.0, 0.0]], lengthscale=1)), 4)
    0.8871
    """
    return safe_sqrt(mmd_squared(x, y, lengthscale, base, weight))
