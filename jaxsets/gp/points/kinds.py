"""The checks on kinds of points, which a layout holds in its last column."""

from typing import Any

import numpy as np

from jaxsets.core.arguments import whole
from jaxsets.core.numerics import Values

MAX_KINDS = 16


def checked_kind_count(kinds: Any) -> int:
    """How many kinds there are."""
    if not 1 <= (count := whole("kinds", kinds)) <= MAX_KINDS:
        raise ValueError(f"There can be from 1 to {MAX_KINDS} kinds, not {count}.")
    return count


def check_kinds(points: Values, count: int) -> None:
    """Refuse a point whose last column is none of so many kinds."""
    if not (valid := np.isin(points[:, -1], range(count))).all():
        raise ValueError(
            f"A layout's last column is the kind, from 0 to {count - 1}, but one point is "
            f"{points[np.argmin(valid)].tolist()}."
        )
