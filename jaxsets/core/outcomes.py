"""What a simulator reports about a layout."""

import dataclasses
import json
from typing import Any

import numpy as np

from jaxsets.core.numerics import unmasked

MAX_INFO_BYTES = 2**20


@dataclasses.dataclass(frozen=True, eq=False)
class Outcome:
    """The result of one run of a simulator. It may stand wherever a value is told.

    Args:
        value: A number, or one for each objective. By default it is the sum of ``per_point``.
            NaN records a failed run, whatever else is given.
        per_point: A number for each row of the layout, such as each turbine's energy. With several
            objectives they belong to the first. By default there are none.
        constraints: Numbers that are at most 0 where the layout is legal. By default none.
        info: Plain JSON data of at most 1 MiB to keep with the trial. By default none.

    >>> import jaxsets as js
    >>> study = js.Study(js.sites.Box([0], [1]), n=2)
    >>> study.tell([[0.1], [0.9]], js.Outcome(per_point=[3.0, 4.5], info={"job": 17}))
    >>> study.best.value, study.best.per_point.tolist(), study.best.info
    (7.5, [3.0, 4.5], {'job': 17})
    """

    value: Any = None
    per_point: Any = None
    constraints: Any = None
    info: Any = None


def checked_numbers(name: str, numbers: Any, count: int | None = None) -> np.ndarray:
    """A finite float64 vector that cannot be changed, of ``count`` numbers if that is given."""
    try:
        array = np.asarray(unmasked(name, numbers) if np.ma.isMA(numbers) else numbers)
    except ValueError as error:
        raise ValueError(f"{name} must be a vector of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold numbers, not {numbers!r:.200}.")
    if count is not None and array.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"{name} has shape {array.shape}, but needs one number for each of the layout's "
            f"{count} points."
        )
    array = array.astype(float).ravel()
    if not (finite := np.isfinite(array)).all():
        row = int(np.argmin(finite))
        raise ValueError(
            f"{name} holds {array[row]} in row {row}. For a run that failed, give NaN as its value."
        )
    array.flags.writeable = False
    return array


def checked_info(info: Any) -> Any:
    """A copy, as it will come back from a file. NumPy's numbers and arrays become plain ones."""

    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        raise TypeError(f"it holds a {type(value).__name__}")

    try:
        text = json.dumps(info, allow_nan=False, default=plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(f"info must be plain JSON data, but: {error}.") from None
    if len(text) > MAX_INFO_BYTES:
        raise ValueError(f"info takes {len(text):,} bytes, and may take {MAX_INFO_BYTES:,}.")
    return json.loads(text)
