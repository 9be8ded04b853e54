"""A kernel and a batch of sets, ready to give matrices. Everything above the engine uses this."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.limits import within_memory
from jaxsets.core.numerics import Values, cast, is_traced, jit, namespace, safe_sqrt, symmetrized
from jaxsets.core.parameters import Module, out_of_range, static
from jaxsets.core.sets import PointSet
from jaxsets.matrix.buckets import Buckets, buckets_by_size
from jaxsets.matrix.planning import Plan, Purpose, make_plan
from jaxsets.matrix.routes.base import Batch, Embedded, HostRoute
from jaxsets.ops.batching import tile_elements
from jaxsets.pairwise import Pairwise
from jaxsets.pairwise.base import needs_root, structure_of


class PerSet(NamedTuple):
    """What the route made of each set; and for each 0, or NaN if its results are to be NaN."""

    embedded: Embedded
    invalid: Float[Values, "sets"]


class Prepared(Module):
    """What `prepare` returns. It is a pytree, so a model can hold one and pass through ``jit``."""

    kernel: Pairwise
    sets: PointSet
    plan: Plan
    #: Whether the checks saw the values. If not, a set outside the domain spoils its own rows.
    checked: bool = static(False)
    #: Whether the plan was made without these sets.
    unplanned: bool = static(False)
    per_set: PerSet | None = None

    def gram(self) -> Float[Array, "n n"]:
        """The exactly symmetric matrix of the sets."""
        return self._run(_cross, self, None)

    def cross(self, other: PointSet | Prepared) -> Float[Array, "n m"]:
        """The matrix between the sets and others, which come as they are or from `beside`."""
        return self._run(_cross, self, self.beside(other) if isinstance(other, PointSet) else other)

    def diagonal(self) -> Float[Array, "n"]:
        """Each set against itself."""
        return self._run(_diagonal, self, None)

    def beside(self, sets: PointSet, *, whole_capacity: bool = False) -> Self:
        """Other valid sets on the same route, whether or not the plan foresaw them.

        With ``whole_capacity``, their sizes do not change the program.
        """
        if planned := len(self.plan.buckets) == 2:
            buckets = self.plan.buckets[1]
        elif whole_capacity:
            buckets = Buckets((np.arange(len(sets)),), (sets.capacity,))
        else:
            buckets = buckets_by_size(self.kernel, sets)
        checked = not is_traced((self.kernel, sets))
        return type(self)(
            self.kernel, sets, Plan(self.plan.route, (buckets,)), checked, not planned
        )

    def embedded(self) -> Self:
        """A copy that holds the work for each set, so that later matrices do not repeat it."""
        return self if self.per_set else self.replace(per_set=_per_set(self))

    def replanned(self, kernel: Pairwise, purpose: Purpose, precomputed: Sequence = ()) -> Prepared:
        """For new hyperparameters. Grids follow the bandwidth, in the old shapes if they can."""
        plan = make_plan(kernel, [self.sets], purpose, previous=self.plan, precomputed=precomputed)
        return Prepared(kernel, self.sets, plan, self.checked)

    def _run(self, compute: Callable[..., Array], a: Prepared, b: Prepared | None) -> Array:
        """As one compiled program, unless the route works on the host or has many tiles."""
        route, xs, ys = self.plan.route, a.sets, (b or a).sets
        if is_traced((a, b)):
            return _compiled(compute, a, b)
        if route.on_host:
            return compute(a, b)
        if route.by_pairs:
            cost = structure_of(self.kernel).pair_cost(xs.capacity, ys.capacity, xs.dimension)
            if len(xs) * len(ys) * cost > tile_elements():
                # From Python, one tile is compiled whatever their number, and Ctrl-C is heard.
                return compute(a, b)
        return _compiled(compute, a, b)


def prepare(
    kernel: Pairwise,
    sets: PointSet,
    purpose: Purpose = "predict",
    *,
    others: PointSet | None = None,
    plan: Plan | None = None,
    precomputed: Sequence[np.ndarray] = (),
    progress: bool | None = None,
    counts: Sequence[int | None] = (None, None),
) -> Prepared:
    """Choose the route for a batch that `checked_batches` gave, unless there is a ``plan``.

    ``others`` are the only sets that it will meet, if those are known. `make_plan` has the rest.
    """
    if plan is None:
        batches = [sets] if others is None else [sets, others]
        plan = make_plan(
            kernel, batches, purpose, precomputed=precomputed, progress=progress, counts=counts
        )
    return Prepared(kernel, sets, plan, checked=not is_traced((kernel, sets)))


def _per_set(prepared: Prepared) -> PerSet:
    if prepared.per_set is not None:
        return prepared.per_set
    kernel, sets, (route, (buckets, *_)) = _kernel(prepared), prepared.sets, prepared.plan
    bad = buckets.overflow(sets)
    if not prepared.checked:
        # The test can skip the padding beyond each bucket.
        outside = buckets.map(kernel.domain.violated, sets, lambda n: n)
        sets = jax.vmap(kernel.domain.substitute)(sets, outside)[0]
        bad |= outside | out_of_range(kernel)
    invalid = namespace(bad).where(bad, np.nan, 0).astype(sets.dtype)
    return PerSet(route.embed(kernel, Batch(sets, buckets), prepared.unplanned), invalid)


def _kernel(prepared: Prepared) -> Pairwise:
    """Its hyperparameters in the sets' type, so that none widens a result."""
    return cast(prepared.kernel, prepared.sets.dtype)


def _cross(a: Prepared, b: Prepared | None) -> Float[Array, "a b"]:
    if b is not None and b.unplanned:
        return _cross(b, a).T
    kernel, route, rows = _kernel(a), a.plan.route, _per_set(a)
    columns = None if b is None else _per_set(b)
    values = route.cross(kernel, rows.embedded, columns and columns.embedded)
    if isinstance(route, HostRoute):
        return jax.device_put(np.sqrt(values) if needs_root(kernel) else values)
    symmetrize = b is None and not route.symmetric
    return _finish(values, rows.invalid, (columns or rows).invalid, symmetrize, needs_root(kernel))


def _diagonal(a: Prepared, _: None) -> Float[Array, "a"]:
    embedded, invalid = _per_set(a)
    return a.plan.route.diagonal(_kernel(a), embedded).astype(invalid.dtype) + invalid


@partial(jit, static_argnums=(3, 4))
def _finish(values: Array, rows: Values, columns: Values, symmetrize: bool, root: bool) -> Array:
    values = values.astype(rows.dtype)
    values = symmetrized(values) if symmetrize else values
    return (safe_sqrt(values) if root else values) + (rows[:, None] + columns)


@within_memory("The matrix of {1.kernel!r}")
@partial(jit, static_argnums=0)
def _compiled(compute: Callable[..., Array], a: Prepared, b: Prepared | None) -> Array:
    return compute(a, b)
