"""A Gram matrix times vectors, without the matrix."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.numerics import dot, is_traced, jit, namespace, unmasked
from jaxsets.core.sets import PointSet, Sets
from jaxsets.matrix import blocks
from jaxsets.matrix.buckets import buckets_by_size
from jaxsets.matrix.costs import FEATURE_BUDGET, Costs
from jaxsets.matrix.exact_features import Grids, exact_features, exact_grids
from jaxsets.matrix.interface import as_kernel, batches_for, whole_matrix
from jaxsets.pairwise import Kernel, Pairwise


def gram_product(
    kernel: Kernel | Callable[[PointSet, PointSet], Any],
    xs: Sets,
    vectors: Float[ArrayLike, "ys *k"],
    ys: Sets | None = None,
    *,
    progress: bool | None = None,
) -> Float[Array, "xs *k"]:
    """``gram(kernel, xs, ys) @ vectors`` in the memory of one block, also under a trace.

    For a kernel with exact features (see `feature_map`) the time is linear in the number of sets.

    Args:
        kernel: A kernel, or a plain function of two `PointSet` objects.
        xs: A batch of sets.
        vectors: ``[len(ys)]`` or ``[len(ys), k]`` numbers.
        ys: A second batch, by default ``xs``.
        progress: Whether to show a progress bar. By default, long calls on a terminal do.

    Returns:
        A ``[len(xs)]`` or ``[len(xs), k]`` array.

    >>> from jaxsets.kernels import Count
    >>> gram_product(Count(), [[[0, 0]], [[0, 0], [1, 1]]], [1.0, 10.0]).tolist()
    [21.0, 42.0]
    """
    kernel = as_kernel(kernel)
    batches = batches_for(kernel, xs=xs, ys=ys)
    rows, columns, dtype = len(batches[0]), len(batches[-1]), batches[0].dtype
    vectors = namespace(vectors).asarray(unmasked("vectors", vectors))
    if vectors.ndim not in (1, 2) or len(vectors) != columns or vectors.dtype.kind not in "biuf":
        raise ValueError(
            f"vectors must be real with shape [{columns}] or [{columns}, k], one row for each "
            f"set, not {vectors.dtype} {list(vectors.shape)}."
        )
    vectors, zeros = vectors.astype(dtype), partial(jnp.zeros, (rows, *vectors.shape[1:]), dtype)
    if not (rows and columns):
        return zeros()
    if len(blocks.spans(max(rows, columns))) == 1:
        return dot(whole_matrix(kernel, batches, progress=progress), vectors)

    costs = Costs([np.full(len(sets), sets.capacity) for sets in batches])
    limit = min(FEATURE_BUDGET / blocks.SETS_PER_BLOCK, costs.direct / (rows + columns))
    grids = exact_grids(kernel, batches, limit, open_to_others=False)
    if grids is not None or is_traced((kernel, batches, vectors)):
        return _product(kernel, grids, batches[0], batches[-1], vectors, blocks.SETS_PER_BLOCK)
    total = zeros()
    for piece in blocks.pieces(partial(whole_matrix, kernel), batches, progress):
        total = total.at[piece.rows].add(dot(piece.values, vectors[piece.columns]))
    return total


@partial(jit, static_argnums=5)
def _product(
    kernel: Pairwise, grids: Grids | None, xs: PointSet, ys: PointSet, vectors: Array, size: int
) -> Array:
    def over_columns(term: Callable[[PointSet], Array]) -> Array:
        """The sum of ``term(block) @ vectors[block]``."""
        indices = _in_equal_blocks(len(ys), size)
        step = jax.checkpoint(
            lambda at: dot(term(_taken(ys, at)), vectors.at[at].get(mode="fill", fill_value=0))
        )
        shape = jax.eval_shape(step, indices[0])
        zeros = jnp.zeros(shape.shape, shape.dtype)
        return jax.lax.scan(lambda total, at: (total + step(at), None), zeros, indices)[0]

    def features(block: PointSet) -> Array:
        assert grids is not None
        return exact_features(kernel, grids, block, buckets_by_size(kernel, block))

    summary = None if grids is None else over_columns(lambda block: features(block).T)

    def own_rows(at: Array) -> Array:
        block = _taken(xs, at)
        if summary is None:
            return over_columns(lambda other: whole_matrix(kernel, [block, other]))
        return dot(features(block), summary)

    result = jax.lax.map(jax.checkpoint(own_rows), _in_equal_blocks(len(xs), size))
    return result.reshape(-1, *vectors.shape[1:])[: len(xs)]


def _in_equal_blocks(count: int, most: int) -> np.ndarray:
    """The indices of each block. The last few may lie past the end."""
    steps = -(-count // most)
    return np.arange(steps * -(-count // steps)).reshape(steps, -1)


def _taken(sets: PointSet, indices: Array) -> PointSet:
    return jax.tree.map(lambda leaf: leaf.at[indices].get(mode="clip"), sets)
