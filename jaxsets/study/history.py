"""What a study was asked and told, as an immutable value that records extend."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jaxsets.core.outcomes import Outcome
from jaxsets.sites import Site
from jaxsets.study.matching import match_tolerance, separation
from jaxsets.study.trials import Layout, Trial, checked_layout, checked_trial

#: One line of a study's file.
type Record = dict[str, Any]


@dataclasses.dataclass(frozen=True, eq=False)
class History:
    """A study moves from one of these to the next in one assignment, so none is half updated."""

    site: Site
    counts: tuple[int, int]
    objectives: int
    trials: tuple[Trial, ...] = ()
    #: How many constraints each run that worked has reported, once one has reported any.
    limits: int = 0
    asked: tuple[Layout, ...] = ()
    #: The layouts that await a value, by the number of their ask.
    pending: Mapping[int, Layout] = dataclasses.field(default_factory=dict)
    next_ask: int = 0

    def checked(self, layout: Layout, told: Any) -> Trial:
        """The trial that a value or an `Outcome` makes, or an error if it cannot join."""
        return checked_trial(layout, told, self.objectives, self.limits)

    def ask_record(self, layout: Layout) -> Record:
        """The record of the next ask."""
        return {"ask": self.next_ask, "layout": layout.tolist()}

    def tell_record(self, trial: Trial, ask: int | None = None) -> Record:
        """The record of a value. It answers ``ask``, or else the nearest match that is pending."""
        layout = trial.layout
        if ask is None:
            tolerance = match_tolerance(layout, self.site.size)
            gaps = {number: separation(layout, asked) for number, asked in self.pending.items()}
            matches = [number for number, gap in gaps.items() if gap <= tolerance]
            ask = min(matches, key=gaps.__getitem__, default=None)
        # JSON has no numbers that are not finite.
        values = [v if math.isfinite(v) else str(v) for v in np.ravel(trial.value).tolist()]
        record = {"tell": ask, "value": values, "layout": layout.tolist()}
        arrays = {"per_point": trial.per_point, "constraints": trial.constraints}
        record |= {name: array.tolist() for name, array in arrays.items() if array is not None}
        return record if trial.info is None else record | {"info": trial.info}

    def extended(self, records: Iterable[Record]) -> History:
        """The history after these records."""
        trials, asked, limits = list(self.trials), list(self.asked), self.limits
        pending, next_ask = dict(self.pending), self.next_ask
        for record in records:
            layout = checked_layout(record["layout"], self.site.dimension)
            if "ask" in record:
                # Under threads or Ctrl-C, 0.1 could write a number twice, and then skip one.
                if (number := record["ask"]) not in range(len(asked) + 1):
                    raise ValueError(f"ask {next_ask} should come next")
                if number >= next_ask or number in pending:
                    pending[int(number)] = layout
                asked.append(layout)
                next_ask = max(next_ask, int(number) + 1)
            else:
                others = map(record.get, ("per_point", "constraints", "info"))
                outcome = Outcome([float(text) for text in record["value"]], *others)
                answered = pending.pop(record["tell"], None)
                trial = checked_trial(layout, outcome, self.objectives, limits)
                as_asked = answered is not None and np.array_equal(layout, answered)
                allowed = as_asked or self._allows(layout, asked)
                trials.append(dataclasses.replace(trial, feasible=trial.feasible and allowed))
                if not limits and trial.constraints is not None:
                    # Nobody knows whether the runs before this one were legal.
                    limits = len(trial.constraints)
                    trials[:-1] = [dataclasses.replace(t, feasible=False) for t in trials[:-1]]
        return dataclasses.replace(
            self,
            trials=tuple(trials),
            limits=limits,
            asked=tuple(asked),
            pending=pending,
            next_ask=next_ask,
        )

    def _allows(self, layout: Layout, asked: list[Layout]) -> bool:
        if not self.counts[0] <= len(layout) <= self.counts[1]:
            return False
        if self.site.feasible(layout):
            return True
        # Good layouts touch the limits, so rounding carries many of them just beyond.
        tolerance = match_tolerance(layout, self.site.size)
        return bool(self.site.feasible(layout, 2 * tolerance)) and any(
            separation(layout, other) <= tolerance for other in reversed(asked)
        )
