"""What the model of points learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# A total is the sum of its points' values if they differ by less than this share of their size.
ROUNDING = 1e-5


class Run(NamedTuple):
    """A layout in the user's coordinates, its total, and perhaps a value for each point."""

    layout: np.ndarray
    total: float
    per_point: np.ndarray | None = None


class Units(NamedTuple):
    """A total is ``offset + shift * n + spread * f``, for the f that is modelled."""

    offset: float
    shift: float
    spread: float

    @staticmethod
    def of(runs: Sequence[Run]) -> Units:
        totals, counts = np.transpose([(run.total, len(run.layout)) for run in runs])
        points = np.concatenate([[], *(r.per_point for r in runs if r.per_point is not None)])
        # Squares of the values themselves might leave the range of float64.
        size = max(np.abs(totals).max(), np.abs(points).max(initial=0)) or 1.0
        totals, points, root = totals / size, points / size, max(counts.mean(), 1) ** 0.5
        if len(points):
            shift = points.mean()
        else:
            shift = np.cov(counts, totals)[0, 1] / counts.var(ddof=1) if np.ptp(counts) else 0.0
        rest = totals - shift * counts
        spread = max(points.std() if len(points) else 0, rest.std() / root / (1 + len(points)))
        spread = max(spread, 1e-2 * totals.std() / root)
        # Values that are all equal say nothing of their scale.
        return Units(size * rest.mean(), size * shift, size * (spread if spread > 1e-15 else 1e-6))

    def times(self, factor: float) -> Units:
        return Units(*(factor * number for number in self))


def in_parts(runs: Sequence[Run]) -> list[tuple[float, list[Run]]]:
    """Factors, each with runs whose points add up to their totals, that together give these totals.

    A total may differ from the sum of its points by a cable's cost, say, or by its units. Then it
    is a multiple of that sum, which the points teach, and a rest, which only totals can.
    """
    told = [(run, run.per_point) for run in runs if run.per_point is not None]
    if all(abs(run.total - each.sum()) <= ROUNDING * np.abs(each).sum() for run, each in told):
        return [(1.0, list(runs))]
    sums = [run._replace(total=each.sum()) for run, each in told]
    if 2 * len(told) <= len(runs):
        return [(0.0, sums), (1.0, [Run(run.layout, run.total) for run in runs])]
    # From a number of runs that seldom changes, so that the fits of the rest stay valid.
    first = told[: 1 << len(told).bit_length() - 1]
    factor = _factor(*np.transpose([(each.sum(), run.total) for run, each in first]))
    rests = [Run(run.layout, run.total - factor * each.sum()) for run, each in told]
    return [(factor, sums), (1.0, rests)]


def thinned(values: np.ndarray, most: int) -> np.ndarray:
    """The positions of at most so many values: the highest, the latest, and evenly spaced ones."""
    if len(values) <= most:
        return np.arange(len(values))
    # A stride that is a power of two keeps the same rows as a history grows.
    stride = 1 << (3 * len(values) // most).bit_length()
    latest = np.arange(len(values) - 1, len(values) - 1 - most // 4, -1)
    ranked = np.r_[latest, np.arange(0, len(values), stride), np.argsort(-values, kind="stable")]
    return np.sort(ranked[np.sort(np.unique(ranked, return_index=True)[1])[:most]])


def _factor(sums: np.ndarray, totals: np.ndarray) -> float:
    """1 if the totals vary about as much as the sums and not against them, or else the slope."""
    sums, totals = sums - sums.mean(), totals - totals.mean()
    size, other = np.abs(sums).max(), np.abs(totals).max()
    if not size or not other:
        return 0.0
    slope = (sums / size) @ (totals / other) / ((sums / size) ** 2).sum()
    return 1.0 if 0.3 < other / size < 3 and slope > -0.5 else float(slope * other / size)
