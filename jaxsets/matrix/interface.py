"""`gram`, `distance_matrix` and `plan`: from what users hold to a matrix."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float

from jaxsets.core.devices import adopt
from jaxsets.core.limits import check_memory
from jaxsets.core.numerics import cropped, is_traced, on_cpu, round_up_size
from jaxsets.core.parameters import check_complete
from jaxsets.core.sets import PointSet, Sets, checked_batches
from jaxsets.kernels import from_function
from jaxsets.matrix import blocks
from jaxsets.matrix.planning import Plan, make_plan
from jaxsets.matrix.prepared import prepare
from jaxsets.matrix.sharded import matrix_across
from jaxsets.matrix.uneven import matrix_by_size
from jaxsets.ops.padding import rounded_count, with_fillers
from jaxsets.pairwise import Distance, Kernel, Pairwise
from jaxsets.pairwise.base import structure_of
from jaxsets.pairwise.precomputing import precomputing_parts

# Beyond this many sets, compiling for their exact number costs less than rounding it up.
MAX_ROUNDED_ROWS = 2048
# While a matrix is computed at once, it is held about this many times.
COPIES = 4


def gram(
    kernel: Kernel | Callable[[PointSet, PointSet], Any],
    xs: Sets,
    ys: Sets | None = None,
    *,
    out: Any = None,
    mesh: Mesh | None = None,
    plan: Plan | None = None,
    progress: bool | None = None,
) -> Float[Array, "xs ys"]:
    """The matrix of a kernel between all pairs of sets.

    It takes the fastest route that keeps the stated accuracy, also under ``jit`` and ``grad``.

    Args:
        kernel: A kernel, or a plain function of two `PointSet` objects.
        xs: A batch: a list of ``[n_i, d]`` arrays, or a `PointSet`.
        ys: A second batch. By default the result is the exactly symmetric matrix of ``xs``.
        out: A NumPy array, memory map or HDF5 dataset to write the matrix into and return.
        mesh: A `jax.sharding.Mesh` whose devices share the work. The rows stay sharded if the
            devices divide their number.
        plan: What `plan` made of example sets, for a call under ``jit`` on sets of uneven sizes.
        progress: Whether to show a progress bar. By default, long calls on a terminal do.

    Returns:
        A ``[len(xs), len(ys)]`` array in the sets' floating type.

    >>> from jaxsets.kernels import Count
    >>> gram(Count(), [[[0, 0]], [[0, 0], [1, 1]]]).tolist()
    [[1.0, 2.0], [2.0, 4.0]]
    """
    return _matrix(as_kernel(kernel), xs, ys, out, mesh, plan, progress)


def distance_matrix(
    distance: Distance | Callable[[PointSet, PointSet], Any],
    xs: Sets,
    ys: Sets | None = None,
    *,
    out: Any = None,
    mesh: Mesh | None = None,
    plan: Plan | None = None,
    progress: bool | None = None,
) -> Float[Array, "xs ys"]:
    """The matrix of a distance between all pairs of sets. Equal sets are at exactly 0.

    Args:
        distance: A distance, or a plain function of two `PointSet` objects.
        xs: A batch: a list of ``[n_i, d]`` arrays, or a `PointSet`.
        ys: A second batch. By default the result is the exactly symmetric matrix of ``xs``.
        out: A NumPy array, memory map or HDF5 dataset to write the matrix into and return.
        mesh: A `jax.sharding.Mesh` whose devices share the work. The rows stay sharded if the
            devices divide their number.
        plan: What `plan` made of example sets, for a call under ``jit`` on sets of uneven sizes.
        progress: Whether to show a progress bar. By default, long calls on a terminal do.

    Returns:
        A ``[len(xs), len(ys)]`` array in the sets' floating type.

    >>> from jaxsets.distances import Induced
    >>> from jaxsets.kernels import Count
    >>> distance_matrix(Induced(Count()), [[[0, 0]], [[0, 0], [1, 1], [2, 2]]]).tolist()
    [[0.0, 2.0], [2.0, 0.0]]
    """
    if isinstance(distance, Kernel):
        raise TypeError(f"{distance!r} is a kernel: use gram, or the distance Induced(kernel).")
    return _matrix(as_pairwise(distance), xs, ys, out, mesh, plan, progress)


def plan(kernel: Pairwise | Callable[..., Any], xs: Sets, ys: Sets | None = None) -> Plan:
    """Size buckets and grid shapes from example sets, for a matrix whose sets ``jit`` will hide.

    Args:
        kernel: The kernel or distance.
        xs, ys: Batches with as many sets, of about the same sizes, as those of the later calls.

    Returns:
        The ``plan=`` of `gram` or `distance_matrix`. Points and hyperparameters may then change
        freely. A set that has outgrown its bucket gets NaN.

    >>> from jaxsets.kernels import Count
    >>> sets = [[[0, 0]], [[0, 0], [1, 1]]]
    >>> gram(Count(), sets, plan=plan(Count(), sets)).tolist()
    [[1.0, 2.0], [2.0, 4.0]]
    """
    kernel = as_pairwise(kernel)
    return make_plan(kernel, batches_for(kernel, xs=xs, ys=ys), "jit")


def batches_for(kernel: Pairwise, **given: Sets | None) -> list[PointSet]:
    """The batches that were given, checked for a kernel that has all its hyperparameters."""
    check_complete(kernel)
    return checked_batches(kernel.domain, **given)


def rounded(kernel: Pairwise, sets: PointSet) -> PointSet:
    """Concrete sets with more padding and with fillers, so that few shapes compile."""
    if is_traced(sets):
        return sets
    structure, capacity = structure_of(kernel), max(sets.capacity, 1)
    sets = sets.resized(round_up_size(capacity) if structure.allows_padding else capacity)
    if len(sets) > MAX_ROUNDED_ROWS:
        return with_fillers(sets, len(sets))
    cost = structure.pair_cost(sets.capacity, sets.capacity, sets.dimension)
    return with_fillers(
        sets, rounded_count(len(sets), np.inf if any(precomputing_parts(kernel)) else cost)
    )


def as_pairwise(fn: object) -> Pairwise:
    """A kernel or distance as it is, and a plain function of two sets as a kernel."""
    if isinstance(fn, type) or not callable(fn):
        raise TypeError(f"Expected a kernel, a distance or a function of two sets, not {fn!r}.")
    return fn if isinstance(fn, Pairwise) else from_function(cast(Callable[..., Array], fn))


def as_kernel(fn: object) -> Pairwise:
    """`as_pairwise`, for all but distances."""
    if isinstance(fn, Distance):
        raise TypeError(f"{fn!r} is a distance: use distance_matrix, or gram of RBF of it.")
    return as_pairwise(fn)


def _matrix(
    kernel: Pairwise,
    xs: Sets,
    ys: Sets | None,
    out: Any,
    mesh: Mesh | None,
    plan: Plan | None,
    progress: bool | None,
) -> Array:
    given = xs, xs if ys is None else ys
    if out is None and mesh is None and all(isinstance(sets, list | tuple) for sets in given):
        # A million sets take long to pad.
        _check_room(tuple(map(len, given)), np.dtype("float32"), whole=False)
    if out is None and mesh is None and plan is None:
        block = partial(_matrix, kernel, out=None, mesh=None, plan=None, progress=progress)
        if (values := matrix_by_size(block, kernel, xs, ys)) is not None:
            return values
    if mesh is not None:
        mesh, (kernel, xs, ys) = adopt(mesh, (kernel, xs, ys))
    batches = batches_for(kernel, xs=xs, ys=ys)
    shape, dtype = (len(batches[0]), len(batches[-1])), batches[0].dtype
    whole = plan is not None or is_traced((kernel, batches))
    if out is not None:
        if whole:
            raise ValueError(blocks.OUT_IS_CONCRETE)
        blocks.check_out(out, shape)
    else:
        whole = whole or mesh is not None or len(blocks.spans(max(shape))) == 1
        _check_room(shape, dtype, whole=whole, mesh=mesh)
    if not all(shape):
        return jnp.zeros(shape, dtype) if out is None else out
    if whole:
        return whole_matrix(kernel, batches, mesh, plan, progress)
    parts = blocks.pieces(partial(whole_matrix, kernel, mesh=mesh), batches, progress)
    return blocks.assembled(parts, shape, dtype) if out is None else blocks.written(parts, out)


def _check_room(
    shape: tuple[int, ...], dtype: np.dtype, *, whole: bool, mesh: Mesh | None = None
) -> None:
    entries = shape[0] * shape[1]
    held: float = (
        COPIES * entries if whole else entries + COPIES * min(entries, blocks.SETS_PER_BLOCK**2)
    )
    if mesh is not None:
        held = held / mesh.size + (entries if shape[0] % mesh.size else 0)
        held *= len(mesh.local_devices) if on_cpu() else 1
    check_memory(
        held * dtype.itemsize,
        f"A matrix of {shape[0]:,} x {shape[1]:,} sets",
        "Write it to a memory map with out=, or do without it: see gram_product, feature_map "
        "and gp.fit_sparse.",
    )


def whole_matrix(
    kernel: Pairwise,
    batches: list[PointSet],
    mesh: Mesh | None = None,
    plan: Plan | None = None,
    progress: bool | None = None,
) -> Array:
    """The matrix of batches that are checked, in one piece."""
    shape = len(batches[0]), len(batches[-1])
    if plan is not None:
        planned = [sum(map(len, side.members)) for side in plan.buckets]
        if planned != (given := list(map(len, batches))):
            raise ValueError(f"The plan was made for batches of {planned} sets, not {given}.")
    if mesh is not None:
        return matrix_across(mesh, plan or make_plan(kernel, batches, "sharded"), kernel, batches)
    if plan is None and not is_traced(kernel):
        batches = [rounded(kernel, sets) for sets in batches]
    xs, ys = batches[0], batches[1] if len(batches) > 1 else None
    prepared = prepare(kernel, xs, "once", others=ys, plan=plan, progress=progress, counts=shape)
    return cropped(prepared.gram() if ys is None else prepared.cross(ys), shape)
