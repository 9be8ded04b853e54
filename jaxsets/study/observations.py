"""The trials as the surrogates see them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxsets.gp.points.runs import Run
from jaxsets.study.outliers import outliers
from jaxsets.study.settings import Settings
from jaxsets.study.trials import Trial


class Observations(NamedTuple):
    """Centred layouts, with values that are to be maximised."""

    layouts: list[np.ndarray]
    #: NaN throughout for a failed run, and for one with an outlier.
    values: Float[np.ndarray, "trials objectives"]
    #: The part of the first that is known in closed form, and so is not learnt.
    known: Float[np.ndarray, "trials"]
    per_point: list[np.ndarray | None]
    constraints: list[np.ndarray | None]
    #: Which runs gave neither NaN nor a penalty.
    worked: Bool[np.ndarray, "trials"]
    feasible: Bool[np.ndarray, "trials"]

    @staticmethod
    def of(trials: Sequence[Trial], settings: Settings) -> Observations:
        signs, origin = settings.signs, settings.space.origin
        values = signs * np.reshape([trial.value for trial in trials], (-1, len(signs)))
        finite = np.isfinite(values).all(1)
        values[~finite] = np.nan
        penalized, too_good = np.any([outliers(y) for y in values.T], 0)
        # If each run has an outlier in some objective, they are all that there is to model.
        if (finite & ~penalized & ~too_good).any():
            values[penalized | too_good] = np.nan
        known = [0 if t.failed else settings.formulas.known_value(t.layout) for t in trials]
        return Observations(
            layouts=[trial.layout - origin for trial in trials],
            values=values,
            known=signs[0] * np.array(known),
            per_point=[None if t.per_point is None else signs[0] * t.per_point for t in trials],
            constraints=[trial.constraints for trial in trials],
            worked=finite & ~penalized,
            feasible=np.array([trial.feasible for trial in trials], bool),
        )

    @property
    def limits(self) -> int:
        """How many constraints the runs report."""
        return next((len(found) for found in self.constraints if found is not None), 0)

    @property
    def modelled(self) -> np.ndarray:
        """The rows that have values."""
        return np.flatnonzero(~np.isnan(self.values[:, 0]))

    def runs(self, objective: int) -> list[Run]:
        """Of one objective. The points' values belong to the first."""
        if objective:
            return [Run(self.layouts[i], self.values[i, objective]) for i in self.modelled]
        learnt = self.values[:, 0] - self.known
        return [Run(self.layouts[i], learnt[i], self.per_point[i]) for i in self.modelled]

    def margins(self, limit: int) -> list[Run]:
        """By how much each run that reported constraints met one of them."""
        told = zip(self.layouts, self.constraints, self.worked, strict=True)
        return [Run(x, -found[limit]) for x, found, ok in told if ok and found is not None]

    def margins_of_points(self) -> list[Run]:
        """The same for all of them, as if there were one for each point."""
        told = zip(self.layouts, self.constraints, self.worked, strict=True)
        return [Run(x, -found.sum(), -found) for x, found, ok in told if ok and found is not None]

    def excesses(self) -> Float[np.ndarray, " modelled"]:
        """By how much each modelled run broke its worst constraint, in that one's deviations."""
        unknown = np.full(self.limits, np.nan)
        told = [unknown if c is None else c for c in self.constraints]
        told = np.ma.masked_invalid(np.reshape(told, (len(told), self.limits))[self.modelled])
        scaled = told.clip(0) / (told.std(0) + 1e-300)
        return scaled.filled(np.inf).max(1, initial=0)

    def successes(self) -> list[Run]:
        """1 for each run that worked, and otherwise 0."""
        return [Run(x, float(ok)) for x, ok in zip(self.layouts, self.worked, strict=True)]

    @property
    def numbers(self) -> int:
        """How many numbers the first objective's model can learn from."""
        return sum(1 if run.per_point is None else len(run.per_point) for run in self.runs(0))
