"""Reach a solver on the host from a trace."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.numerics import Values
from jaxsets.core.sets import PointSet
from jaxsets.ops.derivatives import sparse_jvp
from jaxsets.ops.solvers import NOWHERE, Flows, SetPairs, Solver


def solved_value(
    make: Callable[..., Solver],
    from_moves: Callable[..., Float[Array, ""]],
    x: PointSet,
    y: PointSet,
    *parameters: ArrayLike,
    power: int = 1,
) -> Float[Array, ""]:
    """A power of the `value` of the solver ``make(*parameters)``. Invalid input gives NaN.

    Only derivatives need the moves, so they come from ``from_moves(x, y, *parameters)``, which
    computes the same number.
    """

    @jax.custom_jvp
    def value(x: PointSet, y: PointSet, *parameters: Array) -> Array:
        return _ask(functools.partial(_values, power), (1,), make, x, y, parameters)[0]

    value.defjvp(functools.partial(sparse_jvp, from_moves), symbolic_zeros=True)
    return value(x, y, *(jnp.asarray(number, x.dtype) for number in parameters))


def solved_flows(
    make: Callable[..., Solver], x: PointSet, y: PointSet, *parameters: ArrayLike
) -> Flows:
    """The moves of the solver ``make(*parameters)``, as constants.

    Spare moves have no flow and lead from `NOWHERE` to `NOWHERE`. Invalid input has only those.
    """
    shape = 4, x.capacity + y.capacity
    rows, columns, flows, potentials = _ask(_moves, shape, make, x, y, parameters)
    sides = potentials[: x.capacity], potentials[x.capacity :]
    return Flows(rows.astype(jnp.int32), columns.astype(jnp.int32), flows, sides)


def as_words(numbers: Values) -> Array:
    """On a new last axis. A callback's thread may not be in the caller's 64-bit mode."""
    words = jax.lax.bitcast_convert_type(numbers, jnp.uint32)
    return words.reshape(*numbers.shape, numbers.dtype.itemsize // 4)


def _ask(
    answer: Callable, shape: tuple[int, ...], make: Any, x: PointSet, y: PointSet, parameters: Any
) -> Array:
    make(*parameters).check_size(x.capacity, y.capacity)
    dtype = np.dtype(x.dtype)
    numbers = [jnp.asarray(number, dtype).reshape(1, -1) for number in parameters]
    tables = jax.lax.stop_gradient(
        [*(jnp.column_stack([z.points, z.weights]) for z in (x, y)), *numbers]
    )
    words = [as_words(table).reshape(len(table), -1) for table in tables]
    result = jax.ShapeDtypeStruct((*shape, 2) if dtype.itemsize == 8 else shape, jnp.uint32)

    def solve(*words: Array) -> np.ndarray:
        tables = [np.ascontiguousarray(w).view(dtype) for w in words]
        batch = np.broadcast_shapes(*(table.shape[:-2] for table in tables))
        answers = np.empty((np.prod(batch, dtype=int), *shape), dtype)
        sets, indices = _distinct(tables[:2], batch)
        with np.errstate(all="ignore"):
            for where, solver in _solvers(make, tables[2:], batch):
                answers[where] = answer(solver, _Tile(solver, sets, [i[where] for i in indices]))
        return answers.view(np.uint32).reshape(*batch, *result.shape)

    found = jax.pure_callback(solve, result, *words, vmap_method="expand_dims")
    return jax.lax.bitcast_convert_type(found, dtype)


def _solvers(make: Any, numbers: list[np.ndarray], batch: tuple[int, ...]) -> list[tuple]:
    """For each distinct set of parameters in a batch: which pairs have it, and its solver."""
    distinct = [_distinct([table], batch) for table in numbers]
    codes = np.zeros(np.prod(batch, dtype=int), int)
    for tables, [indices] in distinct:
        codes = codes * len(tables) + indices
    places = [np.flatnonzero(codes == code) for code in np.unique(codes)]
    return [
        (where, make(*(t[i[where[0]]].astype(float).squeeze() for t, [i] in distinct)))
        for where in places
    ]


def _distinct(stacks: list[np.ndarray], batch: tuple[int, ...]) -> tuple[list, list[np.ndarray]]:
    """The different tables within these stacks, and for each stack which of them each pair has."""
    seen: dict[bytes, tuple[int, np.ndarray]] = {}
    indices = []
    for stack in stacks:
        tables = stack.reshape(-1, *stack.shape[-2:])
        own = [seen.setdefault(table.tobytes(), (len(seen), table))[0] for table in tables]
        indices.append(np.broadcast_to(np.reshape(own, stack.shape[:-2]), batch).ravel())
    return [table for _, table in seen.values()], indices


class _Tile:
    """The pairs that ``vmap`` has gathered. One that recurs, either way round, is solved once."""

    def __init__(self, solver: Solver, every: list[np.ndarray], indices: list[np.ndarray]) -> None:
        used, among_used = np.unique(np.concatenate(indices), return_inverse=True)
        tables = [every[i] for i in used]
        self.left, self.right = among_used.reshape(2, -1)
        self.capacities = [len(every[side[0]]) for side in indices]
        self.live = [table[:, -1].nonzero()[0] for table in tables]
        valid = np.array([not np.isnan(table).any() for table in tables]) & solver.in_range
        self.valid = valid[self.left] & valid[self.right]
        low, high = np.sort([self.left, self.right], 0)[:, self.valid]
        #: For each valid pair, its place among those that are solved.
        codes, self.places = np.unique(low * len(tables) + high, return_inverse=True)
        sets = (PointSet.unchecked(table[:, :-1], table[:, -1]) for table in tables)
        self.pairs = SetPairs(*solver.prepare_all(*sets), *divmod(codes, len(tables)))


def _values(power: int, solver: Solver, tile: _Tile) -> np.ndarray:
    answers = np.full((len(tile.valid), 1), np.nan)
    answers[tile.valid, 0] = solver.all_values(tile.pairs)[tile.places] ** power
    return answers


def _moves(solver: Solver, tile: _Tile) -> np.ndarray:
    n, solved = tile.capacities[0], solver.all_flows(tile.pairs)
    answers = np.zeros((len(tile.valid), 4, sum(tile.capacities)))
    answers[:, :2] = NOWHERE
    rows = [np.concatenate([live, [NOWHERE]]) for live in tile.live]
    [valid] = tile.valid.nonzero()
    for k, i, j, place in np.c_[valid, tile.left[valid], tile.right[valid], tile.places].tolist():
        if (moves := solved[place]) is not None:
            moves = moves if i <= j else moves.turned()
            used = answers[k, :3, : len(moves.rows)]
            used[0], used[1], used[2] = rows[i][moves.rows], rows[j][moves.columns], moves.flows
            if type(moves.potentials[0]) is np.ndarray:
                answers[k, 3, tile.live[i]], answers[k, 3, n + tile.live[j]] = moves.potentials
    return answers
