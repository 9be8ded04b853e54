"""Where in the space of the objectives an ask aims."""

import numpy as np
from jaxtyping import Float

from jaxsets.pareto import open_boxes, undominated

# The front is thinned to this many points, by number of objectives, to bound the boxes.
FRONT_SIZES = {2: 127, 3: 43, 4: 15}
# The front's ends are extended by this share of its range.
BEYOND = 0.25


def aim(
    values: Float[np.ndarray, "n k"], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The lower corner and the sides of a box that no row dominates, drawn by its volume."""
    front = values[undominated(values)]
    ranges = np.maximum(np.ptp(front, 0), np.ptp(values, 0) / 4)
    ranges = np.where(ranges > 0, ranges, 1)
    lowest = front.min(0)
    kept = np.linspace(0, len(front) - 1, min(len(front), FRONT_SIZES[len(ranges)])).astype(int)
    front = (front[np.argsort(front[:, 0])[kept]] - lowest) / ranges
    corners, _ = open_boxes(front, np.full(len(ranges), -BEYOND))
    # What can be gained at a corner reaches to the next point of the front, in each objective.
    higher = np.where(front[:, None] > corners, front[:, None], np.inf).min(0)
    sides = np.where(np.isinf(higher), 1 / (1 + len(front)), higher - corners)
    volumes = sides.prod(1)
    chosen = rng.choice(len(corners), p=volumes / volumes.sum())
    shape = np.maximum(sides[chosen] / sides[chosen].max(), 0.05)
    return lowest + ranges * corners[chosen], ranges * shape
