"""Groups of sets of similar size, so that small sets do not pay for the padding of large ones."""

from collections.abc import Callable
from itertools import combinations

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jaxsets.core.numerics import is_traced, known, namespace, round_up_size
from jaxsets.core.parameters import Module, static
from jaxsets.core.sets import PointSet
from jaxsets.ops.batching import map_in_chunks
from jaxsets.pairwise import Pairwise
from jaxsets.pairwise.base import structure_of

# Each further bucket compiles more, so it must save a share of the work and this much of it:
# pairs of points where the sets are compared in tiles, and else points.
WORTHWHILE_PAIRS = (2e7, 1e8)
WORTHWHILE_POINTS = (2e5, 1e6)
# Where a pair's cost grows less than quadratically, padding takes far less time than it suggests.
WORTHWHILE_MERGES = (4e8, 2e9)
WORTHWHILE_SHARE = 0.25
# A traced program holds code for each pair of buckets, and compiling that takes memory.
WORTHWHILE_TRACED_SHARE = 0.4
# Up to this many points in a batch, padding costs less than a further shape to compile.
FEW_POINTS = 2**12


class Buckets(Module):
    """The rows of a batch in each bucket, and the number of points that each bucket keeps."""

    members: tuple[Int[np.ndarray, "_"], ...]
    capacities: tuple[int, ...] = static()
    #: Rows from here on only round up the batch's length, and a route may give them any values.
    fillers_from: Int[np.ndarray, ""] | None = None

    def groups(self, sets: PointSet | list[PointSet]) -> list[PointSet]:
        """The sets of each bucket. A list is those already."""
        if isinstance(sets, list):
            return sets
        xp = namespace((self, sets))
        sets = jax.tree.map(xp.asarray, sets)
        if len(self.members) == 1:
            return [sets.resized(self.capacities[0])]
        return [
            jax.tree.map(lambda leaf, rows=rows: leaf[rows], sets.resized(capacity))
            for rows, capacity in zip(self.members, self.capacities, strict=True)
        ]

    def needed(self) -> list[int]:
        """How many of each bucket's first rows are surely not fillers."""
        if self.fillers_from is None or is_traced(self):
            return [len(rows) for rows in self.members]
        return [max(int((rows < self.fillers_from).sum()), 1) for rows in self.members]

    def positions(self) -> Int[np.ndarray, "sets"]:
        """Where each row of the batch lies among the joined buckets."""
        xp = namespace(self)
        return xp.argsort(xp.concatenate(self.members))

    def map[R](self, fn: Callable[[PointSet], R], sets: PointSet, cost: Callable[[int], int]) -> R:
        """``vmap(fn)(sets)`` for results whose shape does not depend on the capacity."""
        results = [map_in_chunks(fn, group, cost(group.capacity)) for group in self.groups(sets)]
        if len(results) == 1:
            return results[0]
        return jax.tree.map(lambda *parts: jnp.concatenate(parts)[self.positions()], *results)

    def overflow(self, sets: PointSet) -> Bool[Array, "sets"]:
        """The sets with more points than their bucket keeps, as a stale plan would have it."""
        xp = namespace((self, sets))
        lost = [
            (xp.asarray(sets.weights)[:, capacity:] != 0).any(1)[rows]
            for rows, capacity in zip(self.members, self.capacities, strict=True)
        ]
        return lost[0] if len(lost) == 1 else xp.concatenate(lost)[self.positions()]


def extents(kernel: Pairwise, sets: PointSet) -> Int[np.ndarray, "sets"]:
    """The capacity that each set needs. Where a trace hides the weights, that is the batch's."""
    weights = known(sets.weights)
    if weights is None or not structure_of(kernel).allows_padding or not sets.capacity:
        return np.full(len(sets), max(sets.capacity, 1))
    live = weights != 0
    last = np.where(live.any(1), sets.capacity - live[:, ::-1].argmax(1), 1)
    fine = live.size > FEW_POINTS
    rounded = np.array([round_up_size(size, fine=fine) for size in last.tolist()], int)
    return np.minimum(rounded, sets.capacity) if is_traced(sets) else rounded


def buckets_by_size(kernel: Pairwise, sets: PointSet) -> Buckets:
    """The buckets for work that each set needs alone."""
    return partition(extents(kernel, sets), None)


def partition(
    sizes: Int[np.ndarray, "sets"],
    cost: Callable[[int, int], int] | None,
    fillers_from: int | None = None,
    traced: bool = False,
) -> Buckets:
    """The few buckets that save most of the pairs' ``cost``; if that is all one, most points."""
    start = None if fillers_from is None else np.array(fillers_from)
    in_tiles, smallest, largest = cost is not None, int(sizes.min()), int(sizes.max())
    if cost and cost(smallest, smallest) == cost(largest, largest):
        cost = None
    if smallest == largest or (not cost and len(sizes) * largest < WORTHWHILE_POINTS[0]):
        return Buckets((np.arange(len(sizes)),), (largest,), start)
    distinct, counts = np.unique(sizes[:fillers_from], return_counts=True)
    below = np.cumsum(counts)
    loads = [np.sqrt(cost(int(n), int(n))) if cost else float(n) for n in distinct]

    def work(cuts: tuple[int, ...]) -> float:
        members = np.diff([0, *below[list(cuts)]])
        total = sum(count * loads[cut] for count, cut in zip(members, cuts, strict=True))
        return total**2 / 2 if cost else total

    best: tuple[int, ...] = (len(distinct) - 1,)
    share = WORTHWHILE_TRACED_SHARE if traced and cost else WORTHWHILE_SHARE
    savings = WORTHWHILE_POINTS
    if cost:
        quadratic = cost(2 * largest, 2 * largest) > 3 * cost(largest, largest)
        savings = WORTHWHILE_PAIRS if quadratic else WORTHWHILE_MERGES
    for extra, worthwhile in enumerate(savings, 1):
        if work(best) < worthwhile:
            break
        choices = ((*cuts, best[-1]) for cuts in combinations(range(best[-1]), extra))
        finer = min(choices, key=work, default=best)
        if work(best) - work(finer) >= max(worthwhile, share * work(best)):
            best = finer
    capacities = distinct[list(best)]
    labels = np.searchsorted(capacities, sizes)
    if not in_tiles and len(best) > 1:
        labels = _with_round_counts(labels)
    members = tuple(np.flatnonzero(labels == label) for label in np.unique(labels))
    return Buckets(members, tuple(map(int, capacities[np.unique(labels)])), start)


def _with_round_counts(labels: Int[np.ndarray, "sets"]) -> Int[np.ndarray, "sets"]:
    """Move sets up until the larger buckets' counts are round, since one program holds them all."""
    order, labels = np.argsort(-labels, kind="stable"), labels.copy()
    for label in range(labels.max(), 0, -1):
        rows = order[: round_up_size(np.count_nonzero(labels >= label))]
        labels[rows] = np.maximum(labels[rows], label)
    return labels
