"""Heat flow from a diagram's points, and the scale-space kernel (Reininghaus et al.)."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, ScalarLike

from jaxsets.core.numerics import exact_sum, one_minus_exp, safe_sqrt
from jaxsets.core.parameters import Module
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import DIAGRAM
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.ops.calls import set_function
from jaxsets.ops.grid import Bumps
from jaxsets.ops.sums import field, rated_sum, squared_distance

#: Gives each bar a weight, from an array of lifetimes.
type Weight = Callable[[Array], Array]


def lifetimes(f: PointSet) -> Float[Array, "n"]:
    """Death minus birth."""
    return f.points[..., 1] - f.points[..., 0]


def weighted(f: PointSet, weight: Weight | None) -> PointSet:
    """The diagram with each mass multiplied by the weight of its bar's lifetime."""
    if weight is None:
        return f
    # A weight such as log or a root is singular at the padding's lifetime of 0.
    factors = weight(jnp.where(f.mask, lifetimes(f), 1))
    return PointSet.unchecked(f.points, jnp.where(f.mask, f.weights * factors, 0).astype(f.dtype))


def mirrored_gaussian(p: Array, q: Array, rate: Array) -> Array:
    """``exp(-rate |p - q|^2)`` minus the same for the mirror image of p."""
    # The mirror term as a factor: subtracting it would cancel for short bars.
    mirror = one_minus_exp((2 * rate * (p[1] - p[0])) * (q[1] - q[0]))
    return jnp.exp(squared_distance(p, q, -rate)) * mirror


def heat_product(f: PointSet, g: PointSet, sigma: Array) -> Float[Array, ""]:
    """`scale_space` for diagrams that are checked and weighted already."""
    rate = 1 / (8 * sigma)
    return rated_sum(mirrored_gaussian, rate, f, g) * rate / jnp.pi


class HeatTerm(Module):
    """What one pair of bars adds to `heat_product`."""

    sigma: Any

    def __call__(self, p: Array, q: Array) -> Array:
        rate = 1 / (8 * self.sigma)
        return mirrored_gaussian(p, q, rate) * (rate / jnp.pi)


def heat_bumps(f: PointSet, sigma: Array) -> Bumps:
    """The heat embedding along and across the diagonal, where the mirror is one axis."""
    births, deaths = f.points.T
    along, across = exact_sum(deaths, births), exact_sum(deaths, -births)
    centres, residuals = (jnp.stack(pair, -1) for pair in zip(along, across, strict=True))
    width, height = jnp.full(2, jnp.sqrt(8 * sigma)), jax.lax.rsqrt(8 * jnp.pi * sigma)
    return Bumps(centres, residuals, f.weights, width, height, mirrored=True)


@set_function(DIAGRAM, sets=1, positive=("sigma",), static=("weight",))
def heat(
    f: PointSet, at: Float[ArrayLike, "*places 2"], sigma: ScalarLike, weight: Weight | None = None
) -> Float[Array, "*places"]:
    r"""The heat at the places ``at`` after time ``sigma``, with the diagonal held at zero.

    .. math:: \Psi(x) = \frac{1}{4\pi\sigma} \sum_p e^{-|x-p|^2/4\sigma} - e^{-|x-\bar p|^2/4\sigma}

    >>> [round(float(v), 4) for v in heat([[0.0, 1.0]], [[0.0, 1.0], [0.5, 0.5]], sigma=0.5)]
    [0.1006, 0.0]
    """
    at = jnp.asarray(at)
    if at.shape[-1:] != (2,):
        raise ValueError(f"at has shape {at.shape}, but must be [..., 2].")
    places, rate = at.reshape(-1, 2), 1 / (4 * jnp.asarray(sigma))
    # The heat is odd about the diagonal, and below it the mirror factor would overflow.
    below = places[:, 1] < places[:, 0]
    places = jnp.where(below[:, None], places[:, ::-1], places)
    values = field(lambda p, q: mirrored_gaussian(p, q, rate), weighted(f, weight), places)
    return (jnp.where(below, -values, values) * rate / jnp.pi).reshape(at.shape[:-1])


@set_function(DIAGRAM, positive=("sigma",), static=("weight",))
def scale_space(
    f: PointSet, g: PointSet, sigma: ScalarLike, weight: Weight | None = None
) -> Float[Array, ""]:
    r"""Inner product of two diagrams' heat embeddings at scale ``sigma``.

    .. math:: \frac{1}{8\pi\sigma} \sum_{p, q} e^{-|p-q|^2/8\sigma} - e^{-|p-\bar q|^2/8\sigma}

    ``weight``, a function of the lifetime, multiplies each point's mass.

    >>> bar = [[0.0, 1.0]]
    >>> round(float(scale_space(bar, bar, sigma=0.5)), 4)
    0.0313
    """
    return heat_product(weighted(f, weight), weighted(g, weight), jnp.asarray(sigma))


@set_function(DIAGRAM, positive=("sigma",), static=("weight",))
def scale_space_distance(
    f: PointSet, g: PointSet, sigma: ScalarLike, weight: Weight | None = None
) -> Float[Array, ""]:
    """The L2 distance between two diagrams' heat embeddings.

    >>> round(float(scale_space_distance([[0.0, 1.0]], [], sigma=0.5)), 4)
    0.1769
    """
    a, b, sigma = weighted(f, weight), weighted(g, weight), jnp.asarray(sigma)
    squared = heat_product(a, a, sigma) + heat_product(b, b, sigma) - 2 * heat_product(a, b, sigma)
    return safe_sqrt(zero_if_equal(squared, fingerprint(f), fingerprint(g)))
