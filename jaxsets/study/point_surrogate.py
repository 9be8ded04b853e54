"""The default model of a quantity, on a history that grows."""

import hashlib
import math

import numpy as np

from jaxsets.gp import Prediction
from jaxsets.gp.points.fitting import Fit, Learner
from jaxsets.gp.points.model import PointModel
from jaxsets.gp.points.runs import Run, in_parts
from jaxsets.study.goal import Draw

# The shapes and variances are fitted again whenever the history has grown by one of these factors:
# the first while it is short.
REFIT_GROWTH, FEW_RUNS = (1.2, 1.5), 40
KEPT_FITS = 32


class PointSurrogate:
    """Its answers depend on the runs alone, and not on when it was asked for them."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self._fits: dict[bytes, Fit] = {}

    def model(self, runs: list[Run]) -> PointModel:
        """The posterior, in the units of the runs."""
        factors, parts = zip(*in_parts(runs), strict=True)
        fitted = [self._fit(part).part(part) for part in parts]
        return PointModel(self.learner.origin, fitted, np.array(factors))

    def predict(self, runs: list[Run], layouts: list[np.ndarray]) -> Prediction:
        """In float64, and in the units of the runs."""
        return self.model(runs).predict(layouts)

    def draw(
        self, runs: list[Run], pending: list[np.ndarray], rng: np.random.Generator, daring: float
    ) -> Draw:
        """A function from the posterior, whose deviations are scaled by ``daring``.

        Asks that are pending need no care, for each ask draws another function.
        """
        surfaces, units = [], []
        for factor, part in in_parts(runs):
            fit = self._fit(part)
            regression = fit.given_shapes(fit.rows(part))
            weights = fit.shapes + regression.mean + daring * regression.deviation(rng)
            surfaces.append(fit.surface(weights))
            units.append(fit.units.times(factor))
        offsets, shifts, spreads = np.transpose(units)
        return Draw(surfaces, list(spreads), offsets.sum(), shifts.sum(), np.abs(spreads).max())

    def _fit(self, runs: list[Run]) -> Fit:
        """As of the last time that a fit was due."""
        count = 1
        while (following := math.floor(REFIT_GROWTH[count >= FEW_RUNS] * count) + 1) <= len(runs):
            count = following
        # Neither the first value that differs from the rest, nor the first points, must wait.
        varied = next((i for i, run in enumerate(runs) if run.total != runs[0].total), 0)
        detailed = next((i for i, run in enumerate(runs) if run.per_point is not None), 0)
        return self._fit_to(runs[: max(count, varied + 1, detailed + 1)])

    def _fit_to(self, runs: list[Run]) -> Fit:
        # A later value can show an earlier one to be an outlier, so the count is no key.
        marks = [(run.total, run.per_point is None, run.layout.sum()) for run in runs]
        key = hashlib.sha256(np.array(marks)).digest()
        if (fit := self._fits.pop(key, None)) is None:
            # A fit at a power of two starts afresh, which leaves the local optima of fewer runs
            # behind. The others start from it, so a resumed study repeats at most two.
            fresh = 1 << min(len(runs), self.learner.most_runs).bit_length() - 1
            last = self._fit_to(runs[:fresh]) if 4 <= fresh < len(runs) else None
            fit = self.learner.fit(runs, last)
        self._fits[key] = fit
        for older in list(self._fits)[:-KEPT_FITS]:
            del self._fits[older]
        for older in list(self._fits.values())[:-2]:
            older.forget()
        return fit
