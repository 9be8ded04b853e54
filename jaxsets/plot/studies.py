"""The course of a study, and its Pareto front."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsets.plot.canvas import ACCENT, MAIN, MUTED, Axes, axes, check_index, dots, legend, plain

BETTER = {"maximize": "higher is better", "minimize": "lower is better"}


def best_so_far(
    study: Any, *, objective: int = 0, name: str = "value", ax: Axes | None = None
) -> Axes:
    """Each trial's value, and the best up to it. Failed runs are crosses along the bottom."""
    values, directions = _history(study)
    check_index("objective", objective, len(directions))
    values, calls = values[:, objective], np.arange(1, len(values) + 1)
    best = (np.fmax if directions[objective] == "maximize" else np.fmin).accumulate(values)
    ax = axes(ax)
    entries: list[tuple[Any, str]] = [
        (ax.scatter(calls, values, s=10, color=MUTED, linewidths=0), "trial"),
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
    study: Any,
    *,
    objectives: tuple[int, int] = (0, 1),
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """All trials in the plane of two objectives, with the Pareto set picked out."""
    values, directions = _history(study)
    if len(directions) < 2:
        raise ValueError("A Pareto front needs several objectives. For one, use best_so_far.")
    for objective in objectives:
        check_index("objective", objective, len(directions))
    pair = list(objectives)
    front = np.reshape([trial.value for trial in study.pareto], (-1, len(directions)))[:, pair]
    ax = axes(ax)
    trials = dots(ax, values[:, pair], s=12, color=MUTED, linewidths=0)
    chosen = dots(ax, front, s=24, color=ACCENT, zorder=3)
    # Of more objectives, two show only the front's shadow, which is no staircase.
    if len(directions) == 2:
        corner = "pre" if directions[pair[0]] == "maximize" else "post"
        ax.plot(*front[np.argsort(front[:, 0])].T, drawstyle=f"steps-{corner}", color=ACCENT)
    legend(ax, [(trials, "trial"), (chosen, "Pareto set")])
    titles = [f"objective {k}" for k in pair] if names is None else names
    x, y = (f"{plain(t)} ({BETTER[directions[k]]})" for t, k in zip(titles, pair, strict=True))
    ax.set(xlabel=x, ylabel=y)
    return ax


def _history(study: Any) -> tuple[np.ndarray, list[str]]:
    """The values as ``[trials, objectives]``, NaN throughout a failed run, and the directions."""
    if not hasattr(study, "trials"):
        raise TypeError(f"Expected a Study, not a {type(study).__name__}.")
    directions = np.atleast_1d(study.direction).tolist()
    values = np.array([trial.value for trial in study.trials], float).reshape(-1, len(directions))
    return np.where(np.isfinite(values).all(1, keepdims=True), values, np.nan), directions
