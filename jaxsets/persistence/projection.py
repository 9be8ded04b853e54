"""The way back into the half plane of bars."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsets.core.numerics import broadcasting, is_traced, namespace
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.point_set import stored


@broadcasting
def project(f: Any) -> Any:
    """Put each bar that lies below the diagonal back on it, at its midpoint.

    A gradient step can push a short bar across, and every function of diagrams then gives NaN. So
    apply this to learnt diagrams after each step. It is the nearest valid diagram.

    Args:
        f: Bars of shape ``[..., n, 2]``, or with their dimension as a third column. It may be a
            `PointSet`, or a list, tuple or dict of diagrams.

    Returns:
        The same kind of thing, with the other bars as they were.

    >>> project([[0.0, 1.0], [3.0, 2.0]]).tolist()
    [[0.0, 1.0], [2.5, 2.5]]
    """
    if isinstance(f, PointSet):
        return f.with_points(project(f.points))
    if isinstance(f, dict):
        return {name: project(each) for name, each in f.items()}
    if isinstance(f, list | tuple) and any(isinstance(x, PointSet) or np.ndim(x) > 1 for x in f):
        return type(f)(map(project, f))
    xp = namespace(f)
    bars = xp.asarray(f) if np.size(f) or np.ndim(f) > 1 else np.zeros((0, 2))
    if bars.ndim < 2 or bars.shape[-1] not in (2, 3):
        raise ValueError(f"f has shape {bars.shape}, but a diagram is [n, 2] or [n, 3].")
    birth, death = bars[..., :1], bars[..., 1:2]
    is_moved = (death < birth) & (np.arange(bars.shape[-1]) < 2)
    with np.errstate(invalid="ignore"):
        moved = xp.where(is_moved, birth / 2 + death / 2, bars)
    return (
        stored(moved, jnp.result_type(moved))
        if isinstance(f, jax.Array) and not is_traced(f)
        else moved
    )
