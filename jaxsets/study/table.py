"""Trials as a pandas frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsets.core.cells import as_text
from jaxsets.core.extras import require
from jaxsets.study.trials import Trial

if TYPE_CHECKING:
    from pandas import DataFrame


def table_of(trials: Sequence[Trial], objectives: int, limits: int) -> DataFrame:
    """A row for each trial. Arrays become lists, which a CSV file holds with all their digits."""
    values = ["value"] if objectives == 1 else [f"value_{k}" for k in range(objectives)]
    constraints = [f"constraint_{k}" for k in range(limits)]
    notes = [_flattened("info", trial.info) for trial in trials]

    def row(trial: Trial, notes: dict[str, Any]) -> dict[str, Any]:
        met = np.full(limits, np.nan) if trial.constraints is None else trial.constraints
        return notes | dict(
            zip(values + constraints, np.r_[trial.value, met], strict=True),
            feasible=trial.feasible,
            failed=trial.failed,
            n=len(trial.layout),
            per_point=None if trial.per_point is None else trial.per_point.tolist(),
            layout=trial.layout.tolist(),
        )

    told = dict.fromkeys(name for each in notes for name in each)
    columns = [*values, "feasible", "failed", "n", *constraints, *told, "per_point", "layout"]
    frame = require("pandas", "io").DataFrame(list(map(row, trials, notes)), columns=columns)
    return frame.rename_axis("trial")


def _flattened(name: str, info: Any) -> dict[str, Any]:
    if not isinstance(info, dict):
        return {} if info is None else {name: as_text(info)}
    return {f"{name}.{key}": as_text(value) for key, value in info.items()}
