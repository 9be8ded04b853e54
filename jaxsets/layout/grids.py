"""Random sheared grids on a site. Rows that line up are out of reach of one move at a time."""

import numpy as np
import scipy

from jaxsets.core.numerics import floating_type
from jaxsets.sites import Site
from jaxsets.sites.frame import Frame
from jaxsets.sites.spots import confined

#: Beyond so many dimensions, a grid has too many nodes outside the site.
MOST_AXES = 3
MOST_NODES = 20_000
REPAIRS = 4


def grids(
    site: Site, spots: np.ndarray, n: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Up to so many feasible layouts, from grids that overhang the site a little.

    Nodes outside are pulled in to the edge, and those that are then too close move to ``spots``.
    """
    d, frame = site.dimension, site.frame(floating_type(), host=True)
    pitch, half_widths = site.pitch(n) / frame.unit, np.asarray(frame.half_widths)
    bases = np.eye(d) + np.tril(rng.uniform(-0.5, 0.5, (count, d, d)), -1)
    bases *= np.exp(rng.uniform(-0.6, 0.6, (count, 1, d)))
    cells = pitch**d * rng.uniform(1, 1.3 + 2.5 * n ** (-1 / d), count)
    bases *= ((cells / np.abs(np.linalg.det(bases))) ** (1 / d))[:, None, None]
    bases = bases @ np.linalg.qr(rng.normal(size=bases.shape))[0]
    reach = int(min(1.6 * site.size / site.pitch(n), MOST_NODES ** (1 / d) / 2)) + 2
    steps = np.indices((2 * reach + 1,) * d).reshape(d, -1).T - reach
    nodes = (steps + rng.random((count, 1, d))) @ bases
    clearances = np.full(nodes.shape[:2], -np.inf)
    near = (np.abs(nodes) < half_widths + pitch).all(-1)
    clearances[near] = frame.inner.clearance(nodes[near])
    chosen = np.argpartition(-clearances, n - 1)[:, :n, None]
    layouts = confined(frame, np.take_along_axis(nodes, chosen, 1).reshape(-1, d)).reshape(-1, n, d)
    for _ in range(REPAIRS):
        if not (crowded := _crowded(frame, layouts)).any():
            return frame.to_world(layouts)
        layouts[crowded] = frame.to_local(rng.choice(spots, crowded.sum()))
    return frame.to_world(layouts[~_crowded(frame, layouts).any(1)])


def _crowded(frame: Frame, layouts: np.ndarray) -> np.ndarray:
    """Which points are too near a fixed one, or an earlier one of their layout."""
    points, spacing = layouts.reshape(-1, layouts.shape[-1]), frame.safe_spacing
    if frame.spacing is None:
        return np.zeros(layouts.shape[:2], bool)
    crowded = scipy.spatial.KDTree(frame.fixed).query(points)[0] < spacing
    # A further coordinate keeps different layouts apart.
    apart = np.column_stack([points, 2 * spacing * (np.arange(len(points)) // layouts.shape[1])])
    crowded[scipy.spatial.KDTree(apart).query_pairs(spacing, output_type="ndarray")[:, 1]] = True
    return crowded.reshape(layouts.shape[:2])
