"""What a study is told, and the checks on it."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Float

from jaxsets.core.numerics import floating_type
from jaxsets.core.outcomes import Outcome, checked_info, checked_numbers
from jaxsets.core.sets import PointSet

type Layout = Float[np.ndarray, "n d"]
type Value = float | tuple[float, ...]
type Told = ArrayLike | Outcome
type Simulator = Callable[[Layout], Told]

SIGNS = {"maximize": 1.0, "minimize": -1.0}
MAX_OBJECTIVES = 4


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """A layout that was told to a `Study`, and its outcome. It unpacks as ``layout, value``.

    >>> trial = Trial(np.zeros((3, 2)), (7.5, np.nan))
    >>> trial.layout.shape, trial.failed
    ((3, 2), True)
    """

    #: The points as they were told: a read-only float64 array of ``[n, d]``, and any kinds.
    layout: Layout
    #: A float, or a tuple with one for each of several objectives. NaN for a failed run.
    value: Value
    #: The ``[n]`` values of the points, or None if the run gave none.
    per_point: Float[np.ndarray, " n"] | None = None
    #: The simulator's limits, each met where it is at most 0, or None if the run gave none.
    constraints: Float[np.ndarray, " limits"] | None = None
    #: The plain data that were told with it.
    info: Any = None
    #: Whether the study could have asked for the layout, and it met all its ``constraints``.
    feasible: bool = True

    def __iter__(self) -> Iterator[Any]:
        return iter((self.layout, self.value))

    @property
    def failed(self) -> bool:
        """Whether any value is not finite."""
        return not np.isfinite(self.value).all()


def checked_direction(direction: Any) -> str | tuple[str, ...]:
    """One of `SIGNS`, or a tuple of several."""
    names = tuple(direction) if isinstance(direction, list | tuple) else (direction,)
    if not 0 < len(names) <= MAX_OBJECTIVES or not all(name in list(SIGNS) for name in names):
        raise ValueError(
            f'direction must be "maximize", "minimize" or a list of up to {MAX_OBJECTIVES} of '
            f"those, not {direction!r}."
        )
    return names if len(names) > 1 else names[0]


def checked_trial(layout: Layout, told: Any, objectives: int, limits: int) -> Trial:
    """From a checked layout, and a value or an `Outcome` with so many constraints, if any."""
    outcome = told if isinstance(told, Outcome) else Outcome(told)
    value, per_point, constraints = outcome.value, outcome.per_point, outcome.constraints
    info = checked_info(outcome.info)
    if value is not None or per_point is None:
        value = checked_value(value, objectives, len(layout))
        if not np.isfinite(value).all():
            return Trial(layout, value, info=info)
    if per_point is not None:
        per_point = checked_numbers("per_point", per_point, len(layout))
    if value is None:
        if objectives > 1:
            raise ValueError(f"The study has {objectives} objectives, so an Outcome needs a value.")
        value = float(per_point.sum())
    constraints = checked_numbers("constraints", () if constraints is None else constraints)
    if limits and len(constraints) != limits:
        raise ValueError(
            f"Earlier runs gave {limits} constraints, but this one {len(constraints)}."
        )
    legal = bool((constraints <= 0).all())
    return Trial(layout, value, per_point, constraints if len(constraints) else None, info, legal)


def padded(layouts: list[np.ndarray], capacity: int) -> PointSet:
    """A batch in NumPy, in JAX's floating type."""
    live = np.arange(capacity) < np.array([len(layout) for layout in layouts])[:, None]
    points = np.zeros((*live.shape, layouts[0].shape[1]), floating_type())
    points[live] = np.concatenate(layouts)
    return PointSet.unchecked(points, live.astype(points.dtype))


def padded_one(layout: np.ndarray, capacity: int) -> PointSet:
    """As `padded`, with no batch."""
    batch = padded([layout], capacity)
    return PointSet.unchecked(batch.points[0], batch.weights[0])


def checked_value(value: Any, objectives: int, points: int) -> Value:
    """A float for each objective. One NaN stands for a run that failed in all of them."""
    values = np.ravel(value)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"value must be a number, or NaN for a failed run, not {value!r}.")
    if values.size == 1 and np.isnan(values[0]):
        values = values.repeat(objectives)
    if values.size != objectives:
        advice = " Give each point's as Outcome(per_point=...)." * (values.size == points)
        raise ValueError(
            f"The study has {objectives} objective(s), but got the value {value!r:.200}.{advice}"
        )
    return float(values[0]) if objectives == 1 else tuple(map(float, values))
