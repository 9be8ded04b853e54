"""A kernel on diagrams that has enough freedom for a fit to find which bars matter."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import dot, known
from jaxsets.core.parameters import Parameter, measured, positive, real, static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import DIAGRAM
from jaxsets.core.sets.summaries import pooled_points
from jaxsets.pairwise import FeatureVector, Kernel
from jaxsets.persistence.log_images import bells, log_histogram, pixels

RESOLUTION, BLUR = (128, 48), (0.01, 0.04)
# So few bars are told apart as well by a coarse image. From about 25, classes begin to blur.
FEW_BARS, COARSE_RESOLUTION = 8, (16, 8)
GAIN_KNOTS = (8, 8)
# The deviation of the normal prior on each of the gains.
GAIN_PRIOR = 0.5
MAX_PIXELS_PER_AXIS = 1024
# A bar that overshoots the image by a tenth of an axis gains a feature as large as its others.
OVERSHOOT_GAIN = 10


class LogImage(Kernel):
    """The inner product of persistence images whose axes and counts are logarithmic.

    Use it as ``RBF(Induced(LogImage()))``, and let a fit find which bars matter.

    Args:
        resolution: The pixels for births and for lifetimes. By default (128, 48). If 95% of the
            diagrams have at most 8 bars and ``blur`` is left as it is, ``initialize`` takes (16, 8)
            and widens the blur to match.
        blur: The deviation of the Gaussian that smooths the counts, as a share of each axis.
        saturation: A count c becomes ``log(1 + c / saturation)``, so that one rare bar can
            outweigh the noise of hundreds.
        tilt: The log weight of the pixels rises by ``4 tilt`` from short bars to long.
        gains: A matrix of bumps in that log weight; by default 8 x 8 zeros, with a normal prior.
        births, lifetimes: The extent of the image, which ``initialize`` measures. Never fitted.
        extrapolate: Whether three more features measure how far bars lie beyond the image.

    >>> diagrams = [[[0.0, 1.0]], [[0.0, 1.0], [2.0, 2.0]], [[3.0, 9.0]]]
    >>> kernel = LogImage().initialize(diagrams)
    >>> [round(float(kernel(diagrams[0], f) / kernel(f, f)), 4) for f in diagrams]
    [1.0, 1.0, 0.0]
    """

    resolution: tuple[int, int] | None = static(None)
    blur: Parameter = positive(BLUR)
    saturation: Parameter = positive(0.1)
    tilt: Parameter = real(0.0)
    gains: Parameter = real(optional=True)
    births: Parameter = measured("real")
    lifetimes: Parameter = measured()
    extrapolate: bool = static(True)
    domain = DIAGRAM

    def validate(self) -> None:
        sizes = self._shape if isinstance(self._shape, tuple) else ()
        valid = [isinstance(n, int | np.integer) and 2 <= n <= MAX_PIXELS_PER_AXIS for n in sizes]
        if valid != [True, True]:
            raise ValueError(
                "resolution must be a tuple of the pixels for births and for lifetimes, each from "
                f"2 to {MAX_PIXELS_PER_AXIS}, not {self.resolution!r}."
            )
        if np.shape(self.blur) not in ((), (2,)):
            raise ValueError(f"blur must be one number, or one for each axis, not {self.blur}.")
        if self.gains is not None and np.ndim(self.gains) != 2:
            raise ValueError(f"gains must be a matrix, but has shape {np.shape(self.gains)}.")

    def choose(self, sets: PointSet) -> Self:
        bars = pooled_points(sets)
        bars = bars[bars[:, 1] > bars[:, 0]]
        births, deaths = bars.T if len(bars) else np.array([[0.0], [1.0]])
        lifetimes, centre = deaths - births, np.median(births)
        # Where all bars are born together, as in dimension 0, any spread serves.
        spread = np.abs(births - centre).mean() or lifetimes.max()
        ends = min(births.min(), centre - spread), max(births.max(), centre + spread)
        return self._sized_for(sets).fill(
            births=lambda: [*ends, centre, spread],
            lifetimes=lambda: [np.quantile(lifetimes, 0.05), lifetimes.max()],
            gains=lambda: np.zeros(GAIN_KNOTS),
        )

    def _sized_for(self, sets: PointSet) -> Self:
        own_blur = self.tags["blur"].fixed or not np.array_equal(np.asarray(known(self.blur)), BLUR)
        if self.resolution is not None or own_blur:
            return self.replace(resolution=self._shape)
        many = np.quantile(np.count_nonzero(sets.weights, axis=-1), 0.95)
        shape = COARSE_RESOLUTION if many <= FEW_BARS else RESOLUTION
        return self.replace(resolution=shape, blur=np.multiply(BLUR, RESOLUTION) / shape)

    @property
    def _shape(self) -> tuple[int, int]:
        return RESOLUTION if self.resolution is None else self.resolution

    def structure(self) -> FeatureVector:
        return FeatureVector(self._features, self._histogram)

    def _histogram(self, x: PointSet) -> Float[Array, "pixels+3"]:
        counts, overshoots = log_histogram(x, self.births, self.lifetimes, self._shape)
        return jnp.append(counts, overshoots)

    def _features(self, histogram: Array) -> Float[Array, "f"]:
        axes = [jnp.asarray(pixels(size), histogram.dtype) for size in self._shape]
        blurs = zip(axes, jnp.broadcast_to(self.blur, 2), strict=True)
        along, across = (bells(axis, len(axis), blur) for axis, blur in blurs)
        counts = dot(dot(along, histogram[:-3].reshape(self._shape)), across)
        # One bar keeps about the same norm, so a fit can move these without moving the scale.
        unit = jnp.log1p(1 / self.saturation) * jnp.sqrt(along.sum(1).max() * across.sum(1).max())
        image = (jnp.log1p(counts / self.saturation) * (self._weights(axes) / unit)).ravel()
        return jnp.append(image, OVERSHOOT_GAIN * histogram[-3:]) if self.extrapolate else image

    def penalty(self) -> Array | float:
        return 0.0 if self.gains is None else ((self.gains / GAIN_PRIOR) ** 2).sum() / 2

    def _weights(self, axes: list[Array]) -> Float[Array, "#births lifetimes"]:
        logs = 4 * self.tilt * (axes[1] - 0.5)
        if self.gains is not None:
            knots = zip(axes, self.gains.shape, strict=True)
            along, across = (bells(axis, count, 0.8 / count) for axis, count in knots)
            logs += dot(dot(along, self.gains), across.T)
        return jnp.exp(logs)
