"""Random sheared grids on a site. Rows that line up are out of reach of one move at a time."""

import numpy as np
import scipy

from jaxsets.core.numerics import floating_type
from jaxsets.sites import Site

#: Beyond so many dimensions, a grid has too many nodes outside the site.
MOST_AXES = 3
MOST_NODES = 20_000


def grid(site: Site, spots: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray | None:
    """A feasible layout from a grid that overhangs the site a little, if one comes of this try.

    Nodes outside are pulled in to the edge, and those that are then too close move to ``spots``.
    """
    d, frame = site.dimension, site.frame(floating_type(), host=True)
    basis = np.eye(d) + np.tril(rng.uniform(-0.5, 0.5, (d, d)), -1)
    basis *= np.exp(rng.uniform(-0.6, 0.6, d))
    cell = site.pitch(n) ** d * rng.uniform(1, 1.3 + 2.5 * n ** (-1 / d))
    basis *= (cell / abs(np.linalg.det(basis))) ** (1 / d)
    basis = basis @ np.linalg.qr(rng.normal(size=(d, d)))[0] / frame.unit
    half_widths = np.asarray(frame.half_widths) + site.pitch(n) / frame.unit
    reach = np.minimum(half_widths @ np.abs(np.linalg.inv(basis)), MOST_NODES ** (1 / d) / 2)
    reach = reach.astype(int) + 1
    nodes = (np.indices(2 * reach + 1).reshape(d, -1).T - reach + rng.random(d)) @ basis
    nodes = nodes[np.argsort(np.abs(nodes / half_widths).max(1))]
    nodes = nodes[: max(n, np.count_nonzero((np.abs(nodes) < half_widths).all(1)))]
    nodes = nodes[np.argsort(-np.asarray(frame.inner.clearance(nodes)))[:n]]
    places = np.vstack([frame.inner.confine(nodes), frame.to_local(rng.choice(spots, 2 * n + 16))])
    if frame.spacing is None:
        return frame.to_world(places[:n])
    free = scipy.spatial.KDTree(frame.fixed).query(places)[0] >= frame.safe_spacing
    close = scipy.spatial.KDTree(places).query_pairs(frame.safe_spacing, output_type="ndarray")
    for first, second in close[np.argsort(close[:, 0])].tolist():
        free[second] &= not free[first]
    return frame.to_world(places[free][:n]) if free.sum() >= n else None
