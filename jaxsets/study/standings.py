"""Which trials are the best."""

from typing import Any

import numpy as np

from jaxsets.pareto import undominated
from jaxsets.study.history import History
from jaxsets.study.journal import Journal
from jaxsets.study.trials import Trial


def eligible(history: History) -> list[int]:
    """The rows of the trials that may be recommended."""
    return [row for row, t in enumerate(history.trials) if t.feasible and not t.failed]


def with_a_value(history: History) -> History:
    """The history, unless all its runs failed."""
    if all(trial.failed for trial in history.trials):
        raise ValueError("The study has no trial with a value yet. Tell it one first.")
    return history


def eligible_or_error(history: History) -> list[int]:
    """`eligible`, or the reason why there are none."""
    if rows := eligible(with_a_value(history)):
        return rows
    low, high = history.settings.space.counts
    count = low if low == high else f"{low} to {high}"
    legal = " that meets its constraints" * bool(history.limits or history.settings.formulas.limits)
    raise ValueError(
        f"No trial with a value is a feasible layout of {count} points on the site{legal}. Ask "
        "for more and tell their values. All that was told is in .trials."
    )


def best(history: History) -> Trial:
    """By the first objective, and then by the others."""
    trials, signs = [history.trials[i] for i in eligible_or_error(history)], history.settings.signs
    return max(trials, key=lambda trial: tuple(signs * trial.value))


def pareto(history: History) -> list[Trial]:
    """The eligible trials that no other one dominates."""
    trials, signs = [history.trials[i] for i in eligible(history)], history.settings.signs
    front = undominated(np.array([signs * trial.value for trial in trials]))
    return [trial for trial, kept in zip(trials, front, strict=True) if kept]


def show(bar: Any, journal: Journal) -> None:
    """Bring a progress bar up to date."""
    if not bar.disable:
        history = journal.history
        bar.set_postfix(best=best(history).value if eligible(history) else "none", refresh=False)
        bar.update(len(history.trials) - bar.n)
