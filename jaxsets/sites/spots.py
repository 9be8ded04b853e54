"""Places to which a search may send a point. They are in a frame's local coordinates."""

import numpy as np

from jaxsets.sites.frame import Frame
from jaxsets.sites.sampling import scatter

# Draws from a box this much wider than the site land on its corners often enough.
OVERHANG = 1.3


def spots(frame: Frame, rng: np.random.Generator, count: int) -> np.ndarray:
    """So many places: half anywhere in the region, and half on its edge, as good ones often are."""
    inside, d = scatter(frame, rng, count), len(frame.origin)
    around = np.vstack(
        [
            OVERHANG * np.asarray(frame.half_widths) * rng.uniform(-1, 1, (count // 4, d)),
            inside + 0.3 * np.asarray(frame.half_widths) * rng.normal(size=inside.shape),
        ]
    )
    outside = rng.permutation(around[np.asarray(frame.inner.clearance(around)) < 0])[: count // 2]
    return np.vstack([confined(frame, outside), inside[len(outside) :]])


def confined(frame: Frame, points: np.ndarray) -> np.ndarray:
    """The nearest places in the region, a few at a time, for each meets every edge."""
    blocks = np.array_split(points, 1 + len(points) // 256)
    return np.vstack([frame.inner.confine(block) for block in blocks])
