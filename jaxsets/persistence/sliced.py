"""The sliced Wasserstein distance between diagrams (Carriere, Cuturi and Oudot)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxsets.numerics import poison
from jaxsets.persistence.arguments import check_arguments
from jaxsets.persistence.networks import merge_columns, sort_columns
from jaxsets.primitives.calls import set_function
from jaxsets.primitives.directions import unit_vectors
from jaxsets.sets import PointSet
from jaxsets.sets.domains import WHOLE_DIAGRAM


class Slices(NamedTuple):
    """A diagram's sorted projections, measured from a point on the diagonal. Padding is inf."""

    origin: Float[Array, ""]
    bars: Float[Array, "n directions"]  #: rising
    feet: Float[Array, "n"]  #: the bars' midpoints, falling
    gains: Float[Array, "directions"]  #: the projections of (1, 1)


def slices(f: PointSet, directions: Any) -> Slices:
    """The work for one diagram."""
    directions = unit_vectors(directions, 2, f.dtype)
    # Reversing a direction changes nothing, and then the midpoints have one order for all.
    lines = jnp.where(directions.sum(1, keepdims=True) < 0, -directions, directions)
    births, deaths = f.points.T
    live = deaths > births
    # The shortest bars are the ones whose digits a distant origin would take.
    origin = jax.lax.stop_gradient(births[jnp.where(live, deaths - births, jnp.inf).argmin()])
    along, across = jnp.append(lines.sum(1), 1), jnp.append(lines[:, 1], 0.5)
    projections = (births - origin)[:, None] * along + (deaths - births)[:, None] * across
    ranked = sort_columns(jnp.where(live[:, None], projections, jnp.inf))
    bad = jnp.isnan(f.weights[0]) | ~jnp.isfinite(lines).all()
    return Slices(poison(origin, bad), ranked[:, :-1], ranked[::-1, -1], along[:-1])


def sliced_distance(a: Slices, b: Slices) -> Float[Array, ""]:
    """The work for one pair: two merges for each direction, and no sort."""
    empty = (a.feet[-1] == jnp.inf) | (b.feet[-1] == jnp.inf)
    shift = jnp.where(empty, 0, b.origin - a.origin)

    def on_lines(feet: Array) -> Array:
        live = feet[:, None] < jnp.inf
        return jnp.where(live, jnp.where(live, feet[:, None], 0) * a.gains, jnp.inf)

    first = merge_columns(a.bars, on_lines(b.feet + shift))
    second = merge_columns(b.bars + shift * a.gains, on_lines(a.feet))
    gaps = jnp.where((first < jnp.inf) & (first != second), first - second, 0)
    return poison(jnp.abs(gaps).sum(0).mean(), jnp.isnan(a.origin + b.origin))


@set_function(WHOLE_DIAGRAM, static=("directions",), check=check_arguments)
def sliced_wasserstein(
    f: PointSet, g: PointSet, directions: int | Float[ArrayLike, "M 2"] = 50
) -> Float[Array, ""]:
    r"""The mean over directions of the 1-D transport cost, with the diagonal to even the masses.

    .. math:: \frac1M \sum_\theta \big| \mathrm{sort}\,\theta^T (F \cup \Delta G)
              - \mathrm{sort}\,\theta^T (G \cup \Delta F) \big|_1

    A count stands for the angles :math:`-\pi/2 + i\pi/M`. Vectors are scaled to length 1.

    >>> round(float(sliced_wasserstein([[0, 2]], [], directions=4)), 4)
    0.8536
    """
    return sliced_distance(slices(f, directions), slices(g, directions))
