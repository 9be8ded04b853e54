"""`gram`, `distance_matrix` and `plan`: from what users hold to a matrix."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float

from jaxsets.core.devices import adopt
from jaxsets.core.limits import check_memory, within_memory
from jaxsets.core.numerics import cropped, is_traced, on_cpu, round_up_size
from jaxsets.core.parameters import check_complete
from jaxsets.core.sets import PointSet, Sets
from jaxsets.core.sets import checked_batches as batches_in
from jaxsets.kernels import from_function
from jaxsets.matrix import blocks
from jaxsets.matrix.buckets import Buckets
from jaxsets.matrix.evaluation import evaluate, is_stepwise
from jaxsets.matrix.planning import Plan, make_plan
from jaxsets.matrix.sharded import evaluate_across
from jaxsets.matrix.unplanned import without_plan
from jaxsets.ops.padding import rounded_count
from jaxsets.pairwise import Distance, Kernel, Pairwise
from jaxsets.pairwise.digests import digestible_parts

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
    """The kernel between ``xs`` and ``ys``, or the exactly symmetric matrix of ``xs``.

    The engine picks the fastest route that keeps the stated accuracy, also under ``jit`` and
    ``grad``. A long call shows a progress bar on a terminal, unless ``progress`` decides.
    With a ``mesh`` all its devices share the work, and the rows stay sharded if they divide evenly.
    With ``out``, a NumPy array or a memory map, the matrix is written there and that is returned.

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
    """`gram` for a distance. Equal sets are at exactly 0.

    >>> from jaxsets.distances import Induced
    >>> from jaxsets.kernels import Count
    >>> distance_matrix(Induced(Count()), [[[0, 0]], [[0, 0], [1, 1], [2, 2]]]).tolist()
    [[0.0, 2.0], [2.0, 0.0]]
    """
    if isinstance(distance, Kernel):
        raise TypeError(f"{distance!r} is a kernel: use gram, or the distance Induced(kernel).")
    return _matrix(as_node(distance), xs, ys, out, mesh, plan, progress)


def plan(kernel: Pairwise | Callable[..., Any], xs: Sets, ys: Sets | None = None) -> Plan:
    """Size buckets and grid shapes from example sets, for a matrix whose sets ``jit`` will hide.

    Pass it as ``plan=``. Points and hyperparameters may then change freely. A set that has
    outgrown its bucket gets NaN.
    """
    node = as_node(kernel)
    return make_plan(node, checked_batches(node, xs=xs, ys=ys), "similar")


def checked_batches(node: Pairwise, **given: Sets | None) -> list[PointSet]:
    """The batches that were given, in the node's domain and in one floating type."""
    check_complete(node)
    return batches_in(node.domain, **given)


def rounded(node: Pairwise, sets: PointSet) -> PointSet:
    """Concrete sets with more padding and copies of the smallest, so that few shapes compile."""
    if is_traced(sets):
        return sets
    sets = jax.tree.map(np.asarray, sets)
    sets = sets.resized(
        round_up_size(sets.capacity) if node.allows_padding else max(sets.capacity, 1)
    )
    if len(sets) > MAX_ROUNDED_ROWS:
        return sets
    cost = node.cost(sets.capacity, sets.capacity, sets.dimension)
    count = rounded_count(len(sets), np.inf if digestible_parts(node) else cost)
    filler = np.full(count - len(sets), np.argmin(sets.count))
    return jax.tree.map(lambda leaf: np.concatenate([leaf, leaf[filler]]), sets)


_evaluate_at_once = within_memory("The matrix of {1!r}")(jax.jit(evaluate))


def as_node(fn: Any) -> Pairwise:
    """A kernel or distance as it is, and a plain function of two sets as a kernel."""
    if isinstance(fn, type) or not callable(fn):
        raise TypeError(f"Expected a kernel, a distance or a function of two sets, not {fn!r}.")
    return fn if isinstance(fn, Pairwise) else from_function(fn)


def as_kernel(fn: Any) -> Pairwise:
    """`as_node`, for all but distances."""
    if isinstance(fn, Distance):
        raise TypeError(f"{fn!r} is a distance: use distance_matrix, or gram of RBF of it.")
    return as_node(fn)


def _matrix(
    node: Pairwise,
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
    if mesh is not None:
        mesh, (node, xs, ys) = adopt(mesh, (node, xs, ys))
    batches = checked_batches(node, xs=xs, ys=ys)
    shape, dtype = (len(batches[0]), len(batches[-1])), batches[0].dtype
    whole = plan is not None or is_traced((node, batches))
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
        return whole_matrix(node, batches, mesh, plan, progress)
    parts = blocks.pieces(partial(whole_matrix, node, mesh=mesh), batches, progress)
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
    node: Pairwise,
    batches: list[PointSet],
    mesh: Mesh | None = None,
    plan: Plan | None = None,
    progress: bool | None = None,
) -> Array:
    """The matrix of `checked_batches`, in one piece."""
    shape = (len(batches[0]), len(batches[-1]))
    if plan is not None:
        _check_plan(plan.buckets, batches)
    if mesh is not None:
        return evaluate_across(mesh, plan or make_plan(node, batches), node, batches)
    if plan is None:
        if (values := without_plan(node, batches, progress)) is not None:
            return values
        batches = batches if is_traced(node) else [rounded(node, sets) for sets in batches]
        plan = make_plan(node, batches, progress=progress, fillers_from=shape)
    run = evaluate if is_stepwise(plan, node, batches) else _evaluate_at_once
    return cropped(run(plan, node, batches), shape)


def _check_plan(buckets: tuple[Buckets, ...], batches: list[PointSet]) -> None:
    planned = [sum(map(len, side.members)) for side in buckets]
    if planned != (given := [len(sets) for sets in batches]):
        raise ValueError(f"The plan was made for batches of {planned} sets, not {given}.")
