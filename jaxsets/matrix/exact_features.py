"""Feature vectors whose inner products are a kernel, for the kernels that have them."""

from collections.abc import Iterator, Sequence

import jax
from jaxtyping import Array, Float

from jaxsets.core.numerics import cast, is_traced, jit, known, nan_where
from jaxsets.core.parameters import out_of_range
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.channels import in_channel
from jaxsets.matrix.buckets import Buckets
from jaxsets.ops.grid import MAX_DIMENSION, Axes, Grid, fitted_grid
from jaxsets.pairwise import Composite, FeatureVector, GaussianSum, Pairwise, Structure
from jaxsets.pairwise.base import structure_of

#: For each elementary kernel within a kernel: its grid, or None for a `FeatureVector`.
type Grids = tuple[Grid | None, ...]


def exact_grids(
    kernel: Pairwise, batches: Sequence[PointSet], limit: float, *, open_to_others: bool
) -> Grids | None:
    """What `exact_features` needs for these sets; None if it would give over ``limit`` features."""
    grids: list[Grid | None] = []
    for part, seen in _elementary(known(kernel) or kernel, known(list(batches))):
        grid = None
        if isinstance(part, GaussianSum) and seen and seen[0].dimension <= MAX_DIMENSION:
            if is_traced(axes := Axes.of(part, seen[0].dimension)):
                return None
            centres = axes.live_centres(seen)
            grid = fitted_grid(axes, centres, seen[0].dtype, limit, open_to_others=open_to_others)
        if grid is None and not isinstance(part, FeatureVector):
            return None
        grids.append(grid)
    return tuple(grids) if feature_count(kernel, tuple(grids), batches[0]) <= limit else None


def feature_count(kernel: Pairwise, grids: Grids, sets: PointSet) -> int:
    """How many `exact_features` each set has."""
    return jax.eval_shape(jax.vmap(_of_set, (None, None, 0)), kernel, grids, sets).shape[1]


@jit
def exact_features(
    kernel: Pairwise, grids: Grids, sets: PointSet, buckets: Buckets
) -> Float[Array, "sets f"]:
    """Each set's features. Those of a set outside the kernel's domain are NaN."""
    size, by_pairs = feature_count(kernel, grids, sets), any(grid is None for grid in grids)
    return buckets.map(
        lambda x: _of_set(kernel, grids, x), sets, lambda n: size + 64 * n * (n if by_pairs else 2)
    )


def _elementary(
    kernel: Pairwise, batches: list[PointSet] | None
) -> Iterator[tuple[Structure, list[PointSet] | None]]:
    """The parts whose features make up the kernel's, each with the sets as it sees them."""
    structure = structure_of(kernel)
    if not isinstance(structure, Composite) or structure.features is None:
        yield structure, batches
        return
    if batches and structure.channel is not None:
        batches = [in_channel(sets, structure.channel) for sets in batches]
    for part in structure.parts:
        yield from _elementary(part, batches)


@jit
def _of_set(kernel: Pairwise, grids: Grids, x: PointSet) -> Float[Array, "f"]:
    kernel, grids = cast((kernel, grids), x.dtype)
    x, bad = kernel.domain.substitute(x)
    return nan_where(_composed(kernel, iter(grids), x), bad | out_of_range(kernel))


def _composed(kernel: Pairwise, grids: Iterator[Grid | None], x: PointSet) -> Float[Array, "f"]:
    structure = structure_of(kernel)
    if isinstance(structure, Composite) and structure.features is not None:
        x = structure.select(x)
        parts = [_composed(part, grids, x) for part in structure.parts]
        own = [structure_of(part)(x, x) for part in structure.parts if structure.uses_diagonals]
        return structure.features(*parts, *own)
    if (grid := next(grids)) is None:
        return structure.embed(x)
    assert isinstance(structure, GaussianSum)
    return grid.sample(structure, x)
