"""A kernel on the shapes of sets, which rigid motions leave unchanged."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Float

from jaxsets.core.arguments import whole
from jaxsets.core.numerics import dot, namespace, safe_sqrt
from jaxsets.core.parameters import Parameter, measured, positive, real, static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import POINTS, Domain
from jaxsets.core.sets.rows import Fault
from jaxsets.core.sets.summaries import typical
from jaxsets.kernels.spectral import Spectral
from jaxsets.ops.sums import in_blocks
from jaxsets.pairwise import Kernel

BINS, MAX_KINDS = 48, 16
# The outer bins lie this far beyond the range of distances, as a share of it.
OVERHANG = 0.06
CENTRES = np.linspace(-OVERHANG, 1 + OVERHANG, BINS)
PAIRS_PER_BLOCK = 4096


class KnownKinds(NamedTuple):
    """The condition that each point is of one of so many kinds."""

    kinds: int

    def __call__(self, sets: PointSet) -> Fault:
        stray = namespace(sets).abs(sets.points[..., -1] - (self.kinds - 1) / 2) > self.kinds / 2
        return (stray & sets.mask).any(-1), f"has a kind that is not from 0 to {self.kinds - 1}."


class OfKinds(Kernel):
    """A base of its own makes this the first argument."""

    kinds: int = static(1)


class PairDistances(Spectral, OfKinds):
    r"""A prior on any sum over pairs of points of a smooth function of their distance and kinds.

    It is linear in a smooth histogram of the distances, for each pair of kinds a and b:

    .. math:: h_{ab}(t) = \sum_{i < j} w_i w_j \, [\{a_i, a_j\} = \{a, b\}] \,
              e^{-(u_{ij} - t)^2 / 2 s^2}, \quad u = \frac{\log(1 + r / c)}{\log(1 + R / c)}

    So it is unchanged by translations, rotations and reflections. The histograms are smoothed and
    weighted so that a priori each potential is a Gaussian process in u that falls off with it.

    Args:
        kinds: The number of kinds, up to 16, by default 1. With more, a point's last column is its
            kind, from 0.
        variance: The factor on the kernel, by default 1. After `initialize` it is about the prior
            variance over the sets given there.
        centre, norm: The mean and the scale of the features, which `initialize` measures.
        core: c, below which distances count linearly. `initialize` takes the typical least distance
            within a set.
        reach: R. Longer distances count as this one. `initialize` takes 1.25 times the longest.
        lengthscale: That of a potential in u, by default 0.05.
        decay: The prior deviation falls as ``exp(-decay * u)``. By default 3.

    >>> kernel, rod = PairDistances(core=1.0, reach=4.0), [[0.0, 0.0], [1.0, 0.0]]
    >>> bool(kernel(rod, rod) == kernel(rod, [[5.0, 2.0], [5.0, 3.0]]))
    True
    """

    core: Parameter = measured()
    reach: Parameter = measured()
    lengthscale: Parameter = positive(0.05)
    decay: Parameter = real(3.0)

    def validate(self) -> None:
        if not 1 <= whole("kinds", self.kinds) <= MAX_KINDS:
            raise ValueError(f"kinds must be from 1 to {MAX_KINDS}, not {self.kinds}.")

    @property
    def domain(self) -> Domain:
        if self.kinds == 1:
            return POINTS
        return Domain(conditions=(KnownKinds(self.kinds),), channels=((0, POINTS),))

    def survey(self, sets: PointSet) -> Self:
        clouds = [self._positions(x)[:2048] for x in sets[:512].unpad() if len(x) > 1]
        ends = [
            (d.min(initial=np.inf, where=d > 0), d.max())
            for d in map(scipy.spatial.distance.pdist, clouds)
        ]
        least, most = np.reshape(ends, (-1, 2)).T
        return self.fill(
            core=lambda: typical(least), reach=lambda: 1.25 * (most.max(initial=0) or 1.0)
        )

    def spectrum(self, x: PointSet) -> Float[Array, "pairs bins"]:
        a, b = np.triu_indices(self.kinds)
        centres = CENTRES.astype(x.dtype)

        def total(pairs: PointSet) -> Array:
            r, low, high = pairs.points.T[..., None]
            u = jnp.minimum(jnp.log1p(r / self.core) / jnp.log1p(self.reach / self.core), 1)
            bins = jnp.exp(-0.5 * ((u - centres) / (centres[1] - centres[0])) ** 2)
            return dot((pairs.weights[:, None] * ((low == a) & (high == b))).T, bins)

        x = x.resized(max(x.capacity, 2))
        i, j = (np if x.capacity <= 256 else jnp).triu_indices(x.capacity, 1)
        positions = self._positions(x.points)
        kinds = x.points[:, -1].round() * (self.kinds > 1)
        r = safe_sqrt(((positions[i] - positions[j]) ** 2).sum(1))
        pairs = jnp.stack([r, jnp.minimum(kinds[i], kinds[j]), jnp.maximum(kinds[i], kinds[j])], 1)
        return in_blocks(
            total, PointSet.unchecked(pairs, x.weights[i] * x.weights[j]), PAIRS_PER_BLOCK
        )

    def weigh(self, features: Array) -> Float[Array, "f"]:
        centres = CENTRES.astype(features.dtype)
        blur = jnp.exp(-(((centres[:, None] - centres) / self.lengthscale) ** 2))
        blur = blur / jnp.linalg.norm(blur[BINS // 2])
        return dot(features * jnp.exp(-self.decay * (centres - 0.25)), blur).ravel()

    def _positions[V: (np.ndarray, Array)](self, points: V) -> V:
        return points[:, :-1] if self.kinds > 1 else points
