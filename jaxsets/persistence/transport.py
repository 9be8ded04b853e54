"""Exact Wasserstein and bottleneck distances. The host finds the matching, and JAX its cost."""

import math
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxsets.core.numerics import cropped, nan_where
from jaxsets.core.sets import PointSet, Sets, checked_sets
from jaxsets.core.sets.channels import GRADES, has_label
from jaxsets.core.sets.domains import ESSENTIAL_DIAGRAM
from jaxsets.ops.calls import set_function
from jaxsets.ops.host_calls import solved_flows, solved_value
from jaxsets.ops.norms import norm
from jaxsets.ops.solvers import NOWHERE
from jaxsets.persistence.arguments import check_arguments
from jaxsets.persistence.solvers import matcher


class Matching(NamedTuple):
    """What `matching` returns. A partner of -1 is the diagonal, and padding has it too."""

    #: The cost of the matching, of shape ``[*batch]``.
    distance: Float[Array, "*batch"]
    #: For each bar of f, its partner's row in g, of shape ``[*batch, n]``.
    forward: Int[Array, "*batch n"]
    #: For each bar of g, its partner's row in f, of shape ``[*batch, m]``.
    backward: Int[Array, "*batch m"]


def height(f: PointSet, ground: float) -> Float[Array, "n"]:
    """Each bar's distance to the diagonal."""
    return (f.points[:, 1] / 2 - f.points[:, 0] / 2) * 2 ** (1 / float(ground))


def optimal_matching(
    f: PointSet, g: PointSet, p: float, ground: float, *, complete: bool = False
) -> Matching:
    """`matching` for diagrams that are checked already. See `matcher` for ``complete``."""
    p, ground = float(p), float(ground)
    rows, columns, *_ = solved_flows(partial(matcher, p, ground, complete=complete), f, g)
    even = (_essential_counts(f) == _essential_counts(g)).all()
    # An infinite end is matched only with another, so any common value will do.
    f, g = (x.with_points(jnp.where(jnp.isinf(x.points), 0, x.points)[:, :2]) for x in (f, g))
    start, end = f.with_points(f.points[rows]), g.with_points(g.points[columns])
    leaves, arrives = rows != NOWHERE, columns != NOWHERE
    shifts = jnp.where((leaves & arrives)[:, None], start.points - end.points, 0)
    moves = (
        norm(jnp.abs(shifts).T, ground)
        + jnp.where(leaves & ~arrives, height(start, ground), 0)
        + jnp.where(arrives & ~leaves, height(end, ground), 0)
    )
    distance = jnp.where(even, norm(jnp.where(moves > 0, moves, 0), p), jnp.inf)
    distance = nan_where(distance, jnp.isnan(f.weights[0] + g.weights[0]))
    return Matching(distance, _partners(f, rows, columns), _partners(g, columns, rows))


def matching_cost(f: PointSet, g: PointSet, p: float, ground: float) -> Float[Array, ""]:
    """`wasserstein` for diagrams that are checked already."""
    return solved_value(
        partial(matcher, p, ground), lambda f, g: optimal_matching(f, g, p, ground).distance, f, g
    )


def _essential_counts(f: PointSet) -> Int[Array, "..."]:
    always, never = jnp.isinf(f.points[:, :2]).T
    kinds = jnp.stack([always, never, always & never])
    if f.dimension == 3:
        kinds = kinds[:, None] & has_label(f.points, jnp.arange(GRADES)[:, None])
    return kinds.sum(-1)


def _partners(f: PointSet, own: Array, others: Array) -> Int[Array, "n"]:
    # Flows from NOWHERE land in the spare last place.
    return jnp.full(f.capacity + 1, NOWHERE, jnp.int32).at[own].set(others)[:-1]


@set_function(ESSENTIAL_DIAGRAM, static=("p", "ground"), check=check_arguments, solver=matcher)
def wasserstein(
    f: PointSet, g: PointSet, p: float = 1, ground: float = math.inf
) -> Float[Array, ""]:
    r"""The exact p-Wasserstein distance between diagrams.

    .. math:: W_p(F, G) = \min_\gamma \Big( \sum_u |u - \gamma(u)|^p \Big)^{1/p}

    A matching may send any bar to the diagonal. Bars that never die are matched in order of birth,
    and those born at -inf in order of death. The matching is found on the host, and derivatives
    hold it fixed. See Cohen-Steiner et al. (2010).

    Args:
        f, g: Diagrams of shape ``[n, 2]`` and ``[m, 2]``, or batches of them. Weights must be 0 or
            1.
        p: The order, from 1 (the default) to inf. It must be static under ``jit``.
        ground: The order of the norm in the plane, from 1 to inf (the default).

    Returns:
        The distance, of shape ``[*batch]``. It is inf if the diagrams have unequal counts of either
        kind of infinite bar.

    >>> float(wasserstein([[1, 2], [0, 8]], [[1, 8]]))
    1.5
    """
    return matching_cost(f, g, p, ground)


@set_function(
    ESSENTIAL_DIAGRAM,
    static=("ground",),
    check=check_arguments,
    solver=partial(matcher, math.inf),
)
def bottleneck(f: PointSet, g: PointSet, ground: float = math.inf) -> Float[Array, ""]:
    r"""The exact bottleneck distance, which is `wasserstein` at infinite p. It calls the host.

    .. math:: W_\infty(F, G) = \min_\gamma \max_u |u - \gamma(u)|

    See Cohen-Steiner, Edelsbrunner and Harer (2007).

    Args:
        f, g: Diagrams of shape ``[n, 2]`` and ``[m, 2]``, or batches of them. Weights must be 0 or
            1.
        ground: The order of the norm in the plane, from 1 to inf (the default).

    Returns:
        The distance, of shape ``[*batch]``. It is inf if the diagrams have unequal counts of a kind
        of infinite bar.

    >>> float(bottleneck([[1, 2], [0, 8]], [[1, 8]]))
    1.0
    """
    return matching_cost(f, g, math.inf, ground)


@set_function(ESSENTIAL_DIAGRAM, static=("p", "ground"), check=check_arguments)
def _padded_matching(f: PointSet, g: PointSet, p: float, ground: float) -> Matching:
    return optimal_matching(f, g, p, ground, complete=True)


def matching(f: Sets, g: Sets, p: float = 1, ground: float = math.inf) -> Matching:
    """The `wasserstein` distance, with a matching that attains it.

    Args:
        f, g: Diagrams of shape ``[n, 2]`` and ``[m, 2]``, or batches of them. Weights must be 0 or
            1.
        p: The order, from 1 (the default) up. With inf it is a bottleneck matching.
        ground: The order of the norm in the plane, from 1 to inf (the default).

    Returns:
        A `Matching`.

    >>> found = matching([[1, 2], [0, 8]], [[1, 8]])
    >>> float(found.distance), found.forward.tolist(), found.backward.tolist()
    (1.5, [-1, 0], [1])
    """
    f, g = checked_sets(ESSENTIAL_DIAGRAM, f=f, g=g)
    distance, forward, backward = _padded_matching(f, g, p, ground)
    shapes = ((*distance.shape, x.capacity) for x in (f, g))
    return Matching(distance, *map(cropped, (forward, backward), shapes))
