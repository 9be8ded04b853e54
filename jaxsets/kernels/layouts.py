"""Kernels for layouts, whose value comes from how their points interact and where they stand."""

from functools import partial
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
    """The base of kernels on a layout joined with the fixed points in ``standing``."""

    spacing: Parameter = measured()
    standing: Parameter = measured("real", optional=True)

    def joined(self, x: PointSet) -> PointSet:
        if self.standing is None:
            return x
        weights = jnp.concatenate([x.weights, jnp.ones(len(self.standing), x.dtype)])
        return PointSet.unchecked(jnp.concatenate([x.points, self.standing]), weights)


class PairSpectrum(Interactions):
    r"""A prior on any sum over pairs of points of a function of their distance and bearing.

    It is the linear kernel on these features, for pairs at distance r and bearing a:

    .. math:: g_m (1 + k)^{-\alpha} (1 + m)^{-\beta} \sum_{i < j} w_i w_j
              \frac{\cos(\pi k u)}{1 + r / c} \{\cos 2ma, \sin 2ma\},
              \quad u = \frac{\log(1 + r / c)}{\log(1 + R / c)}, \quad c = 0.4 s

    In the plane k runs from 0 to 7, and m from 0 to 24. Otherwise k runs to 15, and the angular
    terms are quadratic in the direction in three dimensions and absent in the others.

    Args:
        variance: The factor on the kernel, by default 1. After `initialize` it is about the prior
            variance over the sets given there.
        centre, norm: The mean and the scale of the features, which `initialize` measures.
        spacing: s, the typical distance between neighbours, which `initialize` measures.
        standing: ``[k, d]`` fixed points that join every layout. By default there are none.
        reach: R, the largest distance that is resolved. By default `initialize` takes 1.1 times the
            largest within a layout.
        radial_decay: alpha, by default 1.
        angular_decay: beta, by default 0.5.
        gains: g, a positive number for each m, so that a fit can find the few harmonics that
            matter. By default all start at 1.

    >>> kernel, pair = PairSpectrum(spacing=1.0, reach=4.0), np.array([[0.0], [1.0]])
    >>> bool(kernel(pair, pair) == kernel(pair, pair + 2))  # A translation changes nothing.
    True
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
    r"""A prior on a sum over the points of how crowded each is, with diminishing effect.

    It is the linear kernel on features of this form, for a few windows h and constants gamma:

    .. math:: \sum_i w_i \frac{\gamma c_i}{1 + \gamma c_i},
              \quad c_i = \sum_{j \ne i} w_j \, h\Big(\frac{x_j - x_i}{s}\Big)

    In every dimension the windows are Gaussian balls of three radii, which model overlap. In the
    plane they are also strips of three widths in 64 bearings, which model shadows and lines of
    sight.

    Args:
        variance: The factor on the kernel, by default 1. After `initialize` it is about the prior
            variance over the sets given there.
        centre, norm: The mean and the scale of the features, which `initialize` measures.
        spacing: s, the typical distance between neighbours, which `initialize` measures.
        standing: ``[k, d]`` fixed points that join every layout. By default there are none.
        angular_decay: The prior deviation of frequency m in the bearing falls as
            ``(1 + m) ** -angular_decay``. By default 0.5.
        ball_gain: The factor on the balls' features, by default 1.
        strip_gains: ``[6]`` factors, one for each width and gamma. By default all start at 1.
        bearing_gains: ``[32]`` factors, one for each pair of opposite bearings. By default all
            start at 1.

    >>> lone, pair = [[0.0]], [[0.0], [0.5]]
    >>> float(Neighbourhood(spacing=1.0)(lone, pair))
    0.0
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
    r"""A prior on a sum over the points of a smooth function of position, such as a terrain.

    It is the linear kernel on the cosine modes k of a box, other than the constant one:

    .. math:: |k|^{-\mathrm{decay}} e^{-|k|^2 / 2 \, \mathrm{cutoff}^2}
              \sum_i w_i \prod_a \cos(\pi k_a u_{ia}),
              \quad u_i = (x_i - \mathrm{lower}) / \mathrm{extent}

    Each axis has 24, 10 or 6 cosines in 1, 2 or 3 dimensions. In more dimensions a mode varies
    along one axis only.

    Args:
        variance: The factor on the kernel, by default 1. After `initialize` it is about the prior
            variance over the sets given there.
        centre, norm: The mean and the scale of the features, which `initialize` measures.
        lower, extent: The box's ``[d]`` lower corner and side lengths. By default `initialize`
            takes the bounding box of all the points.
        decay: The power by which the modes' prior deviation falls, by default 0.5.
        cutoff: The number of half waves across the box beyond which modes fade quickly, by default
            6.
        extrapolate: Whether further features tell points outside the box from their mirror images
            inside it, by default True.

    >>> kernel = PositionSpectrum(lower=[0.0], extent=[1.0])
    >>> bool(kernel([[0.2]], [[0.25]]) > kernel([[0.2]], [[0.9]]))
    True
    """

    lower: Parameter = measured("real")
    extent: Parameter = measured()
    decay: Parameter = real(0.5)
    cutoff: Parameter = positive(6.0)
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
    r"""A prior on a smooth trend in the number of points.

    It is the linear kernel on two features of n, the sum of a set's weights:

    .. math:: \phi(X) = \big(n, \; n \log(1 + n) / 4\big)

    Args:
        variance: The factor on the kernel, by default 1. After `initialize` it is about the prior
            variance over the sets given there.
        centre, norm: The mean and the scale of the features, which `initialize` measures.

    >>> round(float(CountTrend()([[0.0]], [[5.0]])), 2)
    1.03
    """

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
    """A kernel for layouts on a site, with parts for pairs, crowding, position, density and count.

    Args:
        site: A `sites.Site`. Its bounds give the box of the position features. Of its fixed points,
            the 128 nearest to its centre take part in the interactions.

    Returns:
        The sum of a `PairSpectrum`, a `Neighbourhood`, a `PositionSpectrum`, an `RBF` on the
        distance that a smoother `PositionSpectrum` induces, and a `CountTrend`. `gp.fit`
        initialises it and learns the variance of each part.

    >>> from jaxsets.sites import Box
    >>> for_layouts(Box([0, 0], [1, 1])).positive_definite
    True
    """
    lower, upper = site.bounds
    distances = np.linalg.norm(site.fixed - (lower + upper) / 2, axis=1)
    nearest = np.argsort(distances)[:MAX_STANDING]
    standing = site.fixed[nearest] if len(nearest) else None
    reach = site.size + max([site.size, *distances[nearest]])
    positions = partial(
        PositionSpectrum, lower=lower, extent=np.where(upper > lower, upper - lower, 1)
    )
    # No sum over points or pairs is exact. This part can fit their residual near an optimum.
    density = Induced(positions(variance=fixed(1.0), cutoff=3.0))
    return (
        PairSpectrum(variance=0.5, standing=standing, reach=reach)
        + Neighbourhood(variance=0.5, standing=standing)
        + positions(variance=0.1)
        + RBF(density, scale=1.0, variance=0.3)
        + CountTrend(variance=0.5)
    )


def _penalty(gains: list[Parameter], changes: list[Parameter]) -> Array:
    logs = [jnp.log(gain) / GAIN_PRIOR for gain in gains if gain is not None]
    scores = logs + [change / RATE_PRIOR for change in changes]
    return jnp.asarray(sum(jnp.sum(score**2) for score in scores) / 2)
