"""`gram`, `distance_matrix` and `plan`: from what users hold to a matrix."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float

from jaxsets.devices import adopt
from jaxsets.kernels import from_function
from jaxsets.matrix.buckets import Buckets
from jaxsets.matrix.evaluation import evaluate
from jaxsets.matrix.planning import Plan, make_plan
from jaxsets.matrix.sharded import evaluate_across
from jaxsets.numerics import is_traced, ladder, namespace, on_cpu
from jaxsets.pairwise import Distance, Kernel, Pairwise
from jaxsets.parameters import check_complete
from jaxsets.primitives.calls import common_type
from jaxsets.sets import PointSet, Sets, as_batch
from jaxsets.sets.domains import check_same_space
from jaxsets.sets.point_set import stored

# Beyond this many sets, compiling for their exact number costs less than rounding it up.
MAX_ROUNDED_ROWS = 2048
MAX_ENTRIES = 2**34


def gram(
    kernel: Kernel | Callable[[PointSet, PointSet], Any],
    xs: Sets,
    ys: Sets | None = None,
    *,
    mesh: Mesh | None = None,
    plan: Plan | None = None,
    progress: bool | None = None,
) -> Float[Array, "xs ys"]:
    """The kernel between ``xs`` and ``ys``, or the exactly symmetric matrix of ``xs``.

    The engine picks the fastest route that keeps the stated accuracy, also under ``jit`` and
    ``grad``. A long call shows a progress bar on a terminal, unless ``progress`` decides.
    With a ``mesh`` all its devices share the work, and the rows stay sharded if they divide evenly.

    >>> from jaxsets.kernels import Count
    >>> gram(Count(), [[[0, 0]], [[0, 0], [1, 1]]]).tolist()
    [[1.0, 2.0], [2.0, 4.0]]
    """
    if isinstance(kernel, Distance):
        raise TypeError(f"{kernel!r} is a distance: use distance_matrix, or gram of RBF of it.")
    return _matrix(kernel, xs, ys, mesh, plan, progress)


def distance_matrix(
    distance: Distance | Callable[[PointSet, PointSet], Any],
    xs: Sets,
    ys: Sets | None = None,
    *,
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
    return _matrix(distance, xs, ys, mesh, plan, progress)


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
    batches = {n: as_batch(sets, node.domain.noun) for n, sets in given.items() if sets is not None}
    dtype, first = common_type(list(batches.values())), next(iter(batches.values()))
    for name, sets in batches.items():
        node.domain.check(sets, name)
        if len(sets) and len(first):
            check_same_space(first, sets)
    return [
        sets if sets.dtype == dtype else jax.tree.map(lambda leaf: stored(leaf, dtype), sets)
        for sets in batches.values()
    ]


def rounded(node: Pairwise, sets: PointSet) -> PointSet:
    """Concrete sets with more padding and copies of the smallest, so that few shapes compile."""
    if is_traced(sets):
        return sets
    sets = jax.tree.map(np.asarray, sets)
    sets = sets.resized(ladder(sets.capacity) if node.allows_padding else max(sets.capacity, 1))
    if len(sets) > MAX_ROUNDED_ROWS:
        return sets
    filler = np.full(ladder(len(sets)) - len(sets), np.argmin(sets.count))
    return jax.tree.map(lambda leaf: np.concatenate([leaf, leaf[filler]]), sets)


def cropped(values: Array, shape: tuple[int, ...]) -> Array:
    """Without the rows that `rounded` added, and on a CPU without compiling."""
    if values.shape == shape:
        return values
    corner = tuple(map(slice, shape))
    on_host = on_cpu() and not is_traced(values)
    return jax.device_put(np.asarray(values)[corner]) if on_host else values[corner]


_evaluate_at_once = jax.jit(evaluate)


def as_node(fn: Any) -> Pairwise:
    """A kernel or distance as it is, and a plain function of two sets as a kernel."""
    if isinstance(fn, type) or not callable(fn):
        raise TypeError(f"Expected a kernel, a distance or a function of two sets, not {fn!r}.")
    return fn if isinstance(fn, Pairwise) else from_function(fn)


def _matrix(
    fn: Any, xs: Sets, ys: Sets | None, mesh: Mesh | None, plan: Plan | None, progress: bool | None
) -> Array:
    node = as_node(fn)
    if mesh is not None:
        mesh, (node, xs, ys) = adopt(mesh, (node, xs, ys))
    batches = checked_batches(node, xs=xs, ys=ys)
    shape = (len(batches[0]), len(batches[-1]))
    if shape[0] * shape[1] > MAX_ENTRIES:
        raise ValueError(
            f"A matrix of {shape[0]:,} x {shape[1]:,} sets is past the limit of {MAX_ENTRIES:,} "
            "entries. Compute it in blocks of rows."
        )
    if not all(shape):
        return jnp.zeros(shape, batches[0].dtype)
    if plan is not None:
        _check_plan(plan.buckets, batches)
    if mesh is not None:
        return evaluate_across(mesh, plan or make_plan(node, batches), node, batches)
    if plan is None:
        batches = batches if is_traced(node) else [rounded(node, sets) for sets in batches]
        route, buckets = make_plan(node, batches, progress=progress)
        sides = zip(buckets, shape, strict=False)
        plan = Plan(route, tuple(side.replace(fillers_from=np.array(n)) for side, n in sides))
    stepwise = plan.route.tiled and namespace((node, batches, plan)) is np
    return cropped((evaluate if stepwise else _evaluate_at_once)(plan, node, batches), shape)


def _check_plan(buckets: tuple[Buckets, ...], batches: list[PointSet]) -> None:
    planned = [sum(map(len, side.members)) for side in buckets]
    if planned != (given := [len(sets) for sets in batches]):
        raise ValueError(f"The plan was made for batches of {planned} sets, not {given}.")
