"""Distances on clouds."""

from collections.abc import Sequence
from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.clouds import sliced
from jaxsets.clouds.gaussian import Gaussian, bures_squared, frobenius_squared, gaussian
from jaxsets.clouds.transport import Transport, transport_cost
from jaxsets.core.parameters import Parameter, count_or_array, positive, static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import CLOUD
from jaxsets.kernels.clouds import MomentEmbedding
from jaxsets.ops.directions import evenly_spread, is_count, unit_vectors
from jaxsets.ops.solvers import Shortcut
from jaxsets.pairwise import Distance

# Nanoseconds for each direction: a step of a merge, a shared cell of one set, and one of a pair.
MERGE_STEP, CELL_OF_SET, CELL_OF_PAIR = 3.0, 12.0, 0.02
# A step of a merge that all directions share, as they do between clouds of equal weights.
SHARED_STEP = 0.5
# Below this many for each direction, the product costs nothing and has the cheaper gradient.
NEGLIGIBLE = 1e5


class SlicedWasserstein(Distance):
    """`clouds.sliced_wasserstein` as a distance: Hilbertian for p = 2, of negative type up to it.

    A number of directions stays as it is. An array of them is a hyperparameter, and so are their
    ``weights``. With ``learn=True``, `initialize` turns a number into such an array with equal
    weights, so that `gp.fit` learns both. Read them from `unit_directions` and `shares`.

    >>> round(float(SlicedWasserstein()([[0.0, 0.0]], [[1.0, 1.0]])), 4)
    1.0
    """

    directions: Parameter = count_or_array(50, fitted=True)
    p: float = static(2)
    weights: Parameter = positive(optional=True)
    learn: bool = static(False)
    domain = CLOUD
    threaded = True

    def validate(self) -> None:
        sliced.check_slicing(self.directions, self.p)

    def choose(self, sets: PointSet) -> Self:
        if not self.learn:
            return self
        rows = self.directions
        rows = evenly_spread(rows, sets.dimension) if is_count(rows) else rows
        return self.replace(directions=rows).fill(weights=lambda: np.ones(len(rows)))

    @property
    def unit_directions(self) -> Float[Array, "M d"]:
        """An array of directions, scaled to length 1."""
        if is_count(self.directions):
            raise ValueError("The directions are a number. Give an array, or learn=True and a fit.")
        return unit_vectors(jnp.asarray(self.directions), self.directions.shape[1], float)

    @property
    def shares(self) -> Float[Array, "M"]:
        """The weights of the `unit_directions`, scaled to sum to 1."""
        return sliced.direction_shares(self.weights, self.unit_directions)

    @property
    def power(self) -> float:
        return 2 if self.p == 2 else 1

    @property
    def hilbertian(self) -> bool:
        return self.p == 2

    @property
    def negative_type(self) -> bool:
        return self.p <= 2

    @property
    def alternative(self) -> str:
        return "RBF(SlicedWasserstein(p=2))"

    def embed(self, x: PointSet) -> sliced.Slices:
        return sliced.slices(x, self._slicing(x.points)[0])

    def compare(self, a: sliced.Slices, b: sliced.Slices) -> Float[Array, ""]:
        return sliced.compare_slices(a, b, *self._slicing(a.anchor), self.p)

    def cost(self, n: int, m: int, d: int) -> int:
        return self._count * (n + m)

    def shortcut(self) -> Shortcut:
        return sliced.sorting_shortcut(directions=self.directions, p=self.p, weights=self.weights)

    def basis(self, batches: Sequence[PointSet], limit: int) -> sliced.Cells | None:
        if self.p != 2:
            return None
        pairs = len(batches[0]) * len(batches[-1])
        steps = pairs * len(batches) / 2 * (batches[0].count.mean() + batches[-1].count.mean())
        per_cell = CELL_OF_SET * sum(map(len, batches)) + CELL_OF_PAIR * pairs
        # Fitted directions need the gradient, for which merging is slow.
        step = SHARED_STEP + MERGE_STEP / (self._count if is_count(self.directions) else 1)
        worthwhile = max(step * float(steps), NEGLIGIBLE) / per_cell
        return sliced.shared_cells(batches, min(limit / self._count, worthwhile))

    def project(self, basis: sliced.Cells, x: PointSet) -> tuple[Array, Array]:
        return sliced.cell_features(x, basis, *self._slicing(x.points))

    @property
    def _count(self) -> int:
        return int(self.directions) if is_count(self.directions) else len(self.directions)

    def _slicing(self, points: Array) -> tuple[Array, Array]:
        units = unit_vectors(self.directions, points.shape[-1], points.dtype)
        return units, sliced.direction_shares(self.weights, units)


class OfGaussians(MomentEmbedding, Distance):
    """A distance that sees only each cloud's mean and covariance."""

    threaded = True

    def embed(self, x: PointSet) -> Gaussian:
        return gaussian(x)


class GaussianWasserstein(OfGaussians):
    """`clouds.gaussian_wasserstein` as a distance. It is Hilbertian.

    >>> round(float(GaussianWasserstein()([[-3.0, 0.0], [3.0, 0.0]], [[0.0, 4.0]])), 4)
    5.0
    """

    hilbertian = True

    def compare(self, a: Gaussian, b: Gaussian) -> Float[Array, ""]:
        return frobenius_squared(a, b)


class BuresWasserstein(OfGaussians):
    """`clouds.bures_wasserstein` as a distance. It gives no positive definite kernel.

    >>> round(float(BuresWasserstein()([[-3.0, 0.0], [3.0, 0.0]], [[0.0, 4.0]])), 4)
    5.0
    """

    alternative = "RBF(GaussianWasserstein()), which agrees with it where the covariances commute"

    def compare(self, a: Gaussian, b: Gaussian) -> Float[Array, ""]:
        return bures_squared(a, b)

    def cost(self, n: int, m: int, d: int) -> int:
        return 64 * d * d


class Wasserstein(Distance):
    """`clouds.wasserstein` as a distance. It gives no positive definite kernel.

    >>> round(float(Wasserstein(p=1)([[0.0, 0.0], [6.0, 0.0]], [[3.0, 4.0]])), 4)
    5.0
    """

    p: float = static(2)
    domain = CLOUD
    alternative = "RBF(SlicedWasserstein()) or RBF(MMD())"

    def validate(self) -> None:
        sliced.check_order(self.p, finite=True)

    @property
    def power(self) -> float:
        return 2 if self.p == 2 else 1

    def solver(self) -> Transport:
        return Transport(self.p)

    def compare(self, a: PointSet, b: PointSet) -> Float[Array, ""]:
        return transport_cost(a, b, self.p)
