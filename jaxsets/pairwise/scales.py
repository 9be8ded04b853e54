"""The median distance between sets, by the way that compiles least. Fits start from it."""

import numpy as np

from jaxsets.core.numerics import is_traced, known
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.batches import joined
from jaxsets.core.sets.summaries import sample_pairs, typical
from jaxsets.ops.pair_sums import PointPairs
from jaxsets.ops.structures import FeatureVector
from jaxsets.pairwise.base import Pairwise, structure_of
from jaxsets.pairwise.composite import InducedDistance
from jaxsets.pairwise.precomputing import both_steps

# A squared distance above this share of the norms keeps three digits in a plain subtraction.
RESOLVED = 1e-3


def median_distance(distance: Pairwise, sets: PointSet) -> float:
    """Over a fixed sample of the pairs."""
    xs, ys = sample_pairs(sets)
    structure = structure_of(distance)
    if isinstance(structure, InducedDistance) and not is_traced((distance, xs, ys)):
        values = _induced(structure.parts[0], xs, ys)
        if values is not None:
            return typical(values)
    return typical(np.asarray(known(distance(xs, ys))))


def _induced(kernel: Pairwise, xs: PointSet, ys: PointSet) -> np.ndarray | None:
    structure = structure_of(kernel)
    if isinstance(structure, FeatureVector) and structure.precompute is not None:
        # A fit needs this program anyway.
        return np.linalg.norm(both_steps(kernel, xs)[1] - both_steps(kernel, ys)[1], axis=1)
    if not isinstance(structure, PointPairs):
        return None
    # One loop over points, where the distance itself has three that guard its last digits.
    values = np.asarray(kernel(joined(xs, ys, xs), joined(xs, ys, ys)), float).reshape(3, -1)
    norms, squares = values[0] + values[1], values[0] + values[1] - 2 * values[2]
    return np.sqrt(squares) if (squares > RESOLVED * abs(norms)).all() else None
