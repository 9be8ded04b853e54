"""Exact solvers that run on the host in float64, on one pair or on many."""

import itertools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsets.core.limits import ALWAYS_FITS, check_memory, host_room
from jaxsets.core.sets import PointSet
from jaxsets.core.threads import threaded_map

#: The row of a point that is not there, as when a bar moves to the diagonal.
NOWHERE = -1
# Threads trade the GIL at each NumPy call, so they pay only from this many pairs of points on.
THREADED_PAIRS = 70**2
# A thread takes about this many pairs of points at a time, and Ctrl-C is heard in between.
PAIRS_PER_CHUNK = 2**17
# A pair of smaller sets takes as long as one of this size.
LEAST_SIZE = 256


class Flows(NamedTuple):
    """``flows`` of mass from the ``rows`` of one set to the ``columns`` of another."""

    rows: Any
    columns: Any
    flows: Any = 1.0
    #: For each set, the derivative of the cost in each point's mass.
    potentials: tuple[Any, Any] = (0.0, 0.0)

    def turned(self) -> Flows:
        return Flows(self.columns, self.rows, self.flows, self.potentials[::-1])


class Solver:
    """A symmetric problem on two sets, which reach it in float64 and without padding."""

    #: The most pairs of points that memory allows, and what to do beyond that.
    limit: float = math.inf
    advice = ""
    #: The pairs of points from which `values`, and `flows`, mostly run outside Python.
    threaded_from: tuple[float, float] = THREADED_PAIRS, THREADED_PAIRS
    #: The memory that it takes for each pair of points.
    bytes_per_pair = 0
    #: `values` gets about this many pairs of points at once, which should stay in the cache.
    pairs_per_run = 2**15

    def prepare(self, points: np.ndarray, weights: np.ndarray | None) -> Any:
        """The work for one set. Weights that are all equal come as None."""
        raise NotImplementedError

    def value(self, a: Any, b: Any) -> float:
        """The distance or similarity of two prepared sets."""
        raise NotImplementedError

    def values(self, a: Any, others: list[Any]) -> Any:
        """`value` against each of several sets, of which the last is the largest."""
        return [self.value(a, b) for b in others]

    def flows(self, a: Any, b: Any) -> Flows | None:
        """What attains `value`, in at most as many moves as both sets have points."""
        raise NotImplementedError

    def accepts(self, sets: Sequence[PointSet]) -> bool:
        """Whether these concrete sets or batches should come here, rather than go to JAX."""
        return True

    @property
    def in_range(self) -> bool:
        """Whether its parameters are valid. Only a trace lets others get this far."""
        return True

    def check_size(self, n: int, m: int) -> None:
        """Refuse a pair of sets with so many points."""
        if n * m > self.limit:
            raise ValueError(
                f"Sets of {n:,} and {m:,} rows are past the limit of {self.limit:,} pairs of "
                f"points for an exact solver. {self.advice}"
            )
        if (size := self.bytes_per_pair * n * m) > ALWAYS_FITS:
            request = f"An exact solver on sets of {n:,} and {m:,} rows"
            check_memory(size, request, self.advice, on_host=True)

    @np.errstate(all="ignore")
    def prepare_all(self, *batches: PointSet) -> tuple[list[Any], np.ndarray]:
        """`prepare` of each set of these concrete batches in turn, and their numbers of points."""
        sets = [x for batch in batches for x in _unpadded(batch)]
        return [self.prepare(*x) for x in sets], np.array([len(points) for points, _ in sets], int)

    def of_pairs(self, x: PointSet, y: PointSet) -> np.ndarray:
        """`value` for two concrete sets, or for batches that broadcast."""
        sets, counts = self.prepare_all(x, y)
        if not (x.batch_shape or y.batch_shape):
            self.check_size(*counts.tolist())
            with np.errstate(all="ignore"):
                return np.asarray(self.value(*sets))
        first, second = np.split(np.arange(len(sets)), [math.prod(x.batch_shape)])
        rows, columns = np.broadcast_arrays(
            first.reshape(x.batch_shape), second.reshape(y.batch_shape)
        )
        pairs = SetPairs(sets, counts, rows.ravel(), columns.ravel())
        return self.all_values(pairs).reshape(rows.shape)

    def all_values(self, pairs: SetPairs, done: Callable[[int], Any] = int) -> np.ndarray:
        """`value` for each pair. ``done`` hears how many more are finished."""
        if not len(pairs.rows):
            return np.zeros(0)
        self.check_size(*pairs.largest)
        order = np.lexsort((pairs.counts[pairs.columns], pairs.rows))
        rows, columns, sizes = pairs.rows[order], pairs.columns[order], pairs.sizes[order]
        filled = np.diff(np.cumsum(sizes) // self.pairs_per_run, prepend=0)
        starts = np.flatnonzero(np.diff(rows, prepend=-1) | filled)

        def solve(start: int, stop: int) -> Any:
            others = [pairs.sets[j] for j in columns[start:stop].tolist()]
            return self.values(pairs.sets[rows[start]], others)

        tasks = list(itertools.pairwise([*starts.tolist(), len(rows)]))
        values = np.empty(len(rows))
        results = self._each(solve, tasks, sizes, self.threaded_from[0])
        for (start, stop), found in zip(tasks, results, strict=True):
            values[order[start:stop]] = found
            done(stop - start)
        return values

    def all_flows(self, pairs: SetPairs) -> list[Flows | None]:
        """`flows` for each pair."""
        indices = zip(pairs.rows, pairs.columns, strict=True)
        tasks = [(pairs.sets[i], pairs.sets[j]) for i, j in indices]
        return list(self._each(self.flows, tasks, pairs.sizes, self.threaded_from[1]))

    def _each(self, fn: Callable, tasks: list, sizes: np.ndarray, threaded_from: float) -> Iterator:
        """``fn(*task)`` for each task. Between them they hold pairs of these ``sizes``."""

        def solve(start: int) -> list:
            with np.errstate(all="ignore"):
                return list(itertools.starmap(fn, tasks[start : start + step]))

        work, threads = int(sizes.sum()), os.process_cpu_count() or 1
        if work < PAIRS_PER_CHUNK or work < threaded_from * len(sizes):
            threads = 1
        elif threads * (need := self.bytes_per_pair * int(sizes.max())) > ALWAYS_FITS:
            threads = int(np.clip(host_room() // (2 * need), 1, threads))
        step = max(len(tasks) // max(work // PAIRS_PER_CHUNK, 4 * threads), 1)
        starts = range(0, len(tasks), step)
        return itertools.chain.from_iterable(threaded_map(solve, starts, threads))


class SetPairs(NamedTuple):
    """Prepared sets with their numbers of points, and the indices of those to compare."""

    sets: Sequence[Any]
    counts: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    @property
    def largest(self) -> tuple[int, int]:
        """The numbers of points in the pair that has the most pairs of them."""
        at = self.sizes.argmax()
        return int(self.counts[self.rows[at]]), int(self.counts[self.columns[at]])

    @property
    def sizes(self) -> np.ndarray:
        return np.maximum(self.counts[self.rows] * self.counts[self.columns], LEAST_SIZE)


def _unpadded(sets: PointSet) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Each set in float64 and without padding. Weights that are all equal come as None."""
    shape = math.prod(sets.batch_shape), sets.capacity
    points = np.asarray(sets.points).reshape(*shape, sets.dimension)
    weights = np.asarray(sets.weights).reshape(shape)
    found = []
    for x, masses in zip(points, weights, strict=True):
        live = masses.nonzero()[0]
        masses = masses[live].astype(float)
        equal = not np.count_nonzero(masses != masses[:1])
        found.append((x.take(live, 0).astype(float), None if equal else masses))
    return found
