"""Large batches a few thousand sets at a time, so that memory is bounded and Ctrl-C is heard."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.devices import to_host
from jaxsets.core.numerics import is_traced, jit, namespace
from jaxsets.core.progress import progress_bar
from jaxsets.core.sets import PointSet

SETS_PER_BLOCK = 4096
OUT_IS_CONCRETE = "out= is for concrete values: leave it out with jit, grad, vmap or a plan."


class Piece(NamedTuple):
    """A block of a matrix, and its place."""

    rows: slice
    columns: slice
    values: Float[Array, "rows columns"]


def spans(count: int) -> list[slice]:
    """The rows of each block. The last takes in a remainder of up to half a block."""
    starts = range(0, max(count - SETS_PER_BLOCK // 2, 1), SETS_PER_BLOCK)
    return [slice(*ends) for ends in pairwise([*starts, count])]


def blocks_of(sets: PointSet) -> list[tuple[slice, PointSet]]:
    """Each block of a batch, as a view in NumPy where the sets are concrete."""
    sets = jax.tree.map(namespace(sets).asarray, sets)
    return [(span, jax.tree.map(lambda a, s=span: a[s], sets)) for span in spans(len(sets))]


def by_blocks[Tree](fn: Callable[[PointSet], Tree], sets: PointSet) -> Tree:
    """``fn(sets)``, for a function whose results have a row for each set."""
    if is_traced(sets) or len(spans(len(sets))) == 1:
        return fn(sets)
    results: Any = None
    for span, block in blocks_of(sets):
        part = jax.block_until_ready(fn(block))
        if results is None:
            results = jax.tree.map(lambda a: jnp.zeros((len(sets), *a.shape[1:]), a.dtype), part)
        results = jax.tree.map(partial(_pasted, corner=(span.start,)), results, part)
    return results


def pieces(
    matrix: Callable[..., Array], batches: Sequence[PointSet], progress: bool | None
) -> Iterator[Piece]:
    """All blocks of the matrix of two batches; for one batch, half of them by transposing."""
    down, across, symmetric = blocks_of(batches[0]), blocks_of(batches[-1]), len(batches) == 1
    pairs = [(a, b) for i, a in enumerate(down) for b in across[i if symmetric else 0 :]]
    # A single block shows its own progress.
    outer, inner = (progress, False) if len(pairs) > 1 else (False, progress)
    with progress_bar("blocks", outer, iterable=pairs) as bar:
        for (rows, xs), (columns, ys) in bar:
            on_diagonal = symmetric and rows == columns
            values = jax.block_until_ready(
                matrix([xs] if on_diagonal else [xs, ys], progress=inner)
            )
            yield Piece(rows, columns, values)
            if symmetric and not on_diagonal:
                yield Piece(columns, rows, values.T)


def assembled(parts: Iterable[Piece], shape: tuple[int, int], dtype: np.dtype) -> Array:
    """The whole matrix, which is never held twice."""
    matrix = jnp.zeros(shape, dtype)
    for rows, columns, values in parts:
        matrix = _pasted(matrix, values, (rows.start, columns.start))
    return matrix


def written(parts: Iterable[Piece], out: Any) -> Any:
    """``out``, with the matrix in it."""
    for rows, columns, values in parts:
        if is_traced(values):
            raise ValueError(OUT_IS_CONCRETE)
        out[rows, columns] = to_host(values)
    return out


def check_out(out: Any, shape: tuple[int, int]) -> None:
    """Refuse a place that cannot take the matrix, before the first block is computed."""
    writable = hasattr(out, "__setitem__") and getattr(getattr(out, "flags", 0), "writeable", True)
    if isinstance(out, jax.Array) or not (writable and hasattr(out, "dtype")):
        raise TypeError(
            "out must be a writable NumPy array, memory map or HDF5 dataset, but this "
            f"{type(out).__name__} is not."
        )
    if tuple(out.shape) != shape or np.dtype(out.dtype) not in (np.float32, np.float64):
        raise ValueError(
            f"out is {out.dtype} of shape {out.shape}, but the matrix needs float32 or float64 "
            f"of shape {shape}."
        )


@partial(jit, donate_argnums=0)
def _pasted(whole: Array, part: Array, corner: tuple[int, ...]) -> Array:
    return jax.lax.dynamic_update_slice(whole, part, (*corner, 0)[: whole.ndim])
