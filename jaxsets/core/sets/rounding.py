"""Refuse a cast to float32 that would blur the differences which results depend on.

A cast moves a point by a share of its distance from the origin. That is harmless unless the set is
small against that distance, as with Unix times.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from jaxsets.core.numerics import EPSILON, HUGE, TINY, USE_64_BITS
from jaxsets.core.sets.rows import Rows

#: The share of a set's size by which storing it may move its points.
CAST_TOLERANCE = 1e-3
# And the share of the way to a point's nearest neighbour, since an outlier inflates the size.
NEIGHBOUR_TOLERANCE = 0.1
# Neighbours are sought among this many points of each of this many sets.
SAMPLE = 16
# Differences below this share of a coordinate are the rounding of float64 itself.
NOISE = 1e-15
# Beyond these sizes, squared lengths leave the range of float32.
SMALLEST, LARGEST = 1e-15, 1e17


@np.errstate(over="ignore", invalid="ignore")
def check_rounding(batches: Sequence[Rows], *, bars: bool) -> None:
    """Check valid sets that are to be compared with one another in float32.

    A cloud's size is its extent, and a diagram's its longest finite bar. Without ``bars``, sets
    that could be diagrams must pass as both.
    """
    for rows in batches:
        _check_weights(rows)
    if bars:
        batches = [rows._replace(points=rows.points[:, :2]) for rows in batches]
    if all(rows.points.dtype == np.float32 or _is_plainly_safe(rows, bars) for rows in batches):
        return
    batches = [rows.only(rows.weights != 0) for rows in batches]
    if not bars:
        _check_sizes(batches, _extents)
        for rows in batches:
            _check_neighbours(rows)
    if bars or all(map(_could_be_bars, batches)):
        _check_sizes(batches, _longest_bars)


def _check_weights(rows: Rows) -> None:
    """Refuse weights that float32 would make infinite, or would turn from a set into padding."""
    if rows.weights.dtype == np.float32 or not np.count_nonzero(rows.weights != 1):
        return
    largest = _largest(rows, rows.weights)
    if (lost := (largest > HUGE) | ((largest > 0) & (largest < TINY / CAST_TOLERANCE))).any():
        raise ValueError(
            f"{rows.name(lost.argmax())} has weights of {largest[lost][0]:.3g}, which float32 "
            f"cannot hold. Scale them, or {USE_64_BITS}"
        )


def _is_plainly_safe(rows: Rows, bars: bool) -> bool:
    """Whether most gaps and bars of a sample are long against the largest possible rounding."""
    count = len(rows.points)
    if count < 2 or np.count_nonzero(rows.weights) < count:
        return not count
    magnitude = np.abs(rows.points).max()
    least = max(EPSILON * magnitude / CAST_TOLERANCE, SMALLEST)
    run = min(count, SAMPLE // 2)
    sample = rows.points[: count - count % run].reshape(-1, run, rows.points.shape[1])
    sample = sample[:: len(sample) // SAMPLE + 1]

    def mostly_long(lengths: np.ndarray) -> bool:
        return bool(np.count_nonzero(lengths > least) > 0.7 * lengths.size)

    if (bars or _could_be_bars(rows)) and not mostly_long(sample[..., 1] - sample[..., 0]):
        return False
    ranked = np.sort(sample[..., 0])
    return magnitude < LARGEST and (bars or mostly_long(ranked[:, 1:] - ranked[:, :-1]))


def _check_sizes(batches: Sequence[Rows], measure: Callable[[Rows], np.ndarray]) -> None:
    sizes = list(map(measure, batches))
    if (known := np.concatenate(sizes)).any():
        # One tight set among ordinary ones loses nothing that matters.
        typical = np.median(known[known > 0])
    else:
        dimension = batches[0].points.shape[1]
        points = np.concatenate([r.points for r in batches if r.points.shape[1] == dimension])
        together = Rows(points, np.ones(len(points)), np.array(len(points)), "")
        typical = _extents(together)[0]
    # A huge death is how some programs write a bar that never dies.
    if 0 < typical < SMALLEST or (typical > LARGEST and measure is _extents):
        raise ValueError(
            f"Sets of size {typical:.3g} have squared lengths that float32 cannot hold. "
            f"Change their unit, or {USE_64_BITS}"
        )
    for rows, own in zip(batches, sizes, strict=True):
        moved, size = _largest(rows, _movements(rows.points)), np.maximum(own, typical or HUGE)
        if (blurred := moved > CAST_TOLERANCE * size).any():
            at = blurred.argmax()
            raise _blurred(rows.name(at), moved[at], f"a size of {size[at]:.3g}")


def _check_neighbours(rows: Rows) -> None:
    counts = rows.counts.ravel()
    starts, chosen = counts.cumsum() - counts, np.flatnonzero(counts > 2)
    verdicts = []
    for at in chosen[:: len(chosen) // SAMPLE + 1]:
        points = rows.points[starts[at] : starts[at] + counts[at] : counts[at] // SAMPLE + 1]
        gaps = np.abs(points[:, None] - points).max(-1)
        gaps = np.where(gaps > NOISE * np.abs(points).max(1), gaps, np.inf).min(0)
        moved = _movements(points)
        verdicts.append(moved > NEIGHBOUR_TOLERANCE * gaps)
        if verdicts[-1].any():
            culprit = at, moved[verdicts[-1]].max(), gaps[verdicts[-1]].min()
    if verdicts and np.concatenate(verdicts).mean() > 0.4:
        raise _blurred(rows.name(culprit[0]), culprit[1], f"gaps of {culprit[2]:.3g} between them")


def _blurred(name: str, moved: float, yardstick: str) -> ValueError:
    return ValueError(
        f"Storing {name} as float32 would move its points by {moved:.3g}, against {yardstick}. "
        f"Subtract a common origin first, or {USE_64_BITS}"
    )


def _movements(points: np.ndarray) -> Float[np.ndarray, "rows"]:
    # Coordinates first: NumPy reduces a short last axis very slowly.
    columns = np.ascontiguousarray(points.T)
    stored = np.where(np.abs(columns) < TINY, 0, columns.astype(np.float32))  # As XLA reads them.
    return np.where(np.isfinite(columns), np.abs(stored - columns), 0).max(0)


def _extents(rows: Rows) -> Float[np.ndarray, "sets"]:
    sides = []
    for column in np.where(np.isfinite(rows.points), rows.points, np.nan).T:
        high, low = _largest(rows, column), -_largest(rows, -column)
        sides.append(np.where(high - low > NOISE * np.abs(high), high - low, 0))
    return np.max(sides, 0)


def _longest_bars(rows: Rows) -> Float[np.ndarray, "sets"]:
    births, deaths = rows.points.T[:2]
    lifetimes = deaths - births
    counted = np.isfinite(lifetimes) & (lifetimes > NOISE * np.abs(deaths))
    return _largest(rows, np.where(counted, lifetimes, 0))


def _could_be_bars(rows: Rows) -> bool:
    """Whether these are rows of (birth, death), perhaps with a homology dimension."""
    if rows.points.shape[1] not in (2, 3):
        return False
    births, deaths, *labels = rows.points.T
    return not np.count_nonzero(deaths < births) and not any((a % 1).any() for a in labels)


def _largest(rows: Rows, values: Float[np.ndarray, "rows"]) -> Float[np.ndarray, "sets"]:
    """Each set's largest value but for NaN; 0 for an empty set."""
    counts, result = rows.counts.ravel(), np.zeros(rows.counts.size)
    result[counts > 0] = np.fmax.reduceat(values, (counts.cumsum() - counts)[counts > 0])
    return result
