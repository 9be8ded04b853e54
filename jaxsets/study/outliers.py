"""Values so far from the rest that one model cannot hold both, such as a penalty of -1e10."""

import numpy as np
from jaxtyping import Bool, Float

# How many times the range of the ordinary values lies between them and an outlier. On the good
# side it takes far more, for a real improvement is what a study is there to find.
PENALTY_GAP, TOO_GOOD_GAP = 1e3, 1e8
# Magnitude alone tells a majority of penalties from a few real improvements.
HUGE = 1e8
FEW = 3
# Differences of values up to this do not overflow.
LARGEST = np.finfo(float).max / 2


def outliers(y: Float[np.ndarray, "n"]) -> tuple[Bool[np.ndarray, "n"], Bool[np.ndarray, "n"]]:
    """Which of these values to maximise are penalties, and which are as far out on the good side.

    Each distinct value counts once, so a constant penalty is found however often it was told.

    >>> [mask.tolist() for mask in outliers(np.array([-1e10, 0.2, -1e10, 0.7, -1e10, np.nan]))]
    [[True, False, True, False, True, False], [False, False, False, False, False, False]]
    """
    y = np.clip(y, -LARGEST, LARGEST)
    distinct = np.unique(y[~np.isnan(y)])
    if not len(distinct):
        return np.zeros(len(y), bool), np.zeros(len(y), bool)
    ordinary = _central_cluster(_without_huge(distinct))
    low, high = ordinary[0], ordinary[-1]
    too_good = (y - high) / TOO_GOOD_GAP > (high - low or abs(high))
    if len(np.unique(y[too_good])) > len(ordinary):
        too_good[:] = False
    high = np.nanmax(y[~too_good])
    return (low - y) / PENALTY_GAP > high - low, too_good


def _without_huge(values: np.ndarray) -> np.ndarray:
    """Cut at the first wide gap in magnitude beyond which all is huge, be it most of the values."""
    sizes = np.sort(np.abs(values))
    gaps = (sizes[1:] / PENALTY_GAP > sizes[:-1]) & (sizes[1:] >= HUGE)
    # One small value among many large ones is itself the odd one out.
    gaps[:1] &= len(values) - 1 <= FEW
    return values[np.abs(values) <= sizes[gaps.argmax()]] if gaps.any() else values


def _central_cluster(values: np.ndarray) -> np.ndarray:
    """Cut at the first wide gap in distance from the median that keeps most of the values."""
    median = values[len(values) // 2]
    distances = np.sort(np.abs(values - median))
    gaps = distances[1:] / PENALTY_GAP > distances[:-1]
    # A search that has converged leaves a tight cluster too, but one of the same size as the rest.
    gaps &= distances[1:] > min(2 * abs(median), HUGE)
    gaps[: max(len(values) // 2, FEW - 1)] = False
    return values[np.abs(values - median) <= distances[gaps.argmax()]] if gaps.any() else values
