"""Exact integrals of landscapes, one level at a time.

With the bars in order of birth, the top level at any time is the tent from some birth to the
latest death so far. Each bar then keeps the earlier of its own death and the latest one before
it, and the top level of those bars is the next level. So memory is linear in the bars.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import broadcasting, nan_where, safe_divide, safe_power
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import WHOLE_DIAGRAM, WHOLE_GRADED_DIAGRAM
from jaxsets.ops.branches import for_whole_batch
from jaxsets.ops.calls import set_function
from jaxsets.ops.norms import in_units
from jaxsets.ops.sorting_networks import ordered
from jaxsets.persistence.arguments import check_arguments


class Barcode(NamedTuple):
    """Bars in order of birth. Padding comes last, as bars of no length."""

    births: Float[Array, "n"]
    deaths: Float[Array, "n"]


class Pieces(NamedTuple):
    """Stretches of time on which two levels are linear, with their values at both ends."""

    widths: Float[Array, "k"]
    first: tuple[Array, Array]
    second: tuple[Array, Array]
    #: ``first - second``, with the digits that the subtraction would lose for long bars.
    gaps: tuple[Array, Array]


def barcode(f: PointSet) -> Barcode:
    """A diagram's bars, sorted by birth."""
    births, deaths = f.points.T
    live = deaths > births
    last = jax.lax.stop_gradient(deaths[jnp.where(live, deaths, -jnp.inf).argmax()])
    order = jnp.argsort(jnp.where(live, births, jnp.inf))
    return Barcode(*(jnp.where(live, ends, last)[order] for ends in (births, deaths)))


def pair_cost(n: int, m: int, d: int) -> int:
    """An estimate of the array elements that a pair takes, with a level for every tenth bar."""
    return 16 * (n + m) * (4 + (n + m) // 20)


@jax.custom_jvp
def _running_maximum(values: Array) -> Array:
    return jax.lax.cummax(values)


@_running_maximum.defjvp
@broadcasting
def _running_maximum_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # A tie goes to the later bar, and `_peel` hands the earlier one's death down.
    latest = _running_maximum(*primals)
    holders = jax.lax.cummax(jnp.where(primals[0] == latest, jnp.arange(len(latest)), 0))
    return latest, tangents[0][holders]


def _peel(bars: Barcode) -> tuple[Barcode, Barcode]:
    """The top level's breakpoints in order of time, and the bars that form the levels below.

    Each breakpoint is stored as the bar whose tent peaks there.
    """
    births, deaths = bars
    latest = _running_maximum(deaths)
    before = jnp.concatenate([births[:1], latest[:-1]])
    # A tent starts from the ground or from a valley, peaks, and falls to the next start.
    starts = ordered(births, before)[1]
    ends = ordered(jnp.concatenate([births[1:], latest[-1:]]), latest)[0]
    corners = Barcode(
        jnp.stack([births, births, ends], 1).ravel(), jnp.stack([starts, latest, latest], 1).ravel()
    )
    return corners, Barcode(births, ordered(deaths, starts)[0])


def _pieces(f: Barcode, g: Barcode) -> list[Pieces]:
    """Cut two levels at each other's corners. Each piece begins at a corner of one of them."""
    origin = f.births[0]
    times = [(x.births - origin) + (x.deaths - origin) for x in jax.lax.stop_gradient((f, g))]
    from_f = _pieces_from(f, g, times[0], times[1], "left")
    widths, second, first, gaps = _pieces_from(g, f, times[1], times[0], "right")
    return [from_f, Pieces(widths, first, second, (-gaps[0], -gaps[1]))]


def _pieces_from(own: Barcode, other: Barcode, times: Array, others: Array, side: str) -> Pieces:
    count, ranks = len(others), jnp.searchsorted(others, times, side=side, method="scan")
    # Outside its corners a level is 0, which is also what its first and last corner then give.
    before = Barcode(*(ends[jnp.maximum(ranks - 1, 0)] for ends in other))
    after = Barcode(*(ends[jnp.minimum(ranks, count - 1)] for ends in other))
    following = Barcode(*(jnp.concatenate([ends[1:], ends[-1:]]) for ends in own))

    def level(corner: Barcode, left: Barcode, right: Barcode, inside: Array) -> tuple[Array, Array]:
        """At a corner's time: the height of the level through left and right, and its lead."""
        apex = (corner.deaths - corner.births) / 2
        lead = ordered(corner.births - right.births, left.deaths - corner.deaths)[1]
        rising = (corner.births - right.births) + (corner.deaths - right.births)
        falling = (left.deaths - corner.births) + (left.deaths - corner.deaths)
        value = ordered(rising, falling)[1] / 2
        above = inside & (value > 0)
        return jnp.where(above, value, 0), jnp.where(above, lead, -apex)

    def until(corner: Barcode) -> Array:
        return ((corner.births - own.births) + (corner.deaths - own.deaths)) / 2

    inside, last = (ranks > 0) & (ranks < count), jnp.arange(len(times)) == len(times) - 1
    # The piece ends at the other level's next corner if that comes before our own.
    crossed = jnp.concatenate([ranks[1:], jnp.full(1, count, ranks.dtype)]) > ranks
    start, start_lead = level(own, before, after, inside)
    theirs, their_lead = level(following, before, after, inside)
    ours, our_lead = level(after, own, following, ~last)
    return Pieces(
        jnp.where(crossed, until(after), until(following)),
        (_apex(own), jnp.where(crossed, ours, _apex(following))),
        (start, jnp.where(crossed, _apex(after), theirs)),
        (-start_lead, jnp.where(crossed, our_lead, -their_lead)),
    )


def _apex(corners: Barcode) -> Array:
    return (corners.deaths - corners.births) / 2


def _product(pieces: Pieces, total: Array) -> Array:
    (a0, a1), (b0, b1) = pieces.first, pieces.second
    return total + (pieces.widths * (a0 * (2 * b0 + b1) + a1 * (b0 + 2 * b1))).sum() / 6


def _distance(pieces: Pieces, total: tuple[Array, Array], p: float) -> tuple[Array, Array]:
    """Update the largest gap so far, and the integral of ``|gap / largest|^p``."""
    (start, end), (before, integral) = pieces.gaps, total
    low, high = ordered(jnp.abs(start), jnp.abs(end))
    largest = jnp.maximum(before, high.max())
    if p == math.inf:
        return largest, integral
    unit = jax.lax.stop_gradient(largest)
    if p == 2:
        start, end = in_units(start, unit), in_units(end, unit)
        means = (start**2 + start * end + end**2) / 3
    else:
        ratio = safe_divide(jnp.where((start < 0) == (end < 0), low, -low), high)
        means = safe_power(in_units(high, unit), p) * _mean_power(ratio, p)
    return unit, integral * in_units(before, unit) ** p + (pieces.widths * means).sum()


def _mean_power(ratio: Array, p: float) -> Array:
    """The mean of ``|x|^p`` for x between ``ratio`` and 1."""
    close, drop = ratio > 0.5, 1 - ratio
    far = 1 - ratio * safe_power(jnp.abs(ratio), p)
    near = -jnp.expm1((p + 1) * jnp.log1p(-jnp.where(close, drop, 0)))
    level = drop < jnp.finfo(ratio.dtype).eps ** 0.5 / p
    return jnp.where(
        level, 1 - p * drop / 2, safe_divide(jnp.where(close, near, far), (p + 1) * drop)
    )


def _over_levels(add: Callable, zero: Any, a: Barcode, b: Barcode, either: bool) -> Any:
    """Fold ``add`` over the levels that both diagrams have, or that ``either`` has."""

    def remaining(state: Any) -> Array:
        first, second = ((bars.deaths > bars.births).any() for bars in state[:2])
        return first | second if either else first & second

    def step(state: Any) -> Any:
        (top_a, a), (top_b, b), total = _peel(state[0]), _peel(state[1]), state[2]
        for pieces in _pieces(top_a, top_b):
            total = add(pieces, total)
        return a, b, total

    def every_level(a: Barcode, b: Barcode, zero: Any) -> Any:
        @jax.checkpoint
        def guarded(state: Any, _: None) -> tuple[Any, None]:
            def advance(state: Any) -> Any:
                return jax.tree.map(partial(jnp.where, remaining(state)), step(state), state)

            # A batched cond would stop the gradient of the tangents, which cannot be transposed.
            needed = for_whole_batch(remaining(state))
            return jax.lax.cond(needed, advance, lambda same: same, state), None

        depth = (max if either else min)(len(a.births), len(b.births))
        return jax.lax.scan(guarded, (a, b, zero), length=depth)[0][2]

    # Most diagrams have far fewer levels than bars, but only a loop of fixed length transposes.
    fold = jax.custom_jvp(lambda *state: jax.lax.while_loop(remaining, step, state)[2])
    fold.defjvp(partial(jax.jvp, every_level))
    return fold(a, b, zero)


def barcode_product(a: Barcode, b: Barcode) -> Float[Array, ""]:
    """`landscape_product` for sorted bars."""
    total = _over_levels(_product, jnp.zeros((), a.births.dtype), a, b, either=False)
    return nan_where(total, jnp.isnan(a.births[0] + b.births[0]))


def barcode_distance(a: Barcode, b: Barcode, p: float) -> Float[Array, ""]:
    """`landscape_distance` for sorted bars."""
    p, zero = float(p), jnp.zeros((), a.births.dtype)
    largest, integral = _over_levels(partial(_distance, p=p), (zero, zero), a, b, either=True)
    distance = largest if p == math.inf else largest * safe_power(integral, 1 / p)
    return nan_where(distance, jnp.isnan(a.births[0] + b.births[0]))


@set_function(WHOLE_DIAGRAM)
def landscape_product(f: PointSet, g: PointSet) -> Float[Array, ""]:
    r"""The exact inner product of two persistence landscapes (Bubenik, 2015), over all levels.

    .. math:: k(F, G) = \sum_k \int \lambda_k(t)\, \mu_k(t)\, dt

    Args:
        f, g: Diagrams of shape ``[n, 2]`` and ``[m, 2]``, or batches of them. Weights must be 0 or
            1.

    Returns:
        The kernel's value, of shape ``[*batch]``.

    >>> round(float(landscape_product([[-3, 3]], [[-3, 3]])), 4)
    18.0
    """
    return barcode_product(barcode(f), barcode(g))


@set_function(WHOLE_GRADED_DIAGRAM, static=("p",), check=check_arguments, order=2)
def landscape_distance(f: PointSet, g: PointSet, p: float = 2) -> Float[Array, ""]:
    r"""The exact L_p distance between two persistence landscapes (Bubenik, 2015), over all levels.

    .. math:: d(F, G) = \Big( \sum_k \int |\lambda_k(t) - \mu_k(t)|^p\, dt \Big)^{1/p}

    Args:
        f, g: Diagrams of shape ``[n, 2]`` and ``[m, 2]``, or batches of them. Weights must be 0 or
            1.
        p: The order, from 1 to inf, by default 2. It must be static under ``jit``.

    Returns:
        The distance, of shape ``[*batch]``.

    >>> float(landscape_distance([[-3, 3]], [[-2, 4]], p=float("inf")))
    1.0
    """
    return barcode_distance(barcode(f), barcode(g), p)
