"""Whether a told layout is an asked one that came back reordered or rounded."""

import numpy as np
import scipy

from jaxsets.study.trials import Layout

# As shares of the site's size: how far a point may always have moved, and how far by rounding.
MATCH, COARSEST_ROUNDING = 1e-3, 1e-2
DECIMAL_STEPS = 10.0 ** np.arange(-12, 7)


def separation(first: Layout, second: Layout) -> float:
    """How far a point of either layout can be from the other's; infinite for unequal sizes."""
    if first.shape != second.shape or not len(first):
        return np.inf
    distances = scipy.spatial.distance.cdist(first, second)
    return float(max(distances.min(0).max(), distances.min(1).max()))


def match_tolerance(told: Layout, size: float) -> float:
    """The `separation` up to which this is a copy of another layout, on a site of this size."""
    return float(np.clip(_rounding_error(told), MATCH * size, COARSEST_ROUNDING * size))


def _rounding_error(layout: Layout) -> float:
    """How far rounding may have moved a point, to judge by the digits that are left."""
    with np.errstate(over="ignore", invalid="ignore"):
        single = layout.astype(np.float32)
        noise = np.spacing(np.abs(single if (single == layout).all() else layout))
        steps = DECIMAL_STEPS[:, None, None]
        on_grid = (np.abs(layout - steps * np.round(layout / steps)) <= 2 * noise).all(1)
        step = (on_grid * DECIMAL_STEPS[:, None]).max(0)
        return float(np.linalg.norm(step / 2 + noise.max(0, initial=0)))
