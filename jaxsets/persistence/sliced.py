"""The sliced Wasserstein distance between diagrams (Carriere, Cuturi and Oudot)."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.numerics import nan_where
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import WHOLE_GRADED_DIAGRAM
from jaxsets.core.sets.identity import fingerprint
from jaxsets.ops import double_floats
from jaxsets.ops.batching import in_tiles
from jaxsets.ops.branches import for_whole_batch
from jaxsets.ops.calls import set_function
from jaxsets.ops.directions import unit_vectors
from jaxsets.ops.double_floats import DoubleFloat
from jaxsets.ops.norms import norm
from jaxsets.ops.sorting_networks import merge_columns, merge_in_loop, sort_columns
from jaxsets.persistence.arguments import check_arguments
from jaxsets.persistence.sliced_solver import RESOLVED, Sorter


class SortedProjections(NamedTuple):
    """A diagram's sorted projections, ``[n, directions]`` with twice the digits. Padding is inf."""

    bars: DoubleFloat  #: rising
    feet: DoubleFloat  #: falling
    gains: Float[Array, "directions"]  #: the projections of (1, 1)
    origin: Float[Array, ""]  #: the birth of the shortest bar
    extent: Float[Array, ""]  #: the norm of all births and deaths, measured from there
    size: Float[Array, ""]
    identity: Array


def slices(f: PointSet, directions: Any) -> SortedProjections:
    """The work for one diagram."""
    directions = unit_vectors(directions, 2, f.dtype)
    # Reversing a direction changes nothing, and then the midpoints have one order for all.
    lines = jnp.where(directions.sum(1, keepdims=True) < 0, -directions, directions)
    births, deaths = f.points.T
    live = deaths > births
    # The last column holds the midpoints.
    along, across = jnp.append(lines.sum(1), 1), jnp.append(lines[:, 1], 0.5)
    start, end = DoubleFloat.of(births[:, None]), DoubleFloat.of(deaths[:, None])
    spans = double_floats.add(end, DoubleFloat.of(-start.high))
    projections = double_floats.add(
        double_floats.scale(start, along), double_floats.scale(spans, across)
    )
    ranked = sort_columns(_padded(projections, live[:, None]))
    midpoints = jax.tree.map(lambda a: a[::-1, -1:], ranked)
    present = midpoints.high < jnp.inf
    feet = double_floats.scale(
        jax.tree.map(lambda a: jnp.where(present, a, 0), midpoints), along[:-1]
    )

    origin = births[jnp.where(live, deaths - births, jnp.inf).argmin()]
    extent = norm(jnp.where(live[:, None], jnp.abs(f.points - origin), 0).ravel(), 2)
    bad = jnp.isnan(f.weights[0]) | ~jnp.isfinite(lines).all()
    place = along[:-1], nan_where(origin, bad), extent, live.sum().astype(f.dtype)
    bars = jax.tree.map(lambda a: a[:, :-1], ranked)
    return SortedProjections(
        bars, _padded(feet, present), *jax.lax.stop_gradient(place), fingerprint(f)
    )


def _padded(values: DoubleFloat, live: Array) -> DoubleFloat:
    return DoubleFloat(jnp.where(live, values.high, jnp.inf), jnp.where(live, values.low, 0))


def sliced_distance(a: SortedProjections, b: SortedProjections) -> Float[Array, ""]:
    """The work for one pair: two merges for each direction, and no sort."""
    return in_tiles(_merged_distance, 4 * (a.bars.high.size + b.bars.high.size))(a, b)


def _merged_distance(a: SortedProjections, b: SortedProjections) -> Float[Array, ""]:
    origin = jnp.where(a.size > 0, a.origin, b.origin)
    sides = a.bars, b.feet, b.bars, a.feet
    rounded = [(x.high - origin * a.gains) + x.low for x in sides]
    first, second = merge_columns(*rounded[:2]), merge_columns(*rounded[2:])
    rough = _mean_gap(first, first - second)
    # Where long bars nearly cancel, or the diagrams nearly agree, merge again with all the digits.
    extent = a.extent + b.extent + jnp.sqrt(b.size) * jnp.abs(b.origin - origin)
    blurred = rough < RESOLVED[rough.dtype.itemsize] * extent
    blurred = for_whole_batch(blurred & (a.identity != b.identity).any())
    value = jax.lax.cond(blurred, partial(jax.checkpoint(_precise), *sides), lambda: rough)
    return nan_where(value, jnp.isnan(a.origin + b.origin))


def _precise(*sides: DoubleFloat) -> Float[Array, ""]:
    first, second = merge_in_loop(*sides[:2]), merge_in_loop(*sides[2:])
    return _mean_gap(first.high, (first.high - second.high) + (first.low - second.low))


def _mean_gap(ranked: Array, gaps: Array) -> Float[Array, ""]:
    return jnp.abs(jnp.where((ranked < jnp.inf) & (gaps != 0), gaps, 0)).sum(0).mean()


@set_function(
    WHOLE_GRADED_DIAGRAM, static=("directions",), check=check_arguments, solver=Sorter, order=1
)
def sliced_wasserstein(
    f: PointSet, g: PointSet, directions: int | Float[ArrayLike, "M 2"] = 50
) -> Float[Array, ""]:
    r"""The sliced Wasserstein distance between diagrams (Carriere, Cuturi and Oudot, 2017).

    Each diagram gains the other's projections on the diagonal, so that both have the same mass.

    .. math:: \frac1M \sum_\theta \big| \mathrm{sort}\,\theta^T (F \cup \Delta G)
              - \mathrm{sort}\,\theta^T (G \cup \Delta F) \big|_1

    Args:
        f, g: Diagrams of ``[n, 2]`` finite bars with weights 0 or 1, or batches that broadcast.
        directions: A count M, for the angles :math:`-\pi/2 + i\pi/M`; or ``[M, 2]`` vectors, which
            are scaled to length 1.

    Returns:
        The distance for each pair.

    >>> round(float(sliced_wasserstein([[0, 2]], [], directions=4)), 4)
    0.8536
    """
    return sliced_distance(slices(f, directions), slices(g, directions))
