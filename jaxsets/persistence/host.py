"""Take a whole tile of diagram pairs to the host's solvers, and bring back each bar's partner."""

import contextlib
import threading
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxsets.persistence.assignment import (
    DIAGONAL,
    Bars,
    cheapest,
    longest_move,
    narrowest,
)
from jaxsets.sets import PointSet

#: Marks the bars whose moves do not set the bottleneck distance.
IGNORED = -2
# The solvers hold a float64 for each pair of bars: 4 GiB at this size.
MAX_PAIRS = 2**29
# Small problems are batched up to this many pairs of bars.
BATCH_ELEMENTS = 2**15
# Small problems are mostly Python, where threads lose more on the GIL than they gain.
THREADED_PAIRS = 100**2
_IN_PYTHON = threading.Lock()


class _Side(NamedTuple):
    """Diagrams ranked as equal ones agree: finite bars by length, then essential ones by birth."""

    bars: Bars
    rows: np.ndarray  #: the row that each rank came from
    finite: np.ndarray  #: how many such bars each diagram has
    essential: np.ndarray
    members: np.ndarray  #: the diagram in each pair of the tile


def partners(
    f: PointSet, g: PointSet, p: float, ground: float, *, complete: bool
) -> tuple[Int[Array, "n"], Int[Array, "m"]]:
    """For each bar of ``f`` and of ``g``, its partner's row in an optimal matching, or `DIAGONAL`.

    Unless ``complete``, the moves that cannot be the longest are `IGNORED` where p is infinite.
    """
    if f.capacity * g.capacity > MAX_PAIRS:
        raise ValueError(
            f"Diagrams of {f.capacity:,} and {g.capacity:,} rows are past the exact solvers' limit "
            f"of {MAX_PAIRS:,} pairs of bars. Drop the shortest bars, or use sliced_wasserstein."
        )
    # As integers, because a callback on a thread that is not in 64-bit mode would round floats.
    words = [
        jax.lax.bitcast_convert_type(jax.lax.stop_gradient(x.points), jnp.uint32).reshape(-1)
        for x in (f, g)
    ]
    solve = partial(_solve_tile, dtype=f.dtype, p=p, ground=ground, complete=complete)
    shape = jax.ShapeDtypeStruct((f.capacity + g.capacity,), jnp.int32)
    both = jax.pure_callback(solve, shape, *words, vmap_method="expand_dims")
    return both[: f.capacity], both[f.capacity :]


def _solve_tile(
    f: Array, g: Array, *, dtype: np.dtype, p: float, ground: float, complete: bool
) -> np.ndarray:
    sides = [np.ascontiguousarray(words).view(dtype) for words in (f, g)]
    batch = np.broadcast_shapes(*(side.shape[:-1] for side in sides))
    in_python = p == np.inf or sides[0].shape[-1] * sides[1].shape[-1] < 4 * THREADED_PAIRS
    with _IN_PYTHON if in_python else contextlib.nullcontext(), np.errstate(all="ignore"):
        a, b = (_sorted(side, batch, ground) for side in sides)
        forward, backward = _distinct_pairs(a, b, p, ground, complete)
    both = np.concatenate([_in_rows(forward, a, b), _in_rows(backward, b, a)], 1)
    return both.reshape(*batch, both.shape[1])


def _sorted(flat: np.ndarray, batch: tuple[int, ...], ground: float) -> _Side:
    # Adding 0 turns -0 into 0, so that equal diagrams have equal bytes.
    births, deaths = flat.reshape(-1, flat.shape[-1] // 2, 2).transpose(2, 0, 1).astype(float) + 0.0
    heights = (deaths / 2 - births / 2) * 2 ** (1 / ground)
    # Padding lies on the diagonal and a refused diagram is NaN, so both drop out here.
    essential = deaths == np.inf
    finite = (heights > 0) & ~essential
    rows = np.lexsort((deaths, births, np.where(finite, -heights, ~essential)))
    columns = (np.where(finite, values, 0) for values in (births, deaths, heights))
    bars = Bars(*(np.take_along_axis(values, rows, 1) for values in columns))
    members = np.broadcast_to(np.arange(len(rows)).reshape(flat.shape[:-1]), batch).ravel()
    return _Side(bars, rows, finite.sum(1), essential.sum(1), members)


def _distinct_pairs(
    a: _Side, b: _Side, p: float, ground: float, complete: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The finite bars' partners by rank. A pair that recurs, either way round, is solved once."""
    counts, seen = np.concatenate([a.finite, b.finite]), dict[bytes, int]()
    pool = np.zeros((3, len(counts), max(a.rows.shape[1], b.rows.shape[1])))
    pool[:, : len(a.rows), : a.rows.shape[1]] = a.bars
    pool[:, len(a.rows) :, : b.rows.shape[1]] = b.bars
    names = np.array([seen.setdefault(pool[:2, i].tobytes(), i) for i in range(len(counts))], int)
    left, right = names[a.members], names[len(a.rows) + b.members]
    codes = np.minimum(left, right) * len(counts) + np.maximum(left, right)
    codes, which = np.unique(codes, return_inverse=True)
    first, second = np.divmod(codes, len(counts))

    ranks = np.full((len(codes), 2, pool.shape[2]), DIAGONAL, np.int32)
    equal, index = first == second, np.arange(pool.shape[2])
    ranks[equal] = np.where(index < counts[first[equal], None, None], index, DIAGONAL)
    todo = np.flatnonzero(~equal & (counts[first] > 0) & (counts[second] > 0))
    if p == np.inf:
        for k in todo.tolist():
            f, g = (Bars(*pool[:, i, : counts[i]]) for i in (first[k], second[k]))
            _bottleneck(f, g, ground, complete, ranks[k])
    else:
        step = 1 + BATCH_ELEMENTS // max(counts.max(initial=0), 1) ** 2
        for start in range(0, len(todo), step):
            some = todo[start : start + step]
            f, g = (Bars(*pool[:, i, : counts[i].max()]) for i in (first[some], second[some]))
            forward = cheapest(f, g, p, ground)
            pairs, rows = np.nonzero(forward != DIAGONAL)
            columns = forward[pairs, rows]
            ranks[some[pairs], 0, rows], ranks[some[pairs], 1, columns] = columns, rows
    turned = (left > right).astype(int)
    return ranks[which, turned, : a.rows.shape[1]], ranks[which, 1 - turned, : b.rows.shape[1]]


def _bottleneck(f: Bars, g: Bars, ground: float, complete: bool, ranks: np.ndarray) -> None:
    """Write the partners of both diagrams into ``ranks``."""
    if complete:
        rows, columns = narrowest(f, g, ground)
        ranks[0, rows], ranks[1, columns] = columns, rows
        return
    _, row, column = longest_move(f, g, ground)
    ranks[0, : len(f.heights)] = ranks[1, : len(g.heights)] = IGNORED
    if row != DIAGONAL:
        ranks[0, row] = column
    if column != DIAGONAL:
        ranks[1, column] = row


def _in_rows(ranks: np.ndarray, own: _Side, other: _Side) -> np.ndarray:
    """From ranks to the diagrams' own rows, with the essential bars matched in order of birth."""
    mine, theirs = own.members[:, None], other.members[:, None]
    if own.essential.any():
        places = np.arange(ranks.shape[1]) - own.finite[mine]
        matched = (places >= 0) & (
            places < np.minimum(own.essential[mine], other.essential[theirs])
        )
        ranks = np.where(matched, other.finite[theirs] + places, ranks)
    result = np.empty(ranks.shape, np.int32)
    rows = np.where(ranks < 0, ranks, other.rows[theirs, np.maximum(ranks, 0)])
    np.put_along_axis(result, own.rows[own.members], rows, 1)
    return result
