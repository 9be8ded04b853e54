"""Kernels that are a sum over all pairs of points."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.numerics import Values, namespace, one_minus_exp
from jaxsets.core.sets import PointSet
from jaxsets.ops.radial import radial_curve, radial_sum
from jaxsets.ops.structures import Embedding, Structure
from jaxsets.ops.sums import (
    UNROLLED_DIMENSIONS,
    Term,
    pair_sum,
    rated_sum,
    squared_distance,
    squared_distances,
)

FEW_POINTS = 32

type Masses = Callable[[PointSet], Float[Array, "n"]]


@dataclass(frozen=True, eq=False, kw_only=True)
class PointPairs(Structure):
    """``sum_ij m_i m_j term(x_i, y_j)``, for the ``masses`` m. A subclass gives the `term`."""

    masses: Masses | None = None
    thread_safe: bool = True

    def term(self, p: Array, q: Array) -> Array:
        """The summand. The first axis holds the coordinates, and the others broadcast."""
        raise NotImplementedError

    def embed(self, x: PointSet) -> PointSet:
        if self.masses is None:
            return x
        return PointSet.unchecked(x.points, jnp.where(x.mask, self.masses(x), 0).astype(x.dtype))

    def compare(self, a: PointSet, b: PointSet) -> Float[Array, ""]:
        return pair_sum(self.term, a, b)


@dataclass(frozen=True, eq=False)
class PairSum(PointPairs):
    """``sum_ij m_i m_j summand(x_i, y_j)``. On a CPU its matrix needs hardly any padding.

    Args:
        summand: A symmetric function of two points. Their first axis holds the coordinates, and
            it must work elementwise on any further axes, which broadcast.
        masses: From one set to the mass m of each point. By default it is the point's weight.
    """

    summand: Term

    def term(self, p: Array, q: Array) -> Array:
        # With equal ranks, ``p - q`` pairs up the coordinates as ``p[k] - q[k]`` does.
        rank = max(p.ndim, q.ndim)
        p, q = (jnp.expand_dims(z, range(1, 1 + rank - z.ndim)) for z in (p, q))
        return self.summand(p, q)


@dataclass(frozen=True, eq=False)
class RadialSum(PointPairs):
    """The sum of a radial profile, named by ``base``, of the distance in units of ``width``."""

    width: ArrayLike
    _: KW_ONLY
    base: str = "gaussian"
    #: Whether every set's masses sum to 1. Distances then keep their digits at any width.
    unit_mass: bool = False

    def widths(self, dimension: int) -> Values:
        """One number, or one for each coordinate."""
        check_lengthscale(self.width, dimension)
        return namespace(self.width).asarray(self.width).squeeze()

    def term(self, p: Array, q: Array, lowered: Literal[True] | None = None) -> Array:
        """With ``lowered``, the summand less 1, which keeps its digits where it is near 1."""
        return radial_curve(self.base, squared_distance(p, q, self._rates(len(p))), lowered)

    def compare(self, a: PointSet, b: PointSet, lowered: Array | None = None) -> Float[Array, ""]:
        return radial_sum(self.base, a, b, self._rates(a.dimension), lowered)

    def embed_with_norm(self, x: PointSet) -> Embedding:
        if not self.unit_mass:
            return super().embed_with_norm(x)
        a = self.embed(x)
        if a.capacity > FEW_POINTS or a.dimension > UNROLLED_DIMENSIONS:
            return a, *jax.vmap(partial(self.compare, a, a))(jnp.array([False, True]))
        # A loop would be slow to compile, and gains little on work that is done once for each set.
        t = squared_distances(a.points, a.points, self._rates(a.dimension))
        masses = a.weights[:, None] * a.weights
        return a, *((masses * radial_curve(self.base, t, low)).sum(0).sum() for low in (None, True))

    def squared_distance(self, a: Embedding, b: Embedding) -> Float[Array, ""]:
        if not self.unit_mass:
            return super().squared_distance(a, b)
        # Where the terms are near 1, taking 1 from each changes nothing but the rounding.
        wide = a[1] + b[1] > 1
        return jnp.where(wide, a[2] + b[2], a[1] + b[1]) - 2 * self.compare(a[0], b[0], wide)

    def _rates(self, dimension: int) -> Array:
        return jnp.asarray(self.widths(dimension)) ** -2


@dataclass(frozen=True, eq=False)
class GaussianSum(RadialSum):
    """``sum_ij m_i m_j exp(-|x_i - y_j|^2 / (2 width^2))``.

    In up to three dimensions its matrix is one product of features on a grid, where that is faster.

    Args:
        width: One number, or one for each coordinate.
        masses: From one set to the mass m of each point. By default it is the point's weight.
    """


@dataclass(frozen=True, eq=False)
class MirroredGaussianSum(GaussianSum):
    """For diagrams: each bar has a mirror image across the diagonal, with a negative mass.

    The Gaussians are normal densities, so the sum is divided by ``2 pi width^2``.
    """

    def term(self, p: Array, q: Array, lowered: Literal[True] | None = None) -> Array:
        return mirrored_gaussian(p, q, self._rates(2) / 2)

    def compare(self, a: PointSet, b: PointSet, lowered: Array | None = None) -> Float[Array, ""]:
        return rated_sum(mirrored_gaussian, self._rates(2) / 2, a, b)


def mirrored_gaussian(p: Array, q: Array, rate: Array) -> Array:
    """The normal density ``rate / pi exp(-rate |p - q|^2)``, minus that of p's mirror image."""
    # The mirror term as a factor: subtracting it would cancel for short bars.
    mirror = one_minus_exp((2 * rate * (p[1] - p[0])) * (q[1] - q[0]))
    return jnp.exp(squared_distance(p, q, -rate)) * mirror * (rate / jnp.pi)


def check_lengthscale(lengthscale: ArrayLike, dimension: int) -> None:
    """Refuse all but one number, or one for each coordinate."""
    if getattr(lengthscale, "shape", ()) not in ((), (1,), (dimension,)):
        raise ValueError(
            f"lengthscale has shape {jnp.shape(lengthscale)}, but the points have {dimension} "
            "coordinates. Give one number, or one for each."
        )
