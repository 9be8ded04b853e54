"""Pareto fronts of several objectives, all of which are maximised. These run in NumPy."""

import itertools

import numpy as np
from jaxtyping import ArrayLike, Bool, Float

__all__ = ["hypervolume", "open_boxes", "undominated"]


def undominated(values: Float[ArrayLike, "n k"]) -> Bool[np.ndarray, "n"]:
    """Which rows are Pareto optimal: no other row is as good in every objective and better in one.

    Args:
        values: ``[n, k]`` values of k objectives.

    Returns:
        ``[n]`` booleans. Equal rows do not dominate each other.

    >>> undominated([[1, 2], [2, 1], [1, 1]]).tolist()
    [True, True, False]
    """
    rows = np.asarray(values, float)
    return np.array([not ((rows >= row).all(1) & (rows > row).any(1)).any() for row in rows], bool)


def open_boxes(
    values: Float[ArrayLike, "n k"], reference: Float[ArrayLike, "k"]
) -> tuple[Float[np.ndarray, "boxes k"], Float[np.ndarray, "boxes k"]]:
    """Disjoint boxes that tile the region above a reference point that no row dominates.

    Args:
        values: ``[n, k]`` values of k objectives. Rows that do not exceed the reference in every
            objective are ignored.
        reference: The ``[k]`` reference point.

    Returns:
        The lower and the upper corners, each of shape ``[boxes, k]``, for
        `acquisition.log_expected_hypervolume_improvement`. Upper corners may be inf.

    >>> [corners.tolist() for corners in open_boxes([[1, 1]], [0, 0])]
    [[[0.0, 1.0], [1.0, 0.0]], [[1.0, inf], [inf, inf]]]
    """
    floor = np.asarray(reference, float)
    front = np.asarray(values, float).reshape(-1, len(floor))
    front = front[(front > floor).all(1)]
    if len(floor) == 1:
        return np.array([[front.max(initial=floor[0])]]), np.array([[np.inf]])
    front = front[undominated(front)]
    edges = np.r_[floor[0], np.unique(front[:, 0]), np.inf]
    lowers, uppers = [], []
    # Within a slab along the first objective, only the points beyond it dominate anything.
    for start, end in itertools.pairwise(edges):
        lower, upper = open_boxes(front[front[:, 0] >= end, 1:], floor[1:])
        lowers.append(np.insert(lower, 0, start, 1))
        uppers.append(np.insert(upper, 0, end, 1))
    return np.concatenate(lowers), np.concatenate(uppers)


def hypervolume(values: Float[ArrayLike, "n k"], reference: Float[ArrayLike, "k"]) -> float:
    r"""The hypervolume indicator: the volume above a reference point that the rows dominate.

    .. math:: \mathrm{vol} \bigcup_i \{z : r \le z \le y_i\}

    See Zitzler and Thiele (1999).

    Args:
        values: ``[n, k]`` values y of k objectives.
        reference: The ``[k]`` reference point r.

    Returns:
        The volume, which is 0 if no row exceeds the reference in every objective.

    >>> hypervolume([[1, 2], [2, 1]], [0, 0])
    3.0
    """
    floor = np.asarray(reference, float)
    ceiling = np.vstack([np.reshape(values, (-1, len(floor))), floor]).max(0)
    lower, upper = (np.minimum(corners, ceiling) for corners in open_boxes(values, floor))
    return float((ceiling - floor).prod() - (upper - lower).prod(1).sum())
