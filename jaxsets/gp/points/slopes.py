"""A layout's values, and their derivatives in the weights.

The chain rule is written out, for JAX's takes seconds to compile and then runs five times slower.
"""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxsets.core.numerics import Values, namespace, product
from jaxsets.core.sets import PointSet
from jaxsets.gp.points import terms
from jaxsets.gp.points.basis import DENSITY_WAVES, Basis, angular_terms
from jaxsets.gp.points.tally import links_from, neighbours_kinds, over_rows
from jaxsets.gp.points.terms import PLAIN_GAIN, SHAPE_TERMS, Links, Shadows, Weights


class Slopes(NamedTuple):
    """Each point has an equal share of the terms of the whole layout, and padding has zeros."""

    values: Float[Values, "n"]
    slopes: Float[Values, "n weights"]
    #: For each process over layouts, the share of its variance that no weight carries.
    unanchored: Float[Values, "scales"]


def slopes(basis: Basis, weights: Weights, layout: PointSet) -> Slopes:
    """For one layout in the basis's coordinates."""
    xp, present = namespace((basis, weights, layout)), layout.weights
    features, count = terms.field_features(basis, layout.points), present.sum()
    density = product(present, terms.density_of(basis, features))
    whole, unanchored = terms.whole_features(basis, density, count)
    whole, rose = whole / xp.maximum(count, 1), terms.rose_of(basis, weights)

    def of_rows(rows: Values) -> tuple[Values, Values]:
        own = xp.asarray(layout.points)[rows]
        links = links_from(basis, weights, layout, rows[..., None], own)
        seen = links, neighbours_kinds(basis, weights, layout)
        values, parts = _of_points(basis, weights, rose, own, xp.asarray(features)[rows], *seen)
        parts = parts._replace(whole=xp.broadcast_to(whole, (*rows.shape, len(whole))))
        return values + product(whole, weights.whole), xp.concatenate(parts, -1)

    values, rows = over_rows(of_rows, basis, layout.capacity, xp is not np)
    return Slopes(present * values, present[:, None] * rows, unanchored)


def _of_points(
    basis: Basis,
    weights: Weights,
    rose: Values,
    points: Values,
    features: Values,
    links: Links,
    their_kinds: Values,
) -> tuple[Values, Weights]:
    shadows = Shadows.cast(basis, weights, links)
    xp, axis = namespace(shadows), points.ndim - 1
    taken = terms.exchange(weights, links, shadows)[1]
    exposure = jax.tree.map(lambda part: part.sum(axis), taken)
    fields = terms.fields_of(weights, points, features)
    local = terms.local_features(basis, points, exposure)
    interaction = terms.interaction(weights, rose, exposure)
    gain = fields[1][..., None]

    pools, plain = xp.stack(exposure.pools, -2), terms.share(weights.pooling[0])
    root, mixed, saturated = terms.pooled(weights, pools)
    saturation = xp.exp(weights.pooling[1])
    by_mixed = rose / (1 + saturation * mixed) ** 2
    by_plain = by_mixed * (PLAIN_GAIN * pools - root) * (2 * plain * (1 - plain))
    by_pooling = xp.stack([by_plain, -saturation * rose * saturated**2], -1).sum((-3, -2))
    by_pools = by_mixed * ((1 - plain) / (2 * root) + PLAIN_GAIN * plain)
    depth, width, profile = _of_shadows(basis, weights, shadows, by_pools)

    def summed(by_neighbour: Values, factors: Values) -> Values:
        return gain * product(by_neighbour[..., None, :], factors)[..., 0, :]

    kinds, smooth = terms.kinds_of(weights, points), features[..., :DENSITY_WAVES]
    field = terms.response_of(weights, points)[..., None] * features

    angular = [(-1) ** order * links.fade * term for order, term in angular_terms(links.direction)]
    pairs = product(xp.stack(angular, -2), links.radial)
    parts = Weights(
        base=xp.ones_like(gain),
        field=field,
        pairs=gain * pairs.reshape(*interaction.shape, weights.pairs.size),
        rose=gain * product(saturated.reshape(*interaction.shape, rose.size), basis.harmonics),
        local=local,
        whole=weights.whole,
        kinds=_outer(kinds, terms.own_features(weights, features)),
        depth=summed(depth, terms.fading_terms(basis, links)),
        width=summed(width, links.radial[..., :SHAPE_TERMS]),
        profile=gain * profile,
        pooling=gain * by_pooling,
        gain=gain * interaction[..., None] * smooth,
        response=kinds * (product(field, weights.field) + fields[1] * interaction)[..., None],
        # A shadow's depth has the square of a link's strength.
        casting=_outer(summed(taken.pairs + 2 * depth, their_kinds), kinds),
        breadths=summed(width, their_kinds),
    )
    return terms.worth(weights, fields, interaction, local), parts


def _outer(left: Values, right: Values) -> Values:
    shape = *left.shape[:-1], left.shape[-1] * right.shape[-1]
    return (left[..., None] * right[..., None, :]).reshape(shape)


def _of_shadows(
    basis: Basis, weights: Weights, shadows: Shadows, by_pools: Values
) -> tuple[Values, Values, Values]:
    """The derivatives in the logs of each shadow's depth and width, and in the profile."""
    xp, (signed, u, breadth) = namespace(shadows), shadows
    # A neighbour's shadow comes from the opposite side to the one that is cast on it.
    by_log = signed * xp.where(signed > 0, by_pools[..., 1:, :], -by_pools[..., :1, :])
    squares, ones = u * u, xp.ones(u.shape[-1], u.dtype)
    powers = by_log, by_log * u, by_log * squares, by_log * squares * squares
    depth, first, second, fourth = (product(power, ones) for power in powers)
    flat, sharp = terms.share(weights.profile)
    steepness = (1 - flat) * first + 2 * flat * (1 - sharp) * second + 4 * flat * sharp * fourth
    width = 2 * steepness * (1 - basis.narrowest**2 / breadth)
    by_flat = 2 * flat * (1 - flat) * (first - (1 - sharp) * second - sharp * fourth)
    by_sharp = 2 * sharp * (1 - sharp) * flat * (second - fourth)
    return depth, width, xp.stack([by_flat, by_sharp], -1).sum(-2)
