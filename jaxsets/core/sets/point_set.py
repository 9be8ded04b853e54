"""`PointSet`: points with weights, where weight 0 is padding."""

from collections.abc import Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxsets.core.numerics import floating_type, is_traced, known, namespace
from jaxsets.core.sets.rounding import check_rounding
from jaxsets.core.sets.rows import Rows, check_shapes, invalid_values


@jax.tree_util.register_pytree_node_class
class PointSet:
    """One set of points, or a batch of them, as a pytree. `pad` makes one from ragged arrays.

    Args:
        points: ``[..., n, d]`` coordinates. Leading axes are those of a batch.
        weights: ``[..., n]`` masses or a boolean mask; by default all are 1. A row of weight 0 is
            padding, and may hold anything, NaN too.

    >>> sets = PointSet([[[0, 0], [1, 1]], [[2, 2], [9, 9]]], [[1, 1], [1, 0]])
    >>> len(sets), sets.count.tolist(), sets[1].unpad().tolist()
    (2, [2, 1], [[2.0, 2.0]])
    """

    __slots__ = ("_points", "_weights")

    def __init__(self, points: Any, weights: Any = None) -> None:
        if not is_traced((points, weights)):
            rows = _valid_rows(points, weights)
            if (dtype := floating_type(rows.points.dtype)) == np.float32:
                check_rounding([rows], bars=False)
            points, weights = rows.padded(dtype, None if rows.counts.size else np.shape(points)[-2])
        else:
            points = namespace(points).asarray(points)
            weights = np.ones(points.shape[:-1]) if weights is None else weights
            weights, dtype = namespace(weights).asarray(weights), floating_type(points.dtype)
            check_shapes(points, weights)
            if (values := known((points, weights))) is not None:
                _valid_rows(*values)
            if not is_traced(points) and dtype == np.float32:
                check_rounding([Rows.of_array(points, np.isfinite(points).all(-1))], bars=False)
        self._points, self._weights = stored(points, dtype), stored(weights, dtype)

    @classmethod
    def unchecked(cls, points: Any, weights: Any) -> Self:
        """The arrays as they are, with no check, cast or copy."""
        sets = object.__new__(cls)
        sets._points, sets._weights = points, weights
        return sets

    @property
    def points(self) -> Float[Array, "*batch n d"]:
        return self._points

    @property
    def weights(self) -> Float[Array, "*batch n"]:
        return self._weights

    @property
    def mask(self) -> Bool[Array, "*batch n"]:
        """True for the points that are not padding."""
        return self.weights != 0

    @property
    def count(self) -> Int[Array, "*batch"]:
        """The number of points that are not padding."""
        return self.mask.sum(-1)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._points.shape[:-2]

    @property
    def capacity(self) -> int:
        """The number of rows, padding included."""
        return self._points.shape[-2]

    @property
    def dimension(self) -> int:
        return self._points.shape[-1]

    @property
    def dtype(self) -> np.dtype:
        return self._points.dtype

    def with_points(self, points: ArrayLike) -> Self:
        """The same weights on other points."""
        return self.unchecked(points, self.weights)

    def cleared(self) -> Self:
        """Zeros in the padding, so that what it held reaches no value and no gradient."""
        mask = self.mask
        points = jnp.where(mask[..., None], self.points, 0)
        return self.unchecked(points, jnp.where(mask, self.weights, 0))

    def resized(self, capacity: int) -> Self:
        """More padding, or less. The rows that are cut must be padding."""
        if capacity == self.capacity:
            return self
        points, weights = self._points, self._weights
        *batch, old, dimension = points.shape
        kept = min(capacity, old)
        if is_traced((points, weights)):
            extra = (*batch, capacity - kept)
            return self.unchecked(
                jnp.concatenate(
                    [points[..., :kept, :], jnp.zeros((*extra, dimension), self.dtype)], -2
                ),
                jnp.concatenate([weights[..., :kept], jnp.zeros(extra, weights.dtype)], -1),
            )
        new_points = np.zeros((*batch, capacity, dimension), points.dtype)
        new_weights = np.zeros((*batch, capacity), weights.dtype)
        new_points[..., :kept, :] = np.asarray(points)[..., :kept, :]
        new_weights[..., :kept] = np.asarray(weights)[..., :kept]
        return self.unchecked(new_points, new_weights)

    def unpad(self) -> Any:
        """The points without their padding: a NumPy array for one set, a list for a batch."""

        def live(points: np.ndarray, weights: np.ndarray) -> Any:
            return points[weights != 0] if points.ndim == 2 else list(map(live, points, weights))

        return live(np.asarray(self.points), np.asarray(self.weights))

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        """The points without their padding. The sets of a batch must be equally large."""
        counts, live = np.unique(self.count), np.asarray(self.mask)
        if len(counts) > 1 or copy is False:
            raise ValueError(
                f"Sets of {counts.tolist()} points are no plain array that NumPy can use. "
                ".unpad() gives a list of arrays, and .points the padded one."
            )
        shape = *self.batch_shape, counts.sum(), self.dimension
        return np.asarray(self.points, dtype)[live].reshape(shape)

    def __len__(self) -> int:
        if not self.batch_shape:
            raise TypeError("A single set has no len(). Its number of points is .count.")
        return self.batch_shape[0]

    def __getitem__(self, index: Any) -> Self:
        parts = index if isinstance(index, tuple) else (index,)
        xp = namespace((self, [part for part in parts if isinstance(part, jax.Array)]))
        parts = tuple(xp.asarray(p) if isinstance(p, list | jax.Array) else p for p in parts)
        try:
            points = xp.asarray(self.points)[(*parts, slice(None), slice(None))]
        except IndexError as error:
            message = f"{index} is no index into a batch of shape {self.batch_shape}."
            raise IndexError(message) from error
        weights = xp.asarray(self.weights)[(*parts, slice(None))]
        return self.unchecked(stored(points, self.dtype), stored(weights, self.dtype))

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        if not hasattr(self.points, "shape"):
            return f"PointSet({self.points!r}, {self.weights!r})"
        return f"PointSet({self.dtype}{list(self.points.shape)})"

    def tree_flatten(self) -> tuple[tuple[Array, Array], None]:
        return (self._points, self._weights), None

    @classmethod
    def tree_unflatten(cls, _: None, leaves: Any) -> Self:
        return cls.unchecked(*leaves)


def _valid_rows(points: object, weights: object) -> Rows:
    rows = Rows.of_array(points, weights)
    for bad, fault in invalid_values(rows.points, rows.weights):
        rows.refuse(bad, fault)
    return rows


def stored(array: Any, dtype: np.dtype) -> Array:
    """A JAX array that shares no memory with the caller's, made without compiling."""
    if is_traced(array):
        return array.astype(dtype)
    with jax.ensure_compile_time_eval():
        return jax.device_put(np.array(array, dtype))
