"""Regular packings, for sites so full that random layouts jam. Points are in local coordinates."""

from collections.abc import Iterator

import numpy as np
import scipy

from jaxsets.sites.frame import Frame

MAX_NODES = 2**18
# Each lattice costs its nodes; the search ends when this many have been tested.
NODE_BUDGET = 2**21


def fullest_lattice(
    frame: Frame, rng: np.random.Generator, rings: list[np.ndarray], wanted: int
) -> np.ndarray:
    """The feasible nodes of the first lattice that holds ``wanted``, or else of the fullest."""
    best, budget = np.zeros((0, len(frame.origin))), NODE_BUDGET
    fixed = scipy.spatial.KDTree(frame.fixed)
    half_widths = np.asarray(frame.half_widths)
    # A site may be an exact fit, with no room for a margin.
    exact = (frame.region, frame.spacing or 0, frame.tolerance / 4)
    for region, pitch, allowance in ((frame.inner, frame.safe_spacing, 1e-14), exact):
        for anchor, basis in _placements(rng, rings, -half_widths):
            anchor = anchor if region is frame.region else _drawn_in(frame, anchor)
            nodes = _nodes(anchor, np.multiply(pitch, basis), half_widths)
            budget -= len(nodes)
            nodes = nodes[region.clearance(nodes) >= -allowance]
            nodes = nodes[fixed.query(nodes)[0] >= pitch - allowance]
            best = max(best, nodes, key=len)
            if len(best) >= wanted or budget < 0:
                return best
    return best


def _drawn_in(frame: Frame, anchor: np.ndarray) -> np.ndarray:
    """A corner of the region, moved to just within its margin if a short way leads there."""
    signs = np.sign(np.random.default_rng(0).standard_normal((32, len(anchor))))
    trials = anchor + 2 * frame.resolution * np.vstack([-np.sign(anchor), signs])
    return trials[frame.inner.clearance(trials).argmax()]


def _placements(
    rng: np.random.Generator, rings: list[np.ndarray], corner: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Anchors and bases of unit pitch: along the walls first, then anywhere."""
    d = len(corner)
    # The edges of a regular simplex: the hexagonal lattice in 2-D, face-centred cubic in 3-D.
    dense = np.linalg.cholesky((np.eye(d) + 1) / 2)
    for anchor in (corner, np.zeros(d)):
        yield from ((anchor, basis) for basis in (np.eye(d), dense, dense[:, ::-1]))
    if rings:
        starts = np.concatenate([ring[:-1] for ring in rings])
        edges = np.concatenate([np.diff(ring, axis=0) for ring in rings])
        lengths = np.linalg.norm(edges, axis=1)
        for k in np.argsort(-lengths)[:8]:
            cos, sin = edges[k] / lengths[k]
            for anchor in (starts[k], starts[k] + edges[k]):
                yield from ((anchor, b @ [[cos, sin], [-sin, cos]]) for b in (dense, np.eye(2)))
    for _ in range(200):
        yield corner * rng.uniform(-1, 1, d), dense @ np.linalg.qr(rng.standard_normal((d, d)))[0]


def _nodes(anchor: np.ndarray, basis: np.ndarray, half_widths: np.ndarray) -> np.ndarray:
    """The lattice's nodes that cover the bounding box, or none if they are too many."""
    inverse = np.linalg.inv(basis)
    middle, reach = -anchor @ inverse, half_widths @ np.abs(inverse)
    low, high = np.floor(middle - reach), np.ceil(middle + reach)
    if np.log(high - low + 1).sum() > np.log(MAX_NODES):
        return np.zeros((0, len(anchor)))
    steps = np.indices((high - low + 1).astype(int)).reshape(len(anchor), -1).T
    return anchor + (steps + low) @ basis
