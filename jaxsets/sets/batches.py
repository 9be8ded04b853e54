"""Batches from the ragged arrays that users hold."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsets.numerics import floating_type, is_traced
from jaxsets.sets.checks import check_bar_shape, check_values, checked_cast
from jaxsets.sets.domains import POINTS
from jaxsets.sets.plain import plain_batch
from jaxsets.sets.point_set import PointSet
from jaxsets.sets.ragged import capacity_for, padded

#: A `PointSet`, an array of points, or a list of either.
type Sets = PointSet | Sequence[Any] | np.ndarray | jax.Array


def pad(
    arrays: Iterable[Any], weights: Iterable[Any] | None = None, size: int | None = None
) -> PointSet:
    """A batch from ``[n_i, d]`` arrays, padded to ``size`` rows or to the longest.

    >>> pad([[[0, 0], [1, 1]], [[2, 2]]]).weights.tolist()
    [[1.0, 1.0], [1.0, 0.0]]
    """
    arrays = list(arrays)
    weights = None if weights is None else list(weights)
    return on_device(_batch(arrays, weights, size, "set"))


def as_sets(sets: Sets, noun: str = "set") -> PointSet:
    """One set or a batch, from whichever form the caller holds."""
    if isinstance(sets, PointSet):
        return sets
    listed = isinstance(sets, list | tuple) or getattr(sets, "dtype", None) == np.dtype(object)
    if listed and any(isinstance(x, PointSet) or np.ndim(x) > 1 or not np.size(x) for x in sets):
        return as_batch(sets, noun)
    return PointSet(sets)


def as_batch(sets: Sets, noun: str = "set") -> PointSet:
    """A batch with exactly one leading axis. One made from a list stays in NumPy."""
    if not isinstance(sets, PointSet):
        stacked = getattr(sets, "ndim", 1) > 1
        sets = PointSet(sets) if stacked else _batch(list(sets), None, None, noun)
    if len(sets.batch_shape) != 1:
        raise ValueError(
            f"Expected a batch of sets with shape [sets, n, d], not {sets.points.shape}. "
            "Put a single set in a list."
        )
    return sets


def joined(*batches: PointSet) -> PointSet:
    """Concrete batches as one, in NumPy."""
    alike = [sets.resized(max(other.capacity for other in batches)) for sets in batches]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *alike)


def _batch(arrays: list[Any], weights: list[Any] | None, size: int | None, noun: str) -> PointSet:
    domain = POINTS._replace(bars=noun == "diagram")
    if weights is None and (sets := plain_batch(arrays, domain, size)) is not None:
        return sets
    if _holds_tracers(arrays) or _holds_tracers(weights or []):
        return _pad_traced(arrays, weights, size)
    return cast_batch(*stack(arrays, weights, size, noun), noun)


def _holds_tracers(arrays: list[Any]) -> bool:
    return any(not isinstance(array, np.ndarray) and is_traced(array) for array in arrays)


def _pad_traced(arrays: list[Any], weights: list[Any] | None, size: int | None) -> PointSet:
    pairs = zip(arrays, weights or [None] * len(arrays), strict=True)
    sets = [x if isinstance(x, PointSet) else PointSet(x, w) for x, w in pairs]
    size = capacity_for([x.capacity for x in sets], size, "set")
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *(x.resized(size) for x in sets))


def stack(
    arrays: list[Any], weights: list[Any] | None, size: int | None, noun: str
) -> tuple[np.ndarray, np.ndarray]:
    """Checked points and weights, padded with zeros, at the precision that they came in."""
    if weights is not None and len(weights) != len(arrays):
        raise ValueError(f"There are {len(arrays)} sets, but weights for {len(weights)}.")
    if PointSet in set(map(type, arrays)):
        if weights is None:
            weights = [x.weights if isinstance(x, PointSet) else None for x in arrays]
        arrays = [x.points if isinstance(x, PointSet) else x for x in arrays]
    arrays = [np.asarray(array) for array in arrays]
    dimension = _common_dimension(arrays, noun)
    counts = np.array([len(array) if array.size else 0 for array in arrays], int)
    filled = [a for a in arrays if a.size] or [a.reshape(0, dimension) for a in arrays]
    flat = np.concatenate(filled) if filled else np.zeros((0, dimension))
    if flat.dtype.kind not in "biuf" and not jnp.issubdtype(flat.dtype, jnp.floating):
        raise TypeError(f"Points must be real numbers, not {flat.dtype}.")
    dtype = np.dtype(np.float32 if _is_narrow(flat) else np.float64)
    points, masses = padded(flat, counts, size, dtype, noun)
    for i, given in enumerate(weights or ()):
        if given is None:
            continue
        if np.shape(given) != (counts[i],):
            raise ValueError(
                f"{noun} {i} has points of shape {arrays[i].shape}, "
                f"but weights of shape {np.shape(given)}."
            )
        masses[i, : counts[i]] = given
    check_values(points, masses, noun)
    return points, masses


def _is_narrow(array: np.ndarray) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.floating)) and array.dtype.itemsize <= 4


def _common_dimension(arrays: list[np.ndarray], noun: str) -> int:
    first = next((i for i, array in enumerate(arrays) if array.size), None)
    if first is None:
        return next((a.shape[1] for a in arrays if a.ndim == 2 and a.shape[1]), 2)
    columns = (2,) if noun == "diagram" else arrays[first].shape[-1:]
    for i, array in enumerate(arrays):
        if (array.ndim == 2 and array.shape[1:] == columns) or not array.size:
            continue
        if array.ndim != 2:
            raise ValueError(
                f"{noun} {i} has shape {array.shape}, but each {noun} must be [n, d]. "
                f"Put a single {noun} in a list; points on a line are [n, 1]."
            )
        if noun == "diagram":
            check_bar_shape(array.shape, f"diagram {i}")
        raise ValueError(
            f"{noun} {i} has shape {array.shape} and {noun} {first} has shape "
            f"{arrays[first].shape}. All must have the same dimension."
        )
    return columns[0]


def cast_batch(points: np.ndarray, weights: np.ndarray, noun: str) -> PointSet:
    """What `stack` gave, in the type to compute in, and still in NumPy."""
    dtype = floating_type(points.dtype)
    if points.dtype != dtype:
        points = checked_cast(points, weights, dtype, noun, bars=noun == "diagram")
    return PointSet.unchecked(points, weights.astype(dtype, copy=False))


def on_device(sets: PointSet) -> PointSet:
    """A batch that was just padded, in JAX arrays that take over its memory."""
    with jax.ensure_compile_time_eval():
        return sets if is_traced(sets) else jax.device_put(sets)
