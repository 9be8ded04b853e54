"""Kernels for layouts, whose value comes from how their points interact and where they stand."""

from typing import Protocol, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.clouds import crowding, pair_spectra, waves
from jaxsets.core.numerics import dot
from jaxsets.core.parameters import Parameter, fixed, measured, positive, real, static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.summaries import pooled_points, typical_diameter, typical_spacing
from jaxsets.kernels.spectral import Spectral
from jaxsets.kernels.substitution import RBF
from jaxsets.pairwise import Induced, Kernel

# The deviation of the normal prior on each log gain, and on each rate's change from its default.
GAIN_PRIOR = 1.0
RATE_PRIOR = 1.0
MAX_STANDING = 128
# Beyond its box, a point's value may change about as fast as it does inside.
OVERSHOOT_GAIN = 10


class Interactions(Spectral):
    """Features of a layout together with the points that are ``standing`` already."""

    spacing: Parameter = measured()
    standing: Parameter = measured("real", optional=True)

    def joined(self, x: PointSet) -> PointSet:
        if self.standing is None:
            return x
        weights = jnp.concatenate([x.weights, jnp.ones(len(self.standing), x.dtype)])
        return PointSet.unchecked(jnp.concatenate([x.points, self.standing]), weights)


class PairSpectrum(Interactions):
    """A prior on any sum over pairs of a function of their distance and bearing.

    The features are cosines in the logarithm of the distance, times harmonics of the bearing.
    Their prior deviation falls as a power of
    the radial and of the angular frequency, and each harmonic has a gain, so that a fit can find
    the few that matter. ``spacing`` and ``reach`` are the typical and the largest distance
    between neighbours that it resolves.
    """

    reach: Parameter = measured()
    radial_decay: Parameter = real(1.0)
    angular_decay: Parameter = real(0.5)
    gains: Parameter = positive(optional=True)

    def survey(self, sets: PointSet) -> Self:
        return self.fill(
            spacing=lambda: typical_spacing(sets),
            reach=lambda: 1.1 * typical_diameter(sets, 1.0),
            gains=lambda: np.ones(pair_spectra.angular_orders(sets.dimension).max() + 1),
        )

    def spectrum(self, x: PointSet) -> Float[Array, "radial angular"]:
        return pair_spectra.pair_spectrum(self.joined(x), 0.4 * self.spacing, self.reach)

    def weigh(self, features: Array) -> Float[Array, "f"]:
        orders = next(
            o for o in map(pair_spectra.angular_orders, (1, 2, 3)) if len(o) == features.shape[1]
        )
        radial = jnp.arange(1, len(features) + 1, dtype=features.dtype) ** -self.radial_decay
        angular = (1 + orders).astype(features.dtype) ** -self.angular_decay
        gains = 1 if self.gains is None else self.gains[orders]
        return (features * radial[:, None] * (angular * gains)).ravel()

    def penalty(self) -> Array:
        return _penalty([self.gains], [self.radial_decay - 1, self.angular_decay - 0.5])


class Neighbourhood(Interactions):
    """A prior on a sum over the points of how crowded each is, with diminishing effect.

    In the plane, crowding is measured along strips of three widths in 64 bearings, which serves
    shadows and lines of sight, and in every dimension within balls, which serves overlap. The
    dependence on the bearing is smooth at the rate ``angular_decay``, and each axis has a gain.
    """

    angular_decay: Parameter = real(0.5)
    ball_gain: Parameter = positive(1.0)
    strip_gains: Parameter = positive(optional=True)
    bearing_gains: Parameter = positive(optional=True)

    def survey(self, sets: PointSet) -> Self:
        spaced = self.fill(spacing=lambda: typical_spacing(sets))
        if sets.dimension != 2:
            return spaced
        return spaced.fill(
            strip_gains=lambda: np.ones(len(crowding.STRIP_WIDTHS) * len(crowding.STRIP_GAINS)),
            bearing_gains=lambda: np.ones(crowding.BEARINGS // 2),
        )

    def spectrum(self, x: PointSet) -> Float[Array, "f"]:
        x = self.joined(x)
        balls = crowding.in_balls(x, self.spacing)
        if x.dimension != 2:
            return balls
        return jnp.concatenate([balls, crowding.along_strips(x, self.spacing).ravel()])

    def weigh(self, features: Array) -> Float[Array, "f"]:
        count = len(crowding.BALL_RADII) * len(crowding.BALL_GAINS)
        balls, strips = self.ball_gain * features[:count], features[count:]
        if not strips.size:
            return balls
        strips = strips.reshape(-1, crowding.BEARINGS)
        if self.bearing_gains is not None:
            strips *= jnp.tile(self.bearing_gains, 2)
        if self.strip_gains is not None:
            strips *= self.strip_gains[:, None]
        basis, orders = waves.circle_basis(crowding.BEARINGS, features.dtype)
        strips = dot(strips, basis) * (1 + orders) ** -self.angular_decay
        return jnp.concatenate([balls, strips.ravel()])

    def penalty(self) -> Array:
        gains = [self.ball_gain, self.strip_gains, self.bearing_gains]
        return _penalty(gains, [self.angular_decay - 0.5])


class PositionSpectrum(Spectral):
    """A prior on a sum over the points of a smooth function of position, such as a terrain."""

    lower: Parameter = measured("real")
    extent: Parameter = measured()
    decay: Parameter = real(0.5)
    #: The number of half waves across the box beyond which modes fade quickly.
    cutoff: Parameter = positive(6.0)
    #: Whether further features tell points outside the box from their mirror images inside it.
    extrapolate: bool = static(True)

    def survey(self, sets: PointSet) -> Self:
        points = pooled_points(sets)
        points = points if len(points) else np.zeros((1, sets.dimension))
        extent = np.ptp(points, 0)
        return self.fill(
            lower=lambda: points.min(0), extent=lambda: np.where(extent > 0, extent, 1)
        )

    def spectrum(self, x: PointSet) -> Float[Array, "modes"]:
        modes = waves.position_spectrum(x, self.lower, self.extent)
        if not self.extrapolate:
            return modes
        return jnp.append(modes, waves.overshoots(x, self.lower, self.extent))

    def weigh(self, features: Array) -> Float[Array, "modes"]:
        numbers = waves.wave_numbers(len(self.lower)).astype(features.dtype)
        deviations = numbers**-self.decay * jnp.exp(-((numbers / self.cutoff) ** 2) / 2)
        sides = len(features) - len(numbers)
        return features * jnp.pad(deviations, (0, sides), constant_values=OVERSHOOT_GAIN)

    def penalty(self) -> Array:
        return _penalty([self.cutoff / 6], [self.decay - 0.5])


class CountTrend(Spectral):
    """A prior on a smooth trend in the number of points."""

    def spectrum(self, x: PointSet) -> Float[Array, "2"]:
        total = x.weights.sum()
        return jnp.stack([total, total * jnp.log1p(total) / 4])


class Site(Protocol):
    """What `for_layouts` reads from a site."""

    fixed: np.ndarray

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]: ...

    @property
    def size(self) -> float: ...


def for_layouts(site: Site) -> Kernel:
    """A fitted sum of parts for pairs, neighbourhoods, position, density and count.

    Of the site's fixed points, the 128 nearest to its centre take part in the interactions.
    """
    lower, upper = site.bounds
    distances = np.linalg.norm(site.fixed - (lower + upper) / 2, axis=1)
    nearest = np.argsort(distances)[:MAX_STANDING]
    standing = site.fixed[nearest] if len(nearest) else None
    reach = site.size + max([site.size, *distances[nearest]])
    box = {"lower": lower, "extent": np.where(upper > lower, upper - lower, 1)}
    # No sum over points or pairs is exact. This part can fit what they leave near an optimum.
    density = Induced(PositionSpectrum(variance=fixed(1.0), cutoff=3.0, **box))
    return (
        PairSpectrum(variance=0.5, standing=standing, reach=reach)
        + Neighbourhood(variance=0.5, standing=standing)
        + PositionSpectrum(variance=0.1, **box)
        + RBF(density, scale=1.0, variance=0.3)
        + CountTrend(variance=0.5)
    )


def _penalty(gains: list[Parameter], changes: list[Parameter]) -> Array:
    logs = [jnp.log(gain) / GAIN_PRIOR for gain in gains if gain is not None]
    scores = logs + [change / RATE_PRIOR for change in changes]
    return jnp.asarray(sum(jnp.sum(score**2) for score in scores) / 2)
