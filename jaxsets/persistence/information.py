"""The Fisher information distance between diagrams (Le and Yamada)."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, ScalarLike

from jaxsets.core.numerics import dot, safe_divide, safe_sqrt
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import GRADED_DIAGRAM
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.ops.calls import set_function
from jaxsets.ops.structures import Direct
from jaxsets.ops.sums import ROWS_PER_SUM
from jaxsets.persistence.diffusion import lifetimes


class Densities(NamedTuple):
    """One diagram's Gaussian sums at some bars (row 0) and their diagonal projections (row 1).

    The Gaussians are centred on its bars in ``bars``, and on their projections in ``feet``.
    """

    bars: Float[Array, "2 n"]
    feet: Float[Array, "2 n"]
    #: ``bars - feet``, with the digits that the subtraction would lose for short bars.
    excess: Float[Array, "2 n"]


class Smoothed(NamedTuple):
    """A diagram, and its densities at its own bars."""

    diagram: PointSet
    own: Densities


def _densities(f: PointSet, g: PointSet, bandwidth: ArrayLike) -> tuple[Densities, Densities]:
    """The densities of f at the bars of g, and those of g at the bars of f."""
    rate = 0.5 / jnp.asarray(bandwidth)

    def sums(rows: PointSet) -> tuple[Array, Array]:
        # A Gaussian separates along and across the diagonal, and projections lie at 0 across it.
        births, deaths = ((rows.points[:, k, None] - g.points[:, k]) * rate for k in range(2))
        along = jnp.exp(-((births + deaths) ** 2))
        near = jnp.exp(-2 * (births**2 + deaths**2))
        mirrored = near * -jnp.expm1(jnp.outer(-2 * rate * lifetimes(rows), rate * lifetimes(g)))

        def against(x: PointSet, along: Array, near: Array, mirrored: Array) -> Array:
            lift = -((lifetimes(x) * rate) ** 2)
            factors = x.weights * jnp.stack([jnp.ones_like(lift), jnp.exp(lift), jnp.expm1(lift)])
            masses = x.weights[None]
            return jnp.concatenate([dot(factors, along), dot(masses, near), dot(masses, mirrored)])

        return against(rows, along, near, mirrored), against(g, along.T, near.T, mirrored.T)

    def gather(at: PointSet, sums: Array) -> Densities:
        along, lifted, drop, near, mirrored = sums
        fade = jnp.exp(-((lifetimes(at) * rate) ** 2))
        values = [near, lifted, fade * along, along, mirrored + fade * drop, drop]
        return Densities(*jnp.stack(values).reshape(3, 2, -1))

    steps = -(-f.capacity // ROWS_PER_SUM)
    if steps == 1:
        at_g, at_f = sums(f)
    else:
        padded = f.resized(steps * -(-f.capacity // steps))
        blocks = jax.tree.map(lambda a: a.reshape(steps, -1, *a.shape[1:]), padded)
        at_g, at_f = jax.lax.map(jax.checkpoint(sums), blocks)
        at_g, at_f = at_g.sum(0), jnp.hstack(at_f)[:, : f.capacity]
    return gather(g, at_g), gather(f, at_f)


def smoothed(f: PointSet, bandwidth: ArrayLike) -> Smoothed:
    """A diagram with its densities at its own bars, which every pair reuses."""
    if jnp.ndim(bandwidth):
        raise ValueError(f"bandwidth must be one number, not of shape {jnp.shape(bandwidth)}.")
    return Smoothed(f, _densities(f, f, bandwidth)[0])


def fisher_angle(a: Smoothed, b: Smoothed, bandwidth: ArrayLike) -> Float[Array, ""]:
    """`fisher` for two smoothed diagrams."""
    f, g = a.diagram, b.diagram
    at_g, at_f = _densities(f, g, bandwidth)
    first, second = Densities(*map(_join, a.own, at_g)), Densities(*map(_join, at_f, b.own))
    masses = _join(f.weights, g.weights)
    r, s, gap = first.bars + second.feet, second.bars + first.feet, first.excess - second.excess
    total_r, total_s, total_gap = ((masses * values).sum() for values in (r, s, gap))
    r, s = safe_divide(r, total_r), safe_divide(s, total_s)
    gap = safe_divide(gap - total_gap * (r + s) / 2, (total_r + total_s) / 2)
    # The angle from its chord: the arccos of a sum close to 1 would lose half the digits.
    chords = safe_divide(gap, safe_sqrt(r) + safe_sqrt(s))
    return 2 * jnp.arcsin(safe_sqrt((masses * chords**2).sum()) / 2)


def _join(left: Array, right: Array) -> Array:
    return jnp.concatenate([left, right], -1)


def fisher_information(bandwidth: ScalarLike) -> Direct:
    """The structure of `fisher`."""
    return Direct(
        partial(fisher_angle, bandwidth=bandwidth),
        partial(smoothed, bandwidth=bandwidth),
        pair_cost=lambda n, m, d: 4 * n * m,
        thread_safe=True,
    )


@set_function(GRADED_DIAGRAM, positive=("bandwidth",), order=1)
def fisher(f: PointSet, g: PointSet, bandwidth: ScalarLike) -> Float[Array, ""]:
    r"""The Fisher information distance between smoothed diagrams (Le and Yamada, 2018).

    .. math:: d(F, G) = \arccos \sum_x \sqrt{r(x) s(x)}

    Each diagram gains the other's projections on the diagonal. r and s are their sums of Gaussians
    at all the points x of both, scaled to sum to 1.

    Args:
        f, g: Diagrams of shape ``[n, 2]`` and ``[m, 2]``, or batches of them.
        bandwidth: The standard deviation of the Gaussians, one positive number.

    Returns:
        The distance, between 0 and :math:`\pi/2`, of shape ``[*batch]``.

    >>> round(float(fisher([[0, 2]], [], bandwidth=1)), 4)
    0.4804
    """
    angle = fisher_information(bandwidth)(f, g)
    return zero_if_equal(angle, fingerprint(f), fingerprint(g))
