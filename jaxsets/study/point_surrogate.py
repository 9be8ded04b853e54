"""The default model of a quantity, on a history that grows."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from jaxsets.gp.points.fitting import Fit, Learner
from jaxsets.gp.points.model import PointModel
from jaxsets.gp.points.runs import Run, in_parts
from jaxsets.gp.points.tally import Surface
from jaxsets.study.goal import Draw

# The shapes and variances are fitted again whenever the history has grown by one of these factors:
# the first while it is short.
REFIT_GROWTH, FEW_RUNS = (1.2, 1.5), 40
KEPT_FITS = 32


def last_refit(runs: int) -> int:
    """How many of so many runs there were when a fit was last due."""
    count = 1
    while (following := math.floor(REFIT_GROWTH[count >= FEW_RUNS] * count) + 1) <= runs:
        count = following
    return count


class PointSurrogate:
    """Its answers depend on the runs alone, and not on when it was asked for them."""

    def __init__(self, learner: Learner, guides: Sequence[Surface] = ()) -> None:
        #: Each guide is the prior mean of one of the parts that `in_parts` gives.
        self.learner, self.guides = learner, guides
        self._fits: dict[bytes, Fit] = {}

    def model(self, runs: list[Run], origin: np.ndarray) -> tuple[PointModel, float, float]:
        """The posterior for layouts that are not centred, and the shift and scale to its units."""
        factors, parts, fits = zip(*self._parts(runs), strict=True)
        return PointModel(origin, list(map(Fit.part, fits, parts)), np.array(factors)), 0, 1

    def means(self, runs: list[Run]) -> list[Surface]:
        """The most probable function of each part."""
        return [fit.mean(fit.rows(part)) for _, part, fit in self._parts(runs)]

    def unexplained(self, runs: list[Run]) -> float:
        """The share of the variance between points that the fit takes for noise."""
        _, part, fit = self._parts(runs)[0]
        return float(fit.regression(fit.rows(part)).sources[0])

    def draw(
        self, runs: list[Run], pending: list[np.ndarray], rng: np.random.Generator, daring: float
    ) -> Draw:
        """A function from the posterior, whose deviations are scaled by ``daring``.

        Asks that are pending need no care, for each ask draws another function.
        """
        surfaces, units = [], []
        for factor, part, fit in self._parts(runs):
            regression = fit.given_shapes(fit.rows(part))
            weights = fit.shapes + regression.mean + daring * regression.deviation(rng)
            surfaces.append(fit.surface(weights))
            units.append(fit.units.times(factor))
        offsets, shifts, spreads = np.transpose(units)
        return Draw(surfaces, list(spreads), offsets.sum(), shifts.sum(), np.abs(spreads).max())

    def _parts(self, runs: list[Run]) -> list[tuple[float, list[Run], Fit]]:
        parts = zip(in_parts(runs), [*self.guides, None, None], strict=False)
        return [(factor, part, self._fit(part, guide)) for (factor, part), guide in parts]

    def _fit(self, runs: list[Run], guide: Surface | None) -> Fit:
        """As of the last time that a fit was due."""
        # Neither the first value that differs from the rest, nor the first points, must wait.
        varied = next((i for i, run in enumerate(runs) if run.total != runs[0].total), 0)
        detailed = next((i for i, run in enumerate(runs) if run.per_point is not None), 0)
        return self._fit_to(runs[: max(last_refit(len(runs)), varied + 1, detailed + 1)], guide)

    def _fit_to(self, runs: list[Run], guide: Surface | None) -> Fit:
        # A later value can show an earlier one to be an outlier, so the count is no key.
        marks = [(run.total, run.per_point is None, run.layout.sum()) for run in runs]
        key = hashlib.sha256(np.array(marks)).digest()
        if (fit := self._fits.pop(key, None)) is None:
            # A fit at a power of two starts afresh, which leaves the local optima of fewer runs
            # behind. The others start from it, so a resumed study repeats at most two.
            fresh = 1 << min(len(runs), self.learner.most_runs).bit_length() - 1
            last = self._fit_to(runs[:fresh], guide) if 4 <= fresh < len(runs) else None
            fit = self.learner.fit(runs, last, guide)
        self._fits[key] = fit
        for older in list(self._fits)[:-KEPT_FITS]:
            del self._fits[older]
        for older in list(self._fits.values())[:-2]:
            older.forget()
        return fit
