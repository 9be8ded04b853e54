"""Exact solvers that run on the host in float64, on one pair or on many."""

import itertools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from jaxsets.core.limits import ALWAYS_FITS, check_memory, host_room
from jaxsets.core.numerics import floating_type
from jaxsets.core.sets import PointSet
from jaxsets.core.threads import threaded_map

#: The row of a point that is not there, as when a bar moves to the diagonal.
NOWHERE = -1
# Threads trade the GIL at each NumPy call, so they pay only from this many pairs of points on.
THREADED_PAIRS = 70**2
# A thread takes about this many pairs of points at a time, and Ctrl-C is heard in between.
PAIRS_PER_CHUNK = 2**17
# One set meets others up to this many pairs of points at once, which stay in the cache.
PAIRS_PER_RUN = 2**15
# A pair of smaller sets takes as long as one of this size.
LEAST_SIZE = 256

#: The finished value for one concrete pair, or None where it declines. For sorting and matching
#: NumPy is quicker than XLA, and it compiles nothing.
type Shortcut = Callable[[PointSet, PointSet], float | None]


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
    #: The pairs of points from which `values`, and `moves`, mostly run outside Python.
    threaded_from: tuple[float, float] = THREADED_PAIRS, THREADED_PAIRS
    #: The memory that it takes for each pair of points.
    bytes_per_pair = 0

    def prepare(self, points: np.ndarray, weights: np.ndarray | None) -> Any:
        """The work for one set that is `unpadded`."""
        raise NotImplementedError

    def value(self, a: Any, b: Any) -> float:
        """The distance or similarity of two prepared sets."""
        raise NotImplementedError

    def values(self, a: Any, others: list[Any]) -> Any:
        """`value` against each of several sets, of which the last is the largest."""
        return [self.value(a, b) for b in others]

    def moves(self, a: Any, b: Any) -> Flows | None:
        """What attains `value`, in at most as many moves as both sets have points."""
        raise NotImplementedError

    @property
    def available(self) -> bool:
        """Whether concrete sets should come here. If not, `compare` has a way of its own."""
        return True

    @property
    def in_range(self) -> bool:
        """Whether its parameters are valid. Only a trace lets others get this far."""
        return True

    def check_size(self, n: int, m: int) -> None:
        if n * m > self.limit:
            raise ValueError(
                f"Sets of {n:,} and {m:,} rows are past the limit of {self.limit:,} pairs of "
                f"points for an exact solver. {self.advice}"
            )
        if (size := self.bytes_per_pair * n * m) > ALWAYS_FITS:
            request = f"An exact solver on sets of {n:,} and {m:,} rows"
            check_memory(size, request, self.advice, on_host=True)

    def of_pair(self, x: PointSet, y: PointSet) -> float | None:
        """`value` for two concrete, valid sets, if it is `available`."""
        if not self.available:
            return None
        a, b = unpadded(x), unpadded(y)
        self.check_size(len(a[0]), len(b[0]))
        return self.value(self.prepare(*a), self.prepare(*b))

    def all_values(self, pairs: Pairs, done: Callable[[int], Any] = int) -> np.ndarray:
        """`value` for each pair. ``done`` hears how many more are finished."""
        order = np.lexsort((pairs.counts[pairs.columns], pairs.rows))
        rows, columns, sizes = pairs.rows[order], pairs.columns[order], pairs.sizes[order]
        filled = np.diff(np.cumsum(sizes) // PAIRS_PER_RUN, prepend=0)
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

    def all_flows(self, pairs: Pairs) -> list[Flows | None]:
        """`moves` for each pair."""
        indices = zip(pairs.rows, pairs.columns, strict=True)
        tasks = [(pairs.sets[i], pairs.sets[j]) for i, j in indices]
        return list(self._each(self.moves, tasks, pairs.sizes, self.threaded_from[1]))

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


class Pairs(NamedTuple):
    """Prepared sets with their numbers of points, and the indices of those to compare."""

    sets: Sequence[Any]
    counts: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.maximum(self.counts[self.rows] * self.counts[self.columns], LEAST_SIZE)


def unpadded(x: PointSet) -> tuple[np.ndarray, np.ndarray | None]:
    """One concrete set in float64 and without padding. Weights that are all equal come as None."""
    points, weights = np.asarray(x.points, float), np.asarray(x.weights)
    if weights.strides == (0,) and weights.size and weights[0]:  # One number, broadcast.
        return points, None
    live = weights != 0
    points, weights = points[live], weights[live].astype(float)
    return points, weights if np.count_nonzero(weights != weights[:1]) else None


def by_solver(make: Callable[..., Solver]) -> Callable[..., Shortcut]:
    """From the arguments of ``make`` to its solver's `Shortcut`."""
    return lambda **arguments: make(**arguments).of_pair


@np.errstate(all="ignore")
def by_shortcut(fn: Shortcut, x: PointSet, y: PointSet) -> Array | None:
    """What ``fn`` gives, as an array."""
    value = fn(x, y)
    return None if value is None else _as_array(floating_type(x.dtype, y.dtype).type(value))


# Four times as quick as jax.device_put.
_as_array = jax.jit(lambda value: value)
