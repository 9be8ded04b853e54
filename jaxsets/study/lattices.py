"""Starts for gradient ascent, which cannot carry a point far, add one, or find a lattice."""

import functools

import numpy as np
import scipy

from jaxsets.sites import Site
from jaxsets.sites.sampling import scatter

SPOTS = 4096
#: The cells along each axis of the map of nearest spots, in the dimensions that have lattices.
MAP_CELLS = {1: 512, 2: 128, 3: 24}
OVERHANG = 0.2


class Mutations:
    """Random changes to layouts on a centred site. They need not keep the layouts feasible."""

    def __init__(self, site: Site, counts: tuple[int, int]) -> None:
        self.site, self.counts = site, counts
        rng, frame = np.random.default_rng(0), site.frame(np.float64, host=True)
        inside = frame.to_world(scatter(frame, rng, SPOTS))
        lower, upper = site.bounds
        self._corner, self._extent = (
            lower - OVERHANG * (upper - lower),
            (1 + 2 * OVERHANG) * (upper - lower),
        )
        self._tree = scipy.spatial.KDTree(inside)
        # Good layouts often line the boundary, which is where points from outside land.
        outside = self._corner + self._extent * rng.random((SPOTS // 2, site.dimension))
        self.spots = np.concatenate([inside[: SPOTS // 2], inside[self._tree.query(outside)[1]]])
        #: The distance between neighbours in an even layout.
        self.pitch = site.size / counts[1] ** (1 / site.dimension)

    def jittered(self, rng: np.random.Generator, layout: np.ndarray) -> np.ndarray:
        """All points moved a little, both together and each on its own."""
        d, size = self.site.dimension, self.pitch * np.exp(rng.uniform(np.log(0.02), np.log(0.4)))
        together = layout @ rng.normal(size=(d, d)) / self.site.size + rng.normal(size=d)
        return layout + size * (
            rng.random() * together + rng.random() * rng.normal(size=layout.shape)
        )

    def relocated(
        self, rng: np.random.Generator, layout: np.ndarray, count: int
    ) -> list[np.ndarray]:
        """Layouts in which a point has moved to a free spot, or has been added or removed."""
        spots = self.spots[rng.integers(len(self.spots), size=4 * count)]
        gaps = scipy.spatial.distance.cdist(spots, np.concatenate([layout, self.site.fixed])).min(1)
        spots = spots[np.argsort(gaps < self.site.min_spacing, kind="stable")[:count]]
        changes = [c for c in (0, 0, -1, 1) if self.counts[0] <= len(layout) + c <= self.counts[1]]
        change = rng.choice(changes)
        moved = []
        for spot, row in zip(spots, rng.integers(len(layout), size=count), strict=True):
            kept = layout if change == 1 else np.delete(layout, row, 0)
            moved.append(kept if change == -1 else np.vstack([kept, spot]))
        return moved

    def resized(self, rng: np.random.Generator, layout: np.ndarray) -> np.ndarray:
        """A layout that was told with too many or too few points, brought into the range."""
        spots = self.spots[rng.integers(len(self.spots), size=max(self.counts[0] - len(layout), 0))]
        return np.vstack([rng.permutation(layout)[: self.counts[1]], spots])

    def lattices(self, rng: np.random.Generator, n: int, count: int) -> list[np.ndarray]:
        """Random sheared lattices that overhang the site a little, pulled in to its boundary."""
        d = self.site.dimension
        if d not in MAP_CELLS:
            return list(self.spots[rng.integers(len(self.spots), size=(count, n))])
        nearest, gaps, volume = self._map
        basis = np.eye(d) + np.tril(rng.uniform(-0.5, 0.5, (count, d, d)), -1)
        basis *= np.exp(rng.uniform(-0.6, 0.6, (count, 1, d)))
        cell = volume / n * rng.uniform(1, 1 + 2.5 * n ** (-1 / d) + 0.3, count)
        basis *= ((cell / np.abs(np.linalg.det(basis))) ** (1 / d))[:, None, None]
        basis = basis @ np.linalg.qr(rng.normal(size=(count, d, d)))[0]
        reach = int(
            min(
                1.6 * self.site.size / (volume / n) ** (1 / d) + 1,
                20_000 ** (1 / d) / 2 + n ** (1 / d),
            )
        )
        steps = np.indices((2 * reach + 1,) * d).reshape(d, -1).T - reach
        nodes = (steps + rng.random((count, 1, d))) @ basis
        places = (nodes - self._corner) / self._extent
        cells = np.clip(places * MAP_CELLS[d], 0, MAP_CELLS[d] - 1).astype(int)
        cells = cells @ MAP_CELLS[d] ** np.arange(d)[::-1]
        outside = gaps[cells] + np.linalg.norm((places - places.clip(0, 1)) * self._extent, axis=-1)
        chosen = np.arange(count)[:, None], np.argpartition(outside, n - 1)[:, :n]
        far = outside[chosen] > 0.2 * self.pitch
        return list(np.where(far[..., None], nearest[cells[chosen]], nodes[chosen]))

    @functools.cached_property
    def _map(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Each cell's nearest spot and the gap to it; and the site's volume."""
        d = self.site.dimension
        places = (np.indices((MAP_CELLS[d],) * d).reshape(d, -1).T + 0.5) / MAP_CELLS[d]
        gaps, rows = self._tree.query(self._corner + self._extent * places)
        # The k-th neighbour's ball holds k spots' share of the volume.
        ball = {1: 2, 2: np.pi, 3: 4 * np.pi / 3}[d] * self._tree.query(self._tree.data, [9])[
            0
        ] ** d
        return self._tree.data[rows], gaps, SPOTS * float(np.median(ball)) / 8
