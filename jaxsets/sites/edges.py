"""A plane region as its edges, with the interior to the left of each."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsets.core.numerics import Values, namespace, round_up_size, safe_divide, safe_sqrt
from jaxsets.sites.frame import Scalar

# On the host, points meet the edges in blocks of this many pairs.
BLOCK = 2**16
# A setback rounds concave corners with a varying number of edges. Small polygons get room for that.
LEAST_EDGES = 32


class Edges(NamedTuple):
    """The points that lie at least ``setback`` inside the edges. Only `clearance` heeds that."""

    starts: Values  #: [2, edges]
    ends: Values  #: [2, edges]
    unpadded: Scalar  #: how many edges are real; the rest repeat the last one
    setback: Scalar
    triangles: Values  #: [triangles, 3, 2], which tile the region
    cumulative_area: Values  #: [triangles], rising to 1

    @classmethod
    def padded(
        cls, segments: np.ndarray, setback: float, triangles: np.ndarray, areas: np.ndarray
    ) -> Edges:
        """From ``[edges, 2, 2]`` segments, in one of a few sizes so that sites share code."""
        # Polygons have about as many triangles as edges, so one size serves both.
        size = round_up_size(max(len(segments), len(triangles), LEAST_EDGES))

        def pad(rows: np.ndarray) -> np.ndarray:
            return rows[np.minimum(np.arange(size), len(rows) - 1)] if len(rows) else rows

        starts, ends = pad(segments).transpose(1, 2, 0)
        shares = areas.cumsum() / areas.sum()
        return cls(starts, ends, len(segments), setback, pad(triangles), pad(shares))

    def clearance(self, points: Values) -> Values:
        xp, blocks = namespace(points), len(points) * self.starts.shape[1] // BLOCK
        if xp is np and min(blocks, len(points)) > 1:
            return np.concatenate([self.clearance(p) for p in np.array_split(points, blocks)])
        _, dx, dy = self._offsets(points)
        distances = xp.sqrt((dx * dx + dy * dy).min(0))
        return xp.where(self._contains(points), distances, -distances) - self.setback

    def confine[V: Values](self, points: V) -> V:
        xp, (along, dx, dy) = namespace(points), self._offsets(points)
        edge = (dx * dx + dy * dy).argmin(0)
        # From the edge's side, so that a far point lands on it as accurately as a near one.
        share = xp.take_along_axis(along, edge[None], 0)
        nearest = self.starts[:, edge] + share * (self.ends - self.starts)[:, edge]
        return xp.where(self._contains(points)[:, None], points, nearest.T)

    def walls(self, points: Array) -> tuple[Array, Array]:
        _, dx, dy = self._offsets(points)
        squares = dx * dx + dy * dy
        run, rise = self.ends - self.starts
        normals = safe_divide(jnp.stack([-rise, run], -1), jnp.hypot(run, rise)[:, None])
        first = squares.argmin(0)
        # A second wall matters where the two form a corner that holds the point in.
        middles = (self.starts + self.ends).T / 2
        ahead = sum(
            (m[:, None] - m[first]) * n[first] for m, n in zip(middles.T, normals.T, strict=True)
        )
        rivals = jnp.where(ahead > 0, squares, jnp.inf)
        gaps = safe_sqrt(jnp.stack([squares.min(0), rivals.min(0)]))
        return gaps, normals[jnp.stack([first, rivals.argmin(0)])]

    def scatter(self, uniform: Values, normal: Values) -> Values:
        xp = namespace(uniform)
        corners = self.triangles[xp.searchsorted(self.cumulative_area[:-1], uniform[:, 0])]
        a, b, c = corners[:, 0], corners[:, 1], corners[:, 2]
        return a + xp.sqrt(uniform[:, 1:2]) * (b - a + uniform[:, 2:] * (c - b))

    def _offsets(self, points: Values) -> tuple[Values, Values, Values]:
        """Where on each edge (rows) each point is nearest, and the way from there to the point."""
        xp = namespace(points)
        run, rise = (self.ends - self.starts)[..., None]
        x, y = points[:, 0] - self.starts[0, :, None], points[:, 1] - self.starts[1, :, None]
        along = xp.clip((x * run + y * rise) / xp.maximum(run * run + rise * rise, 1e-30), 0, 1)
        return along, x - along * run, y - along * rise

    def _contains(self, points: Values) -> Values:
        """Whether a ray to the right crosses an odd number of edges."""
        (x0, y0), (x1, y1), (x, y) = self.starts[..., None], self.ends[..., None], points.T
        left = (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0)
        real = np.arange(len(x0))[:, None] < self.unpadded
        return (real & ((y0 > y) != (y1 > y)) & (left == (y1 > y0))).sum(0) % 2 == 1
