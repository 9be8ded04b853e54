"""Feature vectors whose inner products are a kernel, for the kernels that have them."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import cast, known, nan_where, safe_divide, safe_sqrt
from jaxsets.core.parameters import out_of_range
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.channels import in_channel
from jaxsets.kernels import Channel, Normalized
from jaxsets.matrix.buckets import Buckets
from jaxsets.ops.grid import MAX_DIMENSION, Bumps, Grid, fitted_grid
from jaxsets.pairwise import Product, Scaled, Sum

#: For each elementary kernel within a kernel: its grid, or None if it is linear.
type Grids = tuple[Grid | None, ...]


def exact_grids(
    kernel: Any, batches: Sequence[PointSet], limit: float, *, open_to_others: bool
) -> Grids | None:
    """What `lifted` needs for these sets; None if it would give over ``limit`` features."""
    grids: list[Grid | None] = []
    with jax.ensure_compile_time_eval():
        values = known((kernel, list(batches)))
        found = jax.eval_shape(_bumps, kernel, batches) if values is None else _bumps(*values)
    for part, *bumps in zip(_elementary(kernel), *found, strict=True):
        grid = None
        if not part.linear:
            gaussian = bumps[0] is not None and bumps[0].width.shape[-1] <= MAX_DIMENSION
            if values is not None and gaussian and (concrete := known(bumps)) is not None:
                grid = fitted_grid(concrete, limit, open_to_others=open_to_others)
            if grid is None:
                return None
        grids.append(grid)
    return tuple(grids) if feature_count(kernel, tuple(grids), batches[0]) <= limit else None


def feature_count(kernel: Any, grids: Grids, sets: PointSet) -> int:
    """How many features `lifted` gives each set."""
    return jax.eval_shape(jax.vmap(lambda x: _features(kernel, grids, x)), sets).shape[1]


@jax.jit
def lifted(kernel: Any, grids: Grids, sets: PointSet, buckets: Buckets) -> Float[Array, "sets f"]:
    """Each set's features. Those of a set outside the kernel's domain are NaN."""
    size, by_pairs = feature_count(kernel, grids, sets), any(grid is None for grid in grids)
    return buckets.map(
        lambda x: _features(kernel, grids, x),
        sets,
        lambda n: size + 64 * n * (n if by_pairs else 2),
    )


def _features(kernel: Any, grids: Grids, x: PointSet) -> Float[Array, "f"]:
    kernel, grids = cast((kernel, grids), x.dtype)
    remaining = iter(grids)

    def elementary(part: Any, x: PointSet) -> Array:
        return part.embed(x) if (grid := next(remaining)) is None else grid.sample(part.bumps(x))

    x, bad = kernel.domain.substitute(x)
    return nan_where(_composed(kernel, x, elementary), bad | out_of_range(kernel))


def _composed(kernel: Any, x: PointSet, elementary: Callable[[Any, PointSet], Array]) -> Array:
    """The features of a kernel from those of the elementary kernels within it."""
    if isinstance(kernel, Channel):
        x = kernel.kernel.domain.substitute(in_channel(x, kernel.channel))[0]
    parts = [_composed(part, x, elementary) for part in _operands(kernel)]
    match kernel:
        case Sum():
            return jnp.concatenate(parts)
        case Product():
            return jnp.outer(parts[0], parts[1]).ravel()
        case Scaled() | Channel():
            return parts[0] if kernel.variance is None else jnp.sqrt(kernel.variance) * parts[0]
        case Normalized():
            # Not the features' own norm, which falls short for a set beyond the grid.
            own = kernel.kernel.compare(*[kernel.kernel.embed(x)] * 2)
            return jnp.append(safe_divide(parts[0], safe_sqrt(own)), own == 0)
    return elementary(kernel, x)


def _operands(kernel: Any) -> list[Any]:
    if isinstance(kernel, Sum | Product):
        return [kernel.left, kernel.right]
    return [kernel.kernel] if isinstance(kernel, Scaled | Channel | Normalized) else []


def _elementary(kernel: Any) -> list[Any]:
    return [found for part in _operands(kernel) for found in _elementary(part)] or [kernel]


@jax.jit
def _bumps(kernel: Any, batches: Sequence[PointSet]) -> list[list[Bumps | None]]:
    def of_set(x: PointSet) -> list[Bumps | None]:
        found = []

        def record(part: Any, x: PointSet) -> Array:
            found.append(part.bumps(x))
            return jnp.ones(1, x.dtype)

        _composed(cast(kernel, x.dtype), x.cleared(), record)
        return found

    return [jax.vmap(of_set)(sets) for sets in batches]
