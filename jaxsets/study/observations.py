"""The trials as the surrogates see them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxsets.gp.points.runs import Run
from jaxsets.study.outliers import outliers
from jaxsets.study.trials import Trial


class Observations(NamedTuple):
    """Centred layouts, with values that are to be maximised."""

    layouts: list[np.ndarray]
    #: NaN throughout for a failed run, and for one with an outlier.
    values: Float[np.ndarray, "trials objectives"]
    per_point: list[np.ndarray | None]
    constraints: list[np.ndarray | None]
    #: Which runs gave neither NaN nor a penalty.
    worked: Bool[np.ndarray, "trials"]

    @staticmethod
    def of(trials: Sequence[Trial], centre: np.ndarray, signs: np.ndarray) -> Observations:
        values = signs * np.reshape([trial.value for trial in trials], (-1, len(signs)))
        finite = np.isfinite(values).all(1)
        values[~finite] = np.nan
        penalized, too_good = np.any([outliers(y) for y in values.T], 0)
        # If each run has an outlier in some objective, they are all that there is to model.
        if (finite & ~penalized & ~too_good).any():
            values[penalized | too_good] = np.nan
        per_point = [None if t.per_point is None else signs[0] * t.per_point for t in trials]
        layouts = [trial.layout - centre for trial in trials]
        constraints = [trial.constraints for trial in trials]
        return Observations(layouts, values, per_point, constraints, finite & ~penalized)

    @property
    def modelled(self) -> np.ndarray:
        """The rows that have values."""
        return np.flatnonzero(~np.isnan(self.values[:, 0]))

    def runs(self, objective: int) -> list[Run]:
        """Of one objective. The points' values belong to the first."""
        return [
            Run(
                self.layouts[i], self.values[i, objective], None if objective else self.per_point[i]
            )
            for i in self.modelled
        ]

    def margins(self, limit: int) -> list[Run]:
        """By how much each run that reported constraints met one of them."""
        told = zip(self.layouts, self.constraints, self.worked, strict=True)
        return [Run(x, -found[limit]) for x, found, ok in told if ok and found is not None]

    def successes(self) -> list[Run]:
        """1 for each run that worked, and otherwise 0."""
        return [Run(x, float(ok)) for x, ok in zip(self.layouts, self.worked, strict=True)]

    @property
    def numbers(self) -> int:
        """How many numbers the first objective's model can learn from."""
        return sum(1 if run.per_point is None else len(run.per_point) for run in self.runs(0))
