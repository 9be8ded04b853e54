"""Take a whole tile of diagram pairs to the host's solvers, and bring back each bar's partner."""

import contextlib
import threading
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxsets.persistence.assignment import DIAGONAL, Bars, cheapest, longest_move, narrowest
from jaxsets.sets import PointSet

#: Marks the bars whose moves do not set the bottleneck distance.
IGNORED = -2
# The solvers hold a float64 for each pair of bars: 4 GiB at this size.
MAX_PAIRS = 2**29
# Small problems are mostly Python, where threads lose more on the GIL than they gain.
THREADED_PAIRS = 100**2
_IN_PYTHON = threading.Lock()


class _Diagram(NamedTuple):
    """Bars in an order that equal diagrams share, and the rows that they came from."""

    bars: Bars
    finite: np.ndarray
    essential: np.ndarray
    key: bytes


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
    n, m = (side.shape[-1] // 2 for side in sides)
    batch = np.broadcast_shapes(*(side.shape[:-1] for side in sides))
    only_longest = p == np.inf and not complete
    result = np.full((*batch, n + m), DIAGONAL, np.int32)
    solved: dict[tuple[bytes, bytes], tuple[np.ndarray, np.ndarray]] = {}
    busy = n * m < THREADED_PAIRS or only_longest
    with _IN_PYTHON if busy else contextlib.nullcontext(), np.errstate(all="ignore"):
        lefts, rights = (_prepare_all(side, batch, ground) for side in sides)
        for a, b, row in zip(lefts, rights, result.reshape(-1, n + m), strict=True):
            forward, backward = row[:n], row[n:]
            if len(a.essential) and (count := min(len(a.essential), len(b.essential))):
                _link(forward, backward, a.essential[:count], b.essential[:count])
            if not len(a.finite) or not len(b.finite):
                continue
            if a.key == b.key:
                _link(forward, backward, a.finite, b.finite)
                continue
            # A tile on a matrix's diagonal holds each pair twice.
            if (b.key, a.key) in solved:
                j, i = solved[b.key, a.key]
            elif (a.key, b.key) in solved:
                i, j = solved[a.key, b.key]
            else:
                i, j = solved[a.key, b.key] = _solve(a.bars, b.bars, p, ground, only_longest)
            if only_longest:
                forward[a.finite], backward[b.finite] = IGNORED, IGNORED
                if i == DIAGONAL:
                    backward[b.finite[j]] = DIAGONAL
                else:
                    forward[a.finite[i]] = DIAGONAL if j == DIAGONAL else b.finite[j]
            else:
                _link(forward, backward, a.finite[i], b.finite[j])
    return result


def _solve(f: Bars, g: Bars, p: float, ground: float, only_longest: bool) -> tuple:
    if only_longest:
        return longest_move(f, g, ground)[1:]
    return narrowest(f, g, ground) if p == np.inf else cheapest(f, g, p, ground)


def _link(forward: np.ndarray, backward: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    forward[rows], backward[columns] = columns, rows


def _prepare_all(flat: np.ndarray, batch: tuple[int, ...], ground: float) -> list[_Diagram]:
    """One entry for each pair of the batch, though each diagram is prepared only once."""
    # Adding 0 turns -0 into 0, so that equal diagrams have equal bytes.
    stack = flat.reshape(-1, flat.shape[-1] // 2, 2).astype(float) + 0.0
    diagrams = [_prepare(points, ground) for points in stack]
    index = np.broadcast_to(np.arange(len(stack)).reshape(flat.shape[:-1]), batch)
    return [diagrams[i] for i in index.ravel().tolist()]


def _prepare(points: np.ndarray, ground: float) -> _Diagram:
    births, deaths = points.T
    heights = (deaths / 2 - births / 2) * 2 ** (1 / ground)
    # Padding lies on the diagonal and a refused diagram is NaN, so both drop out here.
    live = (heights > 0).nonzero()[0]
    rows = live[np.lexsort((deaths[live], births[live], -heights[live]))]
    count = np.count_nonzero(deaths == np.inf)
    finite = rows[count:]
    bars = Bars(points[finite], heights[finite])
    return _Diagram(bars, finite, rows[:count], bars.points.tobytes())
