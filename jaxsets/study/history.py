"""What a study was asked and told, as an immutable value that records extend."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxsets.core.outcomes import Outcome
from jaxsets.study.records import Record
from jaxsets.study.settings import Settings
from jaxsets.study.trials import Layout, Trial, checked_trial


@dataclasses.dataclass(frozen=True, eq=False)
class History:
    """A study moves from one of these to the next in one assignment, so none is half updated."""

    settings: Settings
    trials: tuple[Trial, ...] = ()
    #: How many constraints each run that worked has reported, once one has reported any.
    limits: int = 0
    asked: tuple[Layout, ...] = ()
    #: The layouts that await a value, by the number of their ask.
    pending: Mapping[int, Layout] = dataclasses.field(default_factory=dict)
    #: Those of their numbers that a `Study.run` began, and not a plain ask.
    running: tuple[int, ...] = ()
    next_ask: int = 0
    #: What the cheap simulator gave.
    cheap: tuple[Trial, ...] = ()

    def checked(self, layout: Layout, told: Any, limits: int | None = None) -> Trial:
        """The trial that a value or an `Outcome` makes, or an error if it cannot join."""
        settings, limits = self.settings, self.limits if limits is None else limits
        trial = checked_trial(layout, told, len(settings.signs), limits)
        # Also for a given value, so that the surrogates meet no trial whose term is undefined.
        known = 0 if trial.failed else settings.formulas.known_value(layout)
        if isinstance(told, Outcome) and told.value is None:
            settings.require("tell an Outcome with no value", "known")
            return dataclasses.replace(trial, value=float(np.sum(trial.value) + known))
        return trial

    def ask_record(self, layout: Layout, by_run: bool) -> Record:
        """The record of the next ask."""
        return {"ask": self.next_ask, "layout": layout.tolist(), "run": by_run}

    def tell_record(self, layout: Layout, told: Any, ask: int | None = None) -> Record:
        """The record of a value. It answers ``ask``, or else the nearest match that is pending."""
        trial = self.checked(layout, told)
        record = {"tell": self._answered(layout) if ask is None else ask} | _outcome_record(trial)
        has_formulas = "constraints" in (self.settings.code or {})
        if has_formulas and self._original(layout, self.asked) is None:
            self.settings.require("tell a layout that it did not ask for", "constraints")
            if self.settings.formulas.broken(layout):
                record["illegal"] = True
        return record

    def cancel_record(self, layout: Layout) -> Record:
        """The record that a pending layout will get no value."""
        if (ask := self._answered(layout)) is None:
            raise ValueError(f"This layout matches none of the {len(self.pending)} in .pending.")
        return {"cancel": ask}

    def cheap_record(self, layout: Layout, told: Any) -> Record:
        """The record of the cheap simulator's next result."""
        limits = next((len(t.constraints) for t in self.cheap if t.constraints is not None), 0)
        trial = dataclasses.replace(self.checked(layout, told, limits), info=None)
        return {"cheap": len(self.cheap)} | _outcome_record(trial)

    def extended(self, records: Iterable[Record]) -> History:
        """The history after these records."""
        trials, asked, cheap = list(self.trials), list(self.asked), list(self.cheap)
        pending, running = dict(self.pending), set(self.running)
        limits, next_ask = self.limits, self.next_ask
        for record in records:
            if "cancel" in record:
                del pending[record["cancel"]]
                continue
            layout = self.settings.space.checked(record["layout"])
            if "ask" in record:
                # Under threads or Ctrl-C, 0.1 could write a number twice, and then skip one.
                if (number := record["ask"]) not in range(len(asked) + 1):
                    raise ValueError(f"ask {next_ask} should come next")
                if number >= next_ask or number in pending:
                    pending[int(number)] = layout
                # Formats 1 and 2 had one writer, whose next run took up all that was pending.
                if record.get("run", True):
                    running.add(number)
                asked.append(layout)
                next_ask = max(next_ask, int(number) + 1)
            elif "cheap" in record:
                cheap.append(self._trial(layout, record, 0))
            else:
                pending.pop(record["tell"], None)
                trial = self._trial(layout, record, limits)
                # The mark is for readers without the formulas, whose limits may since have changed.
                marked = record.get("illegal") and not self.settings.formulas.limits
                allowed = not marked and self._allows(layout, asked)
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
            running=tuple(ask for ask in pending if ask in running),
            next_ask=next_ask,
            cheap=tuple(cheap),
        )

    def _trial(self, layout: Layout, record: Record, limits: int) -> Trial:
        others = map(record.get, ("per_point", "constraints", "info"))
        outcome = Outcome([float(text) for text in record["value"]], *others)
        return checked_trial(layout, outcome, len(self.settings.signs), limits)

    def _answered(self, layout: Layout) -> int | None:
        space = self.settings.space
        gaps = {number: space.separation(layout, asked) for number, asked in self.pending.items()}
        nearest = min(gaps, key=gaps.__getitem__, default=None)
        return (
            nearest if nearest is None or gaps[nearest] <= space.match_tolerance(layout) else None
        )

    def _original(self, layout: Layout, asked: Sequence[Layout]) -> Layout | None:
        """The asked layout of which this is a copy, perhaps rounded or in another order."""
        space = self.settings.space
        if any(np.array_equal(layout, other) for other in reversed(asked)):
            return layout
        tolerance = space.match_tolerance(layout)
        # Good layouts touch the limits, so rounding carries many of them just beyond.
        if space.fault(layout, 2 * tolerance):
            return None
        return next((x for x in reversed(asked) if space.separation(layout, x) <= tolerance), None)

    def _allows(self, layout: Layout, asked: list[Layout]) -> bool:
        space, formulas = self.settings.space, self.settings.formulas
        is_recent = any(np.array_equal(layout, other) for other in asked[-1:])
        if (is_recent or not space.fault(layout)) and not formulas.broken(layout):
            return True
        original = self._original(layout, asked)
        return original is not None and not formulas.broken(original)


def _outcome_record(trial: Trial) -> Record:
    # JSON has no numbers that are not finite.
    values = [v if math.isfinite(v) else str(v) for v in np.ravel(trial.value).tolist()]
    record = {"value": values, "layout": trial.layout.tolist()}
    arrays = {"per_point": trial.per_point, "constraints": trial.constraints}
    record |= {name: array.tolist() for name, array in arrays.items() if array is not None}
    return record if trial.info is None else record | {"info": trial.info}
