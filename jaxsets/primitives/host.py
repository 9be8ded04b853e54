"""Exact solvers that run on the host in float64: directly, or from a trace by a callback."""

import functools
import itertools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jaxsets.limits import ALWAYS_FITS, check_memory, host_room
from jaxsets.numerics import floating_type, is_traced
from jaxsets.sets import PointSet
from jaxsets.threads import threaded_map

#: The row of a point that is not there, as when a bar moves to the diagonal.
NOWHERE = -1
# Threads trade the GIL at each NumPy call, so they pay only from this many pairs of points on.
THREADED_PAIRS = 70**2
# A thread takes about this many pairs of points at a time, and Ctrl-C is heard in between.
PAIRS_PER_CHUNK = 2**17


class Moves(NamedTuple):
    """``flows`` of mass from the ``rows`` of one set to the ``columns`` of another."""

    rows: Any
    columns: Any
    flows: Any = 1.0
    #: For each set, the derivative of the cost in each point's mass.
    potentials: tuple[Any, Any] = (0.0, 0.0)

    def turned(self) -> "Moves":
        return Moves(self.columns, self.rows, self.flows, self.potentials[::-1])


class Solver:
    """A symmetric problem on two sets, which reach it in float64 and without padding."""

    #: The most pairs of points that memory allows, and what to do beyond that.
    limit: float = math.inf
    advice = ""
    #: Whether most of its time is spent outside Python.
    releases_gil = True
    #: The memory that it takes for each pair of points.
    bytes_per_pair = 0

    def prepare(self, points: np.ndarray, weights: np.ndarray) -> Any:
        """The work for one set."""
        raise NotImplementedError

    def value(self, a: Any, b: Any) -> float:
        """The distance or similarity of two prepared sets."""
        raise NotImplementedError

    def moves(self, a: Any, b: Any) -> Moves | None:
        """What attains `value`, in at most as many moves as both sets have points."""
        raise NotImplementedError

    def suits(self, pairs: int, size: float) -> bool:
        """Whether it is the best way to so many concrete pairs, each of ``size`` point pairs."""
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
        """`value` for two concrete, valid sets, if it `suits` them."""
        if not self.suits(1, x.capacity * y.capacity):
            return None
        a, b = unpadded(x), unpadded(y)
        self.check_size(len(a[0]), len(b[0]))
        return self.value(self.prepare(*a), self.prepare(*b))

    def each(self, fn: Callable[..., Any], tasks: Sequence[Any], size: float) -> Iterator[list]:
        """``fn(*task)`` in chunks, for tasks of about ``size`` pairs of points."""

        def solve(start: int) -> list:
            with np.errstate(all="ignore"):
                return list(itertools.starmap(fn, tasks[start : start + step]))

        step = 1 + int(PAIRS_PER_CHUNK // max(size, 256))
        starts = range(0, len(tasks), step)
        if not (self.releases_gil and size >= THREADED_PAIRS and len(starts) > 1):
            yield from map(solve, starts)
            return
        threads = os.cpu_count() or 1
        if threads * self.bytes_per_pair * size > ALWAYS_FITS:
            threads = int(np.clip(host_room() // (2 * self.bytes_per_pair * size), 1, threads))
        yield from threaded_map(solve, starts, threads)


def unpadded(x: PointSet) -> tuple[np.ndarray, np.ndarray]:
    """The points and weights of one concrete set in float64, without the padding."""
    points, weights = np.asarray(x.points, float), np.asarray(x.weights, float)
    if np.count_nonzero(weights) == len(weights):
        return points, weights
    return points[weights != 0], weights[weights != 0]


def by_solver(make: Callable[..., Solver]) -> Callable[..., float | None]:
    """A function of two concrete sets, and of the arguments of ``make``."""
    return lambda x, y, **arguments: make(**arguments).of_pair(x, y)


def by_shortcut(fn: Callable[..., float | None], given: list[PointSet], power: int = 1) -> Any:
    """A power of what ``fn`` gives for one concrete pair; None for other sets, or if it declines.

    For sorting and matching NumPy is quicker than a call to XLA, and it compiles nothing.
    """
    x, y = given
    arrays = x.points, y.points, x.weights, y.weights
    if arrays[0].ndim > 2 or arrays[1].ndim > 2 or is_traced(arrays):
        return None
    with np.errstate(all="ignore"):
        if (value := fn(x, y)) is None:
            return None
        return _as_array(floating_type(x.dtype, y.dtype).type(np.float64(value) ** power))


# Four times as quick as jax.device_put.
_as_array = jax.jit(lambda value: value)


def solve_on_host(
    make: Callable[..., Solver], x: PointSet, y: PointSet, *parameters: ArrayLike
) -> Moves:
    """The moves of the solver ``make(*parameters)``, as constants, for sets that may be traced.

    Spare moves have no flow and lead from `NOWHERE` to `NOWHERE`. Invalid input has only those.
    """
    make(*parameters).check_size(x.capacity, y.capacity)
    dtype, count = np.dtype(x.dtype), x.capacity + y.capacity
    numbers = [jnp.asarray(number, dtype).reshape(1, -1) for number in parameters]
    tables = jax.lax.stop_gradient(
        [*(jnp.column_stack([z.points, z.weights]) for z in (x, y)), *numbers]
    )
    # As 32-bit words, because the callback's thread may not be in the caller's 64-bit mode.
    words = [jax.lax.bitcast_convert_type(t, jnp.uint32).reshape(len(t), -1) for t in tables]
    result = jax.ShapeDtypeStruct((4, count * dtype.itemsize // 4), jnp.uint32)
    solve = functools.partial(_solve_tile, make, dtype)
    answer = jax.pure_callback(solve, result, *words, vmap_method="expand_dims")
    answer = answer.reshape(4, count, 2) if dtype.itemsize == 8 else answer
    rows, columns, flows, potentials = jax.lax.bitcast_convert_type(answer, dtype)
    sides = potentials[: x.capacity], potentials[x.capacity :]
    return Moves(rows.astype(jnp.int32), columns.astype(jnp.int32), flows, sides)


def _solve_tile(make: Callable[..., Solver], dtype: np.dtype, *words: Array) -> np.ndarray:
    """The pairs that ``vmap`` has gathered. One that recurs, either way round, is solved once."""
    tables = [np.ascontiguousarray(w).view(dtype) for w in words]
    batch = np.broadcast_shapes(*(table.shape[:-2] for table in tables))
    n, m, width = tables[0].shape[-2], *tables[1].shape[-2:]
    pairs = list(zip(*(np.broadcast_to(_as_bytes(t), batch).flat for t in tables), strict=True))

    @functools.cache
    def solver(*numbers: bytes) -> Solver:
        return make(*(np.frombuffer(number, dtype).astype(float).squeeze() for number in numbers))

    @functools.cache
    def prepared(key: bytes, *numbers: bytes) -> Any:
        table = np.frombuffer(key, dtype).reshape(-1, width)
        x = PointSet.unchecked(table[:, :-1], table[:, -1])
        return solver(*numbers).prepare(*unpadded(x)), np.isnan(table).any()

    @functools.cache
    def places(key: bytes) -> np.ndarray:
        return np.append(np.flatnonzero(np.frombuffer(key, dtype)[width - 1 :: width]), NOWHERE)

    def solve(first: bytes, second: bytes, *numbers: bytes) -> Moves | None:
        (a, bad_a), (b, bad_b) = prepared(first, *numbers), prepared(second, *numbers)
        return None if bad_a or bad_b else solver(*numbers).moves(a, b)

    names = [pair if pair[0] <= pair[1] else (pair[1], pair[0], *pair[2:]) for pair in pairs]
    tasks = list(dict.fromkeys(names))
    chunks = solver(*tasks[0][2:]).each(solve, tasks, n * m / 2) if tasks else ()
    solved = dict(zip(tasks, itertools.chain.from_iterable(chunks), strict=True))

    answers = np.zeros((len(pairs), 4, n + m), dtype)
    answers[:, :2] = NOWHERE
    for answer, pair, name in zip(answers, pairs, names, strict=True):
        if (moves := solved[name]) is not None:
            moves, left, right = moves if pair is name else moves.turned(), *map(places, pair[:2])
            used = answer[:3, : len(moves.rows)]
            used[0], used[1], used[2] = left[moves.rows], right[moves.columns], moves.flows
            if np.ndim(moves.potentials[0]):
                answer[3, left[:-1]], answer[3, n + right[:-1]] = moves.potentials
    return answers.reshape(*batch, 4, n + m).view(np.uint32)


def _as_bytes(tables: np.ndarray) -> np.ndarray:
    keys = np.empty(tables.shape[:-2], object)
    keys.ravel()[:] = [table.tobytes() for table in tables.reshape(-1, *tables.shape[-2:])]
    return keys
