r"""What a point is worth, given where it stands and what its neighbours do to it.

.. math:: v_i = b + p_i + e^{q_i} \Big(\sum_j f(x_i - x_j)
          + \sum_t w_t \, h\big(\sum_j s_t(x_i - x_j)\big)\Big) + g(x_i, c_i)

Here p and q are fields over the site, f acts between pairs, s is the shadow along direction t, h
saturates, w is a rose, and g is a process in position and crowding. All that neighbours do is a
sum over them, so a move updates it in one pass. Kinds of points add a field each, and factors on
the terms that they share. Points are in the coordinates of a `Basis`. Concrete values stay in
NumPy, where a fit has nothing to compile.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsets.clouds.waves import wave
from jaxsets.core.numerics import Values, is_traced, namespace, product
from jaxsets.core.sets.channels import has_label
from jaxsets.gp.points.basis import (
    CROWD_RADII,
    DENSITY_WAVES,
    LAYOUT_SCALES,
    Basis,
    angular_terms,
)

RADIAL_TERMS, SHAPE_TERMS = 12, 5
# Distances count on a log scale from about here.
CORE = 0.2
TYPICAL = 1.5
# It keeps the root of an empty pool differentiable.
FAINT = 1e-10
# A pool is about a sixteenth, where this multiple of it equals its root.
PLAIN_GAIN = 4
# Shadows end at this exponent, short of denormal numbers, which are slow.
FAINTEST = 30
# Beyond so many dimensions, the trend leaves out the products of two coordinates.
FEW_AXES = 6
# So many half widths from the site's centre, the trend levels off.
FARTHEST = 3


class Weights(NamedTuple):
    """What is learnt. Each has a normal prior about 0."""

    base: Float[Values, "1"]
    field: Float[Values, "field"]
    pairs: Float[Values, "angular radial"]
    rose: Float[Values, "harmonics"]
    local: Float[Values, "local"]
    #: Of the layout as a whole: its count, and its likeness to the anchors.
    whole: Float[Values, "whole"]
    #: Each kind's own base, smooth field and trend.
    kinds: Float[Values, "kinds own"]
    # The values are far from linear in the rest.
    depth: Float[Values, "shape-1"]
    width: Float[Values, "shape"]
    #: The share of a shadow's profile that is flat on top, and of that the share with a sharp edge.
    profile: Float[Values, "2"]
    #: How far shadows add plainly and not in squares, and how soon they saturate.
    pooling: Float[Values, "2"]
    #: Of a smooth field, which is the log of a factor on all that neighbours do.
    gain: Float[Values, "density"]
    #: Logs of factors: on how a kind responds to its position and its neighbours, on what one kind
    #: does to another, and on the width of a kind's shadow.
    response: Float[Values, "kinds"]
    casting: Float[Values, "kinds kinds"]
    breadths: Float[Values, "kinds"]


SHAPES = ("depth", "width", "profile", "pooling", "gain", "response", "casting", "breadths")


class Exposure(NamedTuple):
    """What neighbours do to each of some points."""

    #: The shadows that fall along each line, and against it.
    pools: list[Float[Values, "*n lines"]]
    pairs: Float[Values, "*n"]
    crowds: list[Float[Values, "*n"]]


class Links(NamedTuple):
    """Where neighbours stand, as seen from a point."""

    logarithm: Float[Values, "*m"]  #: of the distance
    radial: Float[Values, "*m radial"]
    direction: list[Float[Values, "*m"]]
    #: These two are 0 for a neighbour that is absent.
    fade: Float[Values, "*m"]
    crowds: list[Float[Values, "*m"]]
    #: The log of a factor on the shadow's width.
    widening: Float[Values, "*m"] | float = 0.0

    @staticmethod
    def to(basis: Basis, offsets: list[Float[Values, "*m"]], present: Values) -> Links:
        xp = namespace(offsets)
        distance = xp.sqrt(sum(offset**2 for offset in offsets) + 1e-12)
        logarithm = xp.log(1 + distance / CORE)
        crowds = [present * xp.exp(distance**2 * (-0.5 / radius**2)) for radius in CROWD_RADII]
        direction, fade = [offset / distance for offset in offsets], present / (1 + distance / CORE)
        return Links(logarithm, _radial(basis, logarithm, RADIAL_TERMS), direction, fade, crowds)

    def between(self, weights: Weights, casters: Values, receivers: Values) -> Links:
        """For what points of some `kinds_of` do to others."""
        strength = (product(casters, weights.casting) * receivers).sum(-1)
        fade = self.fade * namespace(strength).exp(strength)
        return self._replace(fade=fade, widening=product(casters, weights.breadths))


class Shadows(NamedTuple):
    """What a point casts on its neighbours, along each line."""

    #: Negative where it falls against the line.
    signed: Float[Values, "*m lines"]
    #: The square of the tangent of the angle off the line, in widths.
    aside: Float[Values, "*m lines"]
    #: The square of the width, as a tangent.
    breadth: Float[Values, "*m"]

    @staticmethod
    def cast(basis: Basis, weights: Weights, links: Links) -> Shadows:
        xp = namespace((weights, links))
        # Until the data say otherwise, it fades with the square of distance and widens slowly.
        depth = links.fade**2 * xp.exp(product(fading_terms(basis, links), weights.depth))
        width = product(links.radial[..., :SHAPE_TERMS], weights.width) - 0.7 * links.logarithm
        breadth = xp.exp(2 * (width + links.widening)) / 4 + basis.narrowest**2
        cosines = product(xp.stack(links.direction, -1), basis.lines)
        tangents = 1 / xp.maximum(cosines * cosines, 1e-6) - 1
        u = xp.minimum(tangents * (1 / breadth)[..., None], FAINTEST)
        flat, sharp = share(weights.profile)
        exponent = u * (flat - 1 + u * (flat * (sharp - 1) - flat * sharp * u * u))
        strength = depth[..., None] * (
            xp.exp(xp.maximum(exponent, -FAINTEST)) - math.exp(-FAINTEST)
        )
        return Shadows(xp.copysign(strength, cosines), u, breadth)


def fading_terms(basis: Basis, links: Links) -> Float[Values, "*m shape-1"]:
    """They are 0 at a typical distance, or a fit could trade the rose's size for the shadows'."""
    typical = np.log1p(np.asarray(TYPICAL / CORE, links.radial.dtype))
    return links.radial[..., 1:SHAPE_TERMS] - _radial(basis, typical, SHAPE_TERMS)[1:]


def kinds_of(weights: Weights, points: Float[Values, "*n d+1"]) -> Float[Values, "*n kinds"]:
    """1 for each point's kind, and 0 for the others."""
    labels = np.arange(len(weights.response), dtype=points.dtype)
    return has_label(points[..., None, :], labels).astype(points.dtype)


def exchange(weights: Weights, links: Links, shadows: Shadows) -> tuple[Exposure, Exposure]:
    """What a point does to each of its neighbours, and each of them does to it."""
    xp, profiles = namespace(shadows), product(links.radial, weights.pairs.T)
    parts: list[Any] = [0, 0]
    for k, (order, angular) in enumerate(angular_terms(links.direction)):
        parts[order % 2] += links.fade * angular * profiles[..., k]
    (even, odd), pools = parts, [xp.maximum(shadows.signed, 0), xp.maximum(-shadows.signed, 0)]
    given = Exposure(pools, even + odd, links.crowds)
    return given, Exposure(pools[::-1], even - odd, links.crowds)


def field_features(basis: Basis, points: Float[Values, "*n d"]) -> Float[Values, "*n field"]:
    """Waves over the site, and then a quadratic trend."""
    xp, points = namespace((basis, points)), points[..., : basis.axes]
    waves = _waves(points, basis.waves)
    unit = xp.clip(points / basis.half_widths, -FARTHEST, FARTHEST)
    d = unit.shape[-1]
    squares = [unit**2] if d > FEW_AXES else [unit * unit[..., k, None] for k in range(d)]
    return xp.concatenate([waves, unit, *squares], -1)


def density_of(basis: Basis, features: Float[Values, "*n field"]) -> Float[Values, "*n density"]:
    """What points with these `field_features` add to their layout's smooth density."""
    return features[..., :DENSITY_WAVES] * basis.smoothing


def local_features(basis: Basis, points: Values, exposure: Exposure) -> Float[Values, "*n local"]:
    """Random waves in position and crowding, whose weighted sum is a Gaussian process."""
    xp = namespace((points, exposure))
    crowds = xp.log(1 + xp.stack(exposure.crowds, -1))
    return _waves(xp.concatenate([points[..., : basis.axes], crowds], -1), basis.local_waves)


def pooled(weights: Weights, pool: Values) -> tuple[Values, Values, Values]:
    """The root of a pool of shadows, its mix with the pool itself, and that saturated."""
    xp, plain = namespace((weights, pool)), share(weights.pooling[0])
    root = xp.sqrt(xp.abs(pool) + FAINT)
    mixed = (1 - plain) * root + PLAIN_GAIN * plain * pool
    return root, mixed, mixed / (1 + xp.exp(weights.pooling[1]) * mixed)


def rose_of(basis: Basis, weights: Weights) -> Float[Values, "2 lines"]:
    """What a shadow is worth along each line, and against it."""
    return product(basis.harmonics, weights.rose).reshape(2, -1)


def interaction(weights: Weights, rose: Values, exposure: Exposure) -> Float[Values, "*n"]:
    """What its neighbours add to each point's value, before the gain."""
    ahead, behind = (pooled(weights, pool)[2] for pool in exposure.pools)
    return exposure.pairs + product(
        rose[0] * ahead + rose[1] * behind, np.ones(rose.shape[1], rose.dtype)
    )


def fields_of(weights: Weights, points: Values, features: Values) -> list[Values]:
    """What points with these `field_features` are worth alone, and their factor on interactions."""
    xp, smooth = namespace((weights, features)), features[..., :DENSITY_WAVES]
    field, gain = product(features, weights.field), xp.exp(product(smooth, weights.gain))
    if not len(weights.kinds):
        return [weights.base[0] + field, gain]
    own, response = product(kinds_of(weights, points), weights.kinds), response_of(weights, points)
    own = (own * own_features(weights, features)).sum(-1)
    return [weights.base[0] + response * field + own, response * gain]


def own_features(weights: Weights, features: Values) -> Float[Values, "*n own"]:
    """Those of the `field_features` that each kind weighs for itself, after a constant."""
    xp, trend = namespace(features), weights.kinds.shape[1] - 1 - DENSITY_WAVES
    parts = features[..., :DENSITY_WAVES], features[..., features.shape[-1] - trend :]
    return xp.concatenate([xp.ones_like(features[..., :1]), *parts], -1)


def response_of(weights: Weights, points: Values) -> Float[Values, "*n"]:
    """The factor of each point's kind on the terms that all kinds share."""
    return namespace((weights, points)).exp(product(kinds_of(weights, points), weights.response))


def worth(weights: Weights, fields: list[Values], interaction: Values, local: Values) -> Values:
    """The value of each point."""
    return fields[0] + fields[1] * interaction + product(local, weights.local)


def likeness(anchors: Values, density: Values) -> list[Float[Values, "*batch anchors"]]:
    """The correlations of each process over layouts, between some layouts and the anchors."""
    lengths = (density**2).sum(-1)[..., None] + (anchors**2).sum(-1)
    squares = lengths - 2 * product(density, anchors.T)
    return [namespace(squares).exp(squares * (-0.5 / scale**2)) for scale in LAYOUT_SCALES]


def whole_features(basis: Basis, density: Values, count: Values) -> tuple[Values, Values]:
    """What ``Weights.whole`` multiplies, and each process's variance that the anchors miss."""
    xp = namespace((basis, density, count))
    features = list(map(product, likeness(basis.anchors, density), basis.whitening))
    trend = xp.stack([xp.ones_like(count), xp.log(1 + count), count * xp.log(1 + count) / 4], -1)
    anchored = xp.stack([(part**2).sum(-1) for part in features], -1)
    return xp.concatenate([trend, *features], -1), xp.maximum(1 - anchored, 0)


def share(weight: Values) -> Values:
    """A number between 0 and 1, which starts small."""
    return 1 / (1 + namespace(weight).exp(2 - 2 * weight))


def _radial(basis: Basis, logarithm: Values, count: int) -> Float[Values, "*m count"]:
    """Chebyshev's polynomials in the log of the distance."""
    xp = namespace((basis.reach, logarithm))
    x = xp.minimum(2 * logarithm / xp.log(1 + basis.reach / CORE) - 1, 1)
    terms = [xp.ones_like(x), x]
    while len(terms) < count:
        terms.append(2 * x * terms[-1] - terms[-2])
    return xp.stack(terms, -1)


def _waves(coordinates: Values, waves: Values) -> Values:
    turns = product(coordinates, waves[:-1]) + waves[-1]
    return wave(turns) if is_traced(turns) else np.cos(2 * np.pi * turns)
