"""Kernels on diagrams."""

import warnings
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.numerics import known
from jaxsets.pairwise import Kernel, Pairwise
from jaxsets.parameters import Parameter, positive, static
from jaxsets.persistence.arguments import check_arguments
from jaxsets.persistence.curves import top_tents, top_tents_cost
from jaxsets.persistence.diffusion import weighted
from jaxsets.persistence.gaussians import gaussian_bumps, gaussian_product
from jaxsets.persistence.information import Smoothed, fisher, fisher_angle, smoothed
from jaxsets.persistence.landscapes import barcode, barcode_product, depth, pair_cost
from jaxsets.primitives.grid import Bumps
from jaxsets.primitives.radial import Radial
from jaxsets.sets import PointSet
from jaxsets.sets.domains import DIAGRAM, WHOLE_DIAGRAM
from jaxsets.sets.summaries import pooled_points, sample_pairs, typical, typical_lifetime
from jaxsets.weights.lifetimes import Arctan

# A bar that is shorter than this many steps can fall between a landscape's samples.
FEWEST_STEPS = 1.5


class Landscape(Kernel):
    """`persistence.landscape_product` as a kernel: exact, or sampled at ``resolution`` times.

    The samples are the first ``levels`` levels at the midpoints of equal steps from ``start`` to
    ``stop``. `initialize` chooses those three to hold every landscape that it is shown, and warns
    if the steps are too long for one of them.

    >>> bar = [[-3.0, 3.0]]
    >>> float(Landscape()(bar, bar)), round(float(Landscape(10).initialize([bar])(bar, bar)), 2)
    (18.0, 17.82)
    """

    resolution: int | None = static(None)
    levels: int | None = static(None)
    start: float | None = static(None)
    stop: float | None = static(None)
    domain = WHOLE_DIAGRAM
    threaded = True

    def validate(self) -> None:
        if self.resolution is None and (self.levels, self.start, self.stop) != (None,) * 3:
            raise ValueError("levels, start and stop describe a grid, so they need a resolution.")
        counts = {"resolution": self.resolution, "levels": self.levels}
        check_arguments(**{name: count for name, count in counts.items() if count is not None})
        ends = [end for end in (self.start, self.stop) if end is not None]
        if not (np.isfinite(ends).all() and (np.diff(ends) > 0).all()):
            raise ValueError(f"start and stop must be finite and in order, not {ends}.")

    @property
    def linear(self) -> bool:
        return self.resolution is not None

    def choose(self, sets: PointSet) -> Self:
        if self.resolution is None:
            return self
        bars = pooled_points(sets)
        bars = bars[bars[:, 1] > bars[:, 0]]
        start, stop = (float(bars.min()), float(bars.max())) if len(bars) else (0.0, 1.0)
        deepest = max([1, *map(depth, sets.unpad())])
        chosen = self.fill(levels=lambda: deepest, start=lambda: start, stop=lambda: stop)
        chosen._warn_if_coarse(sets.unpad())
        return chosen

    def _warn_if_coarse(self: Any, diagrams: list[np.ndarray]) -> None:
        step = (self.stop - self.start) / self.resolution
        # A bar adds the cube of its lifetime to the squared norm.
        cubes = [(np.diff(bars.astype(float)) / step) ** 3 for bars in diagrams]
        missed = [i for i, c in enumerate(cubes) if 2 * c[c < FEWEST_STEPS**3].sum() > c.sum()]
        if missed:
            warnings.warn(
                f"Landscape(resolution={self.resolution}) samples every {step:.3g}, which is too "
                f"coarse for the bars of {len(missed)} diagram(s), the first being {missed[0]}. "
                "Their values can be wholly wrong. Raise the resolution, or leave it out for the "
                "exact kernel.",
                stacklevel=4,
            )

    def cost(self, n: int, m: int, d: int) -> int:
        return pair_cost(n, m)

    def embedding_cost(self, n: int) -> int:
        return top_tents_cost(n, self.resolution or 1, self.levels or 1)

    def embed(self, x: PointSet) -> Any:
        if self.resolution is None:
            return barcode(x)
        if self.levels is None or self.start is None or self.stop is None:
            unset = [name for name in ("levels", "start", "stop") if getattr(self, name) is None]
            raise ValueError(
                f"Landscape has no value for {', '.join(unset)}. "
                "Give one, or call .initialize(sets) to choose it from the data."
            )
        # Far from 0 the times themselves would be rounded unevenly.
        origin, step = x.dtype.type(self.start), (self.stop - self.start) / self.resolution
        times = (self.start - float(origin)) + step * (np.arange(self.resolution) + 0.5)
        values = top_tents(
            x.with_points(x.points - origin), jnp.asarray(times, x.dtype), self.levels
        )
        return values.ravel() * step**0.5

    def compare(self, a: Any, b: Any) -> Float[Array, ""]:
        return barcode_product(a, b) if self.resolution is None else (a * b).sum()


class WeightedGaussian(Kernel):
    """`persistence.weighted_gaussian` as a kernel. The default bandwidth is half a typical bar.

    >>> round(float(WeightedGaussian(bandwidth=1)([[0.0, 1.0]], [[0.0, 1.0]])), 4)
    0.6169
    """

    bandwidth: Parameter = positive()
    weight: Any = Arctan()
    domain = DIAGRAM
    threaded = True

    def choose(self, sets: PointSet) -> Self:
        return self.fill(bandwidth=lambda: typical_lifetime(sets) / 2)

    def embed(self, x: PointSet) -> PointSet:
        return weighted(x, self.weight)

    def compare(self, a: PointSet, b: PointSet) -> Float[Array, ""]:
        return gaussian_product(a, b, self.bandwidth)

    def bumps(self, x: PointSet) -> Bumps:
        return gaussian_bumps(self.embed(x), self.bandwidth)

    def term(self, dimension: int) -> Radial:
        return Radial(np.asarray(self.bandwidth, float) ** -2)


class FisherEmbedding(Pairwise):
    """What `Fisher` and `FisherDistance` share."""

    bandwidth: Parameter = positive()
    domain = DIAGRAM
    threaded = True

    def choose(self, sets: PointSet) -> Self:
        return self.fill(bandwidth=lambda: typical_lifetime(sets) / 2)

    def cost(self, n: int, m: int, d: int) -> int:
        return 4 * n * m

    def embed(self, x: PointSet) -> Smoothed:
        return smoothed(x, self.bandwidth)

    def compare(self, a: Smoothed, b: Smoothed) -> Float[Array, ""]:
        return fisher_angle(a, b, self.bandwidth)


class Fisher(FisherEmbedding, Kernel):
    """``exp(-persistence.fisher / scale)``. The default scale is the median distance.

    It is not positive definite, because each pair is measured on points of its own.

    >>> round(float(Fisher(bandwidth=1, scale=1)([[0.0, 2.0]], [])), 4)
    0.6185
    """

    scale: Parameter = positive()
    positive_definite = False
    alternative = "ScaleSpace(), WeightedGaussian() or Laplace(DiagramSlicedWasserstein())"

    def choose(self, sets: PointSet) -> Self:
        chosen = super().choose(sets)

        def median() -> float:
            return typical(np.asarray(known(fisher(*sample_pairs(sets), chosen.bandwidth))))

        return chosen.fill(scale=median)

    def compare(self, a: Smoothed, b: Smoothed) -> Float[Array, ""]:
        return jnp.exp(-super().compare(a, b) / self.scale)
