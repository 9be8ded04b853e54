"""Where a few huge sets would pad all the others, the matrix from a block for each size."""

from collections.abc import Callable, Sized
from itertools import product

import jax
import numpy as np
from jaxtyping import Array

from jaxsets.core.numerics import is_transformed
from jaxsets.core.sets import PointSet, Sets
from jaxsets.matrix.blocks import spans
from jaxsets.ops.padding import size_groups
from jaxsets.pairwise import Pairwise
from jaxsets.pairwise.base import structure_of

# Padding by this factor, and of so many points, takes longer to write and to check than further
# blocks do. Below that, size buckets serve as well and compile less.
WORTH_SEPARATING = 16, 2**19


def matrix_by_size(
    matrix: Callable[[Sets, Sets | None], Array], kernel: Pairwise, xs: Sets, ys: Sets | None
) -> Array | None:
    """``matrix(xs, ys)`` for batches as users hold them; None where that is best in one piece."""
    given = [xs] if ys is None else [xs, ys]
    if not all(map(_is_one_block, given)) or is_transformed():
        return None
    groups = [size_groups(sets, *WORTH_SEPARATING) for sets in given]
    if not any(groups) or not structure_of(kernel).allows_padding:
        return None
    down, across = (groups[k] or [(slice(None), given[k])] for k in (0, -1))
    found: dict[tuple[int, int], np.ndarray] = {}
    for (i, (_, a)), (j, (_, b)) in product(enumerate(down), enumerate(across)):
        if ys is None and i > j:
            found[i, j] = found[j, i].T
            continue
        try:
            found[i, j] = np.asarray(matrix(a, None if ys is None and i == j else b))
        except ValueError:
            return None  # The whole batch raises it again, with the culprit's true index.
    values = np.block([[found[i, j] for j in range(len(across))] for i in range(len(down))])
    for axis, side in enumerate((groups[0], groups[-1])):
        if side:
            values = values.take(np.argsort(np.concatenate([rows for rows, _ in side])), axis)
    return jax.device_put(values)


def _is_one_block(sets: Sets) -> bool:
    """An iterator can be read only once, and a matrix of many blocks must be held only once."""
    is_batch = len(sets.batch_shape) == 1 if isinstance(sets, PointSet) else isinstance(sets, Sized)
    return is_batch and len(spans(len(sets))) == 1
