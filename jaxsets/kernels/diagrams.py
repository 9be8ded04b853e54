"""Kernels on diagrams."""

import dataclasses
import math
from functools import partial
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import known
from jaxsets.core.parameters import Parameter, positive, static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import DIAGRAM, WHOLE_DIAGRAM, Domain
from jaxsets.core.sets.summaries import pooled_points, sample_pairs, typical, typical_lifetime
from jaxsets.pairwise import Direct, FeatureVector, GaussianSum, Kernel, Structure
from jaxsets.persistence import sampling
from jaxsets.persistence.arguments import check_arguments
from jaxsets.persistence.curves import top_tents, top_tents_cost
from jaxsets.persistence.diffusion import Weight
from jaxsets.persistence.gaussians import gaussian_embedding
from jaxsets.persistence.information import fisher, fisher_information
from jaxsets.persistence.landscapes import barcode, barcode_product, pair_cost
from jaxsets.weights.lifetimes import Arctan

# A sampled landscape leaves this share of the range, and of the depth, free for later diagrams.
ROOM = 0.25
# Its step is short enough for later bars that are a few times shorter than any before.
FITTED_TOLERANCE = sampling.TOLERANCE / 4
# With more features than this, the exact kernel is as fast.
MAX_FEATURES = 2**18


class Landscape(Kernel):
    r"""`persistence.landscape_product` as a kernel: exact, or sampled to give explicit features.

    .. math:: k(F, G) = \sum_k \int \lambda_k(t)\, \mu_k(t)\, dt

    The sum runs over the levels of the two persistence landscapes (Bubenik, 2015).

    Args:
        resolution: None for the exact kernel. Otherwise, the least number of equal steps across
            the diagrams, at whose midpoints the levels are sampled. `initialize` adds steps until
            every landscape is right to 1%, and turns to the exact kernel if that takes too many.
        levels: The number of levels. By default all of them count.
        start, stop: The ends of the samples. By default they hold every bar, with room to spare.
        fitted: The names of the fields that `initialize` chose. A later diagram that these miss by
            over 1% is refused.

    >>> bar = [[-3.0, 3.0]]
    >>> float(Landscape()(bar, bar)), round(float(Landscape(10).initialize([bar])(bar, bar)), 1)
    (18.0, 18.0)
    """

    resolution: int | None = static(None)
    levels: int | None = static(None)
    start: float | None = static(None)
    stop: float | None = static(None)
    fitted: tuple[str, ...] = static(())

    def validate(self) -> None:
        if self.resolution is None and (self.levels, self.start, self.stop) != (None,) * 3:
            raise ValueError("levels, start and stop describe a grid, so they need a resolution.")
        counts = {"resolution": self.resolution, "levels": self.levels}
        check_arguments(**{name: count for name, count in counts.items() if count is not None})
        ends = [end for end in (self.start, self.stop) if end is not None]
        if not (np.isfinite(ends).all() and (np.diff(ends) > 0).all()):
            raise ValueError(f"start and stop must be finite and in order, not {ends}.")

    @property
    def domain(self) -> Domain:
        if not self.fitted or self.resolution is None or self.start is None or self.stop is None:
            return WHOLE_DIAGRAM
        resolved = sampling.Resolved(
            (self.stop - self.start) / self.resolution,
            self.start if "start" in self.fitted else -math.inf,
            self.stop if "stop" in self.fitted else math.inf,
            self.levels if "levels" in self.fitted else None,
        )
        return WHOLE_DIAGRAM._replace(conditions=(resolved,))

    def choose(self, sets: PointSet) -> Self:
        if self.resolution is None or self.fitted:
            return self
        bars, sets = pooled_points(sets), jax.tree.map(np.asarray, sets)
        bars = bars[bars[:, 1] > bars[:, 0]]
        low, high = (float(bars.min()), float(bars.max())) if len(bars) else (0.0, 1.0)
        low, high = (
            low if self.start is None else self.start,
            high if self.stop is None else self.stop,
        )
        if not low < high:
            raise ValueError(f"No bar lies between start and stop, which are {low} and {high}.")
        steps = self.resolution
        steps *= sampling.refinement(sets, (high - low) / steps, FITTED_TOLERANCE)
        spare = math.ceil(ROOM * steps)
        before, after = spare * (self.start is None), spare * (self.stop is None)
        depth = int(sampling.depths(sets)[0].max(initial=0))
        levels = self.levels or math.ceil((1 + ROOM) * depth) + 1
        if steps > self.resolution and steps * levels > MAX_FEATURES:
            return self._exact(steps)
        unset = [name for name in ("levels", "start", "stop") if getattr(self, name) is None]
        return self.replace(
            resolution=before + steps + after,
            levels=levels,
            start=low - before * (high - low) / steps,
            stop=high + after * (high - low) / steps,
            fitted=("resolution", *unset),
        )

    def _exact(self, steps: int) -> Self:
        if (self.levels, self.start, self.stop) != (None,) * 3:
            raise ValueError(
                f"The shortest of these diagrams need {steps:,} samples, and not "
                f"{self.resolution}. Use the exact kernel, Landscape()."
            )
        return self.replace(resolution=None)

    def structure(self) -> Structure:
        if self.resolution is None:
            return Direct(barcode_product, barcode, pair_cost=pair_cost, thread_safe=True)
        cost = partial(top_tents_cost, times=self.resolution, levels=self.levels or 1)
        return FeatureVector(partial(self._samples, self.resolution), set_cost=cost)

    def _samples(self, resolution: int, x: PointSet) -> Float[Array, "f"]:
        if self.levels is None or self.start is None or self.stop is None:
            unset = [name for name in ("levels", "start", "stop") if getattr(self, name) is None]
            raise ValueError(
                f"Landscape has no value for {', '.join(unset)}. "
                "Give one, or call .initialize(sets) to choose it from the data."
            )
        # Far from 0 the times themselves would be rounded unevenly.
        origin, step = x.dtype.type(self.start), (self.stop - self.start) / resolution
        times = (self.start - float(origin)) + step * (np.arange(resolution) + 0.5)
        values = top_tents(
            x.with_points(x.points - origin), jnp.asarray(times, x.dtype), self.levels
        )
        return values.ravel() * step**0.5


class WeightedGaussian(Kernel):
    r"""`persistence.weighted_gaussian` as a kernel (Kusano, Fukumizu and Hiraoka, 2016).

    .. math:: k(F, G) = \sum_{p \in F, q \in G}
              w(\mathrm{pers}\,p)\, w(\mathrm{pers}\,q)\, e^{-|p-q|^2 / 2h^2}

    Args:
        bandwidth: h, a positive number. By default `initialize` takes half a typical lifetime.
        weight: w, a function of ``[n]`` lifetimes. By default it is `weights.Arctan`, whose
            hyperparameters are fitted too. None stands for 1.

    >>> round(float(WeightedGaussian(bandwidth=1)([[0.0, 1.0]], [[0.0, 1.0]])), 4)
    0.6169
    """

    bandwidth: Parameter = positive()
    weight: Weight | None = Arctan()
    domain = DIAGRAM

    def choose(self, sets: PointSet) -> Self:
        return self.fill(bandwidth=lambda: typical_lifetime(sets) / 2)

    def structure(self) -> GaussianSum:
        return gaussian_embedding(self.bandwidth, self.weight)


class Fisher(Kernel):
    r"""The persistence Fisher kernel (Le and Yamada, 2018), for the distance `persistence.fisher`.

    .. math:: k(F, G) = e^{-d(F, G) / \mathrm{scale}}

    It is not positive definite, because each pair is measured on points of its own.

    Args:
        bandwidth: The standard deviation of the smoothing, one positive number. By default
            `initialize` takes half a typical lifetime.
        scale: A positive number. By default `initialize` takes the median distance between
            diagrams.

    >>> round(float(Fisher(bandwidth=1, scale=1)([[0.0, 2.0]], [])), 4)
    0.6185
    """

    bandwidth: Parameter = positive()
    scale: Parameter = positive()
    domain = DIAGRAM
    positive_definite = False
    alternative = "ScaleSpace(), WeightedGaussian() or Laplace(DiagramSlicedWasserstein())"

    def choose(self, sets: PointSet) -> Self:
        chosen = self.fill(bandwidth=lambda: typical_lifetime(sets) / 2)

        def median() -> float:
            return typical(np.asarray(known(fisher(*sample_pairs(sets), chosen.bandwidth))))

        return chosen.fill(scale=median)

    def structure(self) -> Direct:
        angle = fisher_information(self.bandwidth)
        return dataclasses.replace(angle, pair=lambda a, b: jnp.exp(-angle.pair(a, b) / self.scale))
