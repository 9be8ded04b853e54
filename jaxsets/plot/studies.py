"""The course of a study, and its Pareto front."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsets.plot.canvas import ACCENT, MAIN, MUTED, Axes, axes, check_index, dots, legend, plain
from jaxsets.study import Study

BETTER = {"maximize": "higher is better", "minimize": "lower is better"}


def best_so_far(
    study: Study, *, objective: int = 0, name: str = "value", ax: Axes | None = None
) -> Axes:
    """Draw each trial's value, and the best feasible one up to it.

    Infeasible trials are hollow, and failed runs are crosses along the bottom.

    Args:
        study: A `Study`.
        objective: Which of several objectives to show, by default 0.
        name: The label of the vertical axis, by default "value".
        ax: The Matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.

    >>> from jaxsets.sites import Box
    >>> study = Study(Box([0], [1]), n=1)
    >>> study.tell([[0.5]], 2.0)
    >>> best_so_far(study, name="energy").get_ylabel()
    'energy'
    """
    values, feasible, directions = _history(study)
    check_index("objective", objective, len(directions))
    values, calls = values[:, objective], np.arange(1, len(values) + 1)
    better = np.fmax if directions[objective] == "maximize" else np.fmin
    best = better.accumulate(np.where(feasible, values, np.nan))
    ax = axes(ax)
    entries: list[tuple[Any, str]] = [
        *_draw_trials(ax, np.column_stack([calls, values]), feasible, 10),
        (ax.step(calls, best, where="post", color=MAIN)[0], "best so far"),
    ]
    if len(failed := calls[np.isnan(values)]):
        floor, foot = np.full(len(failed), 0.02), ax.get_xaxis_transform()
        entries.append((ax.plot(failed, floor, "x", color="C3", transform=foot)[0], "failed"))
    legend(ax, entries)
    ax.set(xlabel="trial", ylabel=plain(name))
    ax.locator_params("x", integer=True)
    return ax


def pareto(
    study: Study,
    *,
    objectives: tuple[int, int] = (0, 1),
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw all trials in the plane of two objectives, with the Pareto set of the feasible ones.

    Args:
        study: A `Study` with at least two objectives.
        objectives: The indices of the two to show, by default (0, 1).
        names: Their two names, for the axis labels. By default they are numbered.
        ax: The Matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.

    >>> from jaxsets.sites import Box
    >>> study = Study(Box([0], [1]), n=1, direction=["maximize", "minimize"])
    >>> study.tell([[0.5]], [2.0, 3.0])
    >>> pareto(study, names=["energy", "cost"]).get_ylabel()
    'cost (lower is better)'
    """
    values, feasible, directions = _history(study)
    if len(directions) < 2:
        raise ValueError("A Pareto front needs several objectives. For one, use best_so_far.")
    for objective in objectives:
        check_index("objective", objective, len(directions))
    pair = list(objectives)
    front = np.reshape([trial.value for trial in study.pareto], (-1, len(directions)))[:, pair]
    ax = axes(ax)
    trials = _draw_trials(ax, values[:, pair], feasible, 12)
    chosen = dots(ax, front, s=24, color=ACCENT, zorder=3)
    # With more objectives this is a projection of the front, which is not a staircase.
    if len(directions) == 2:
        corner = "pre" if directions[pair[0]] == "maximize" else "post"
        ax.plot(*front[np.argsort(front[:, 0])].T, drawstyle=f"steps-{corner}", color=ACCENT)
    legend(ax, [*trials, (chosen, "Pareto set")])
    titles = [f"objective {k}" for k in pair] if names is None else names
    x, y = (f"{plain(t)} ({BETTER[directions[k]]})" for t, k in zip(titles, pair, strict=True))
    ax.set(xlabel=x, ylabel=y)
    return ax


def _draw_trials(
    ax: Axes, places: np.ndarray, feasible: np.ndarray, size: float
) -> list[tuple[Any, str]]:
    """A dot for each trial, and their entries for the legend."""
    entries = [(dots(ax, places[feasible], s=size, color=MUTED, linewidths=0), "trial")]
    if not feasible.all():
        hollow = dots(ax, places[~feasible], s=size, color="none", edgecolors=MUTED)
        entries.append((hollow, "infeasible"))
    return entries


def _history(study: Study) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Values as ``[trials, objectives]``, NaN for a failed run; which are feasible; directions."""
    if not hasattr(study, "trials"):
        raise TypeError(f"Expected a Study, not a {type(study).__name__}.")
    directions = np.atleast_1d(study.direction).tolist()
    values = np.array([trial.value for trial in study.trials], float).reshape(-1, len(directions))
    values[~np.isfinite(values).all(1)] = np.nan
    # Another thread may have told more in the meantime.
    return values, study.feasible[: len(values)], directions
