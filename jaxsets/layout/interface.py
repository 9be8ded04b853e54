"""`maximize` and `minimize`, and the checks on their arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import ArrayLike

from jaxsets.core.arguments import whole
from jaxsets.core.devices import adopt
from jaxsets.core.numerics import Values, is_traced
from jaxsets.core.parameters import check_positive
from jaxsets.core.sets import Sets, as_sets
from jaxsets.core.sets.domains import POINTS
from jaxsets.layout.search import ByIdentity, Result, compiled
from jaxsets.sites import Site
from jaxsets.sites.room import no_room

if TYPE_CHECKING:
    import optax


def maximize(
    fn: Callable[..., ArrayLike],
    starts: Sets,
    site: Site | None = None,
    *,
    args: tuple[object, ...] = (),
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 200,
    step_size: float | None = None,
    mesh: Mesh | None = None,
) -> Result:
    """Maximise ``fn(layout, *args)`` by projected gradient ascent, from every start at once.

    Each step projects the gradient on the directions that the site's active constraints allow,
    applies the optimiser, and repairs the result. The search is local. The same ``fn`` and
    ``optimizer`` objects compile once for given shapes, so pass what changes in ``args``.

    Args:
        fn: A differentiable JAX function from one layout, a `PointSet` ``[n, d]``, to a number.
        starts: One ``[n, d]`` layout, a list of them, or a batch. They need not be feasible.
        site: Where the points may stand. By default anywhere.
        args: A tuple of further arguments of ``fn``, by default none. They are traced, and may be
            any pytrees, such as arrays, models and sites.
        optimizer: An optax optimiser, which works in the layout's own units. By default Adam,
            with a step that decays to zero and does not depend on the scale of ``fn``.
        steps: The number of steps from each start. By default 200.
        step_size: The first step of the default optimiser, a length. By default a fifth of the
            site's half width along each axis, or of the starts' if there is no site.
        mesh: A mesh whose devices share the starts. By default one device takes them all.

    Returns:
        A `Result`. If no feasible layout had a value there is a `ValueError`, or NaN under a trace.

    >>> from jaxsets.sites import Disc
    >>> result = maximize(lambda s: s.points[:, 0].sum(), [[0.0, 0.5]], Disc((0, 0), 2))
    >>> round(float(result.value), 3)
    2.0
    """
    return _optimize(1, fn, starts, site, args, optimizer, steps, step_size, mesh)


def minimize(
    fn: Callable[..., ArrayLike],
    starts: Sets,
    site: Site | None = None,
    *,
    args: tuple[object, ...] = (),
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 200,
    step_size: float | None = None,
    mesh: Mesh | None = None,
) -> Result:
    """Minimise ``fn(layout, *args)``. The arguments and their defaults are those of `maximize`.

    Returns:
        A `Result`, whose values keep the sign of ``fn``.

    >>> result = minimize(lambda s: ((s.points - 0.5) ** 2).sum() + 3, [[0.0, 1.0]])
    >>> round(float(result.value), 3)
    3.0
    """
    return _optimize(-1, fn, starts, site, args, optimizer, steps, step_size, mesh)


def _optimize(
    sign: int,
    fn: Callable[..., ArrayLike],
    starts: Sets,
    site: Site | None,
    args: tuple[object, ...],
    optimizer: optax.GradientTransformation | None,
    steps: int,
    step_size: float | None,
    mesh: Mesh | None,
) -> Result:
    if not isinstance(args, tuple | list) or hasattr(args, "_fields"):
        raise TypeError(f"args must be a tuple, as args=(model,), not {type(args).__name__}.")
    if optimizer is not None and not hasattr(optimizer, "update"):
        raise TypeError(f"optimizer must come from optax, as optax.adam(0.1), not {optimizer!r}.")
    if step_size is not None:
        check_positive("step_size", step_size)
        if optimizer is not None:
            raise ValueError("step_size belongs to the default optimizer. Yours has its own rate.")
    if mesh is not None:
        mesh, (starts, args) = adopt(mesh, (starts, args))
    if site is None:
        POINTS.check(layouts := as_sets(starts, "start"))
        feasible: Values = np.ones(layouts.batch_shape, bool)
    elif isinstance(site, Site):
        layouts, feasible = site.attempt(starts)
    else:
        raise TypeError(f"site must be a Box, a Disc, Polygons or None, not {site!r}.")
    if not layouts.weights.size:
        raise ValueError(f"starts must hold a layout with points, not {layouts.points.shape}.")
    if site is not None and not is_traced(feasible) and not np.asarray(feasible).any():
        raise ValueError(no_room(int(layouts.count.min()), site.min_spacing))

    frame = None if site is None else site.frame(layouts.dtype)
    search = compiled(ByIdentity(fn), sign, optimizer, whole("steps", steps), mesh)  # ty: ignore[invalid-argument-type]
    result = search(layouts, feasible, frame, at_capacity(tuple(args)), step_size)
    # Unlike NumPy's conversion, this wait ends on Ctrl-C.
    if not is_traced(result) and np.isnan(np.asarray(result.value.block_until_ready())):
        raise ValueError("fn was NaN at every feasible layout that the starts reached.")
    return result


def at_capacity(args: tuple[object, ...]) -> tuple[object, ...]:
    """Models without their number of observations, so that one more does not compile again."""

    def is_model(value: object) -> bool:
        return hasattr(value, "at_capacity")

    return jax.tree.map(lambda x: x.at_capacity() if is_model(x) else x, args, is_leaf=is_model)
