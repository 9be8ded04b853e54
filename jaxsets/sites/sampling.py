"""Random layouts on the host, where nothing has to compile. Points are in local coordinates."""

import numpy as np

from jaxsets.core.numerics import Values
from jaxsets.sites.frame import Frame

# A point gets this many random candidates (darts) at a time, until one keeps the spacing.
VOLLEYS = (2, 8, 32, 128)
BLOCK = 2**19


def scatter(frame: Frame, rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Independent uniform points of the region."""
    count, d = int(np.prod(shape)), len(frame.origin)
    points = frame.inner.scatter(rng.random((count, d + 1)), rng.standard_normal((count, d)))
    return np.reshape(points, (*shape, d))


def throw_darts(
    frame: Frame, rng: np.random.Generator, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Layouts built a point at a time, and which of them found room for every point.

    That alone favours layouts whose early points leave little room. Drawing each point again
    among all the others is a Gibbs sweep, which leads towards the uniform distribution.
    """
    points, complete = scatter(frame, rng, *mask.shape), np.ones(len(mask), bool)
    if frame.spacing is None:
        return points, complete
    for i in range(mask.shape[1]):
        rows = np.flatnonzero(mask[:, i] & complete)
        for darts in VOLLEYS:
            candidates = scatter(frame, rng, len(rows), darts)
            rows = _place(frame, points, mask[:, :i], rows, i, candidates)
        complete[rows] = False
    for i in np.tile(np.arange(mask.shape[1]), 2):
        rows = np.flatnonzero(mask[:, i] & complete)
        _place(frame, points, mask, rows, i, scatter(frame, rng, len(rows), 3))
    return points, complete


def shake(frame: Frame, rng: np.random.Generator, points: np.ndarray, mask: np.ndarray) -> None:
    """Move the points of feasible layouts at random, in place, as far as there is room."""
    for scale in (1, 0.3, 0.1, 0.03, 0.1, 0.3):
        for i in range(mask.shape[1]):
            rows = np.flatnonzero(mask[:, i])
            here = points[rows, i]
            trial = here + scale * frame.safe_spacing * rng.standard_normal(here.shape)
            inside = frame.inner.clearance(trial) >= 0
            _place(frame, points, mask, rows[inside], i, trial[inside, None])


def _place(
    frame: Frame,
    points: np.ndarray,
    standing: np.ndarray,
    rows: np.ndarray,
    i: int,
    candidates: np.ndarray,
) -> np.ndarray:
    """Move point ``i`` of these layouts to its first free candidate. Returns those with none."""
    n, placed = standing.shape[1], np.zeros(len(rows), bool)
    step = max(1, BLOCK // (candidates.shape[1] * (n + len(frame.fixed) + 1)))
    for start in range(0, len(rows), step):
        block, darts = rows[start : start + step], candidates[start : start + step]
        others = standing[block] & (np.arange(n) != i)
        blocked = (_too_close(frame, darts, points[block, :n]) & others[:, None]).any(-1)
        if len(frame.fixed):
            blocked |= _too_close(frame, darts, frame.fixed[None]).any(-1)
        found = placed[start : start + step] = ~blocked.all(-1)
        points[block[found], i] = darts[found, blocked[found].argmin(-1)]
    return rows[~placed]


def _too_close(frame: Frame, darts: np.ndarray, others: Values) -> np.ndarray:
    axes = range(darts.shape[-1])
    squares = sum((darts[:, :, None, k] - others[:, None, :, k]) ** 2 for k in axes)
    return np.asarray(squares < frame.safe_spacing**2)
