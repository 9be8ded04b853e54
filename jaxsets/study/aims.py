"""Where in the space of the objectives an ask aims."""

import numpy as np
from jaxtyping import Float

from jaxsets.pareto import open_boxes, undominated

# The front is thinned to this many points, by number of objectives, to bound the boxes.
FRONT_SIZES = {2: 127, 3: 43, 4: 15}
# So many asks in each sweep of the front seek one of its ends, and never less than this share.
ENDS, LEAST_SHARE = 2, 0.15
# In such an ask, the other objectives count for this little, from a level that never binds.
SLIGHT, FAR_BELOW = 1 / 20, 1000


def aim(
    values: Float[np.ndarray, "n k"], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A corner for the objectives to rise above, and the unit in which each is to do so.

    That is a gap in the front, drawn by its volume, or else the best value of one objective.
    """
    front, k = values[undominated(values)], values.shape[1]
    ranges = np.maximum(np.ptp(front, 0), np.ptp(values, 0) / 4)
    ranges, lowest = np.where(ranges > 0, ranges, 1), front.min(0)
    if rng.random() < max(ENDS / (1 + len(front)), LEAST_SHARE):
        others = np.arange(k) != rng.integers(k)
        return front.max(0) - FAR_BELOW * ranges * others, ranges / np.where(others, SLIGHT, 1)
    kept = np.linspace(0, len(front) - 1, min(len(front), FRONT_SIZES[k])).astype(int)
    front = (front[np.argsort(front[:, 0])[kept]] - lowest) / ranges
    corners, _ = open_boxes(front, np.full(k, -1e-3))
    # A gap reaches to the next point of the front in each objective.
    higher = np.where(front[:, None] > corners, front[:, None], np.inf).min(0)
    sides = np.where(np.isinf(higher), 1 / (1 + len(front)), higher - corners) + 1e-3
    chosen = rng.choice(len(corners), p=sides.prod(1) / sides.prod(1).sum())
    return lowest + ranges * corners[chosen], ranges * np.maximum(
        sides[chosen] / sides[chosen].max(), 0.05
    )
