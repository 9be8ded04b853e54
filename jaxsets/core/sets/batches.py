"""From the forms that users hold to checked sets."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsets.core.numerics import floating_type, is_traced, known
from jaxsets.core.sets.domains import ANY_DIAGRAM, ANYTHING, Domain, check_same_space
from jaxsets.core.sets.frames import is_frame
from jaxsets.core.sets.point_set import PointSet, stored
from jaxsets.core.sets.rounding import check_rounding
from jaxsets.core.sets.rows import Rows, capacity_for

#: A `PointSet`, an array or data frame of points, or a list of those.
type Sets = PointSet | Sequence[Any] | np.ndarray | jax.Array


def pad(
    arrays: Iterable[Any], weights: Iterable[Any] | None = None, size: int | None = None
) -> PointSet:
    """Join sets of different sizes into one batch.

    Args:
        arrays: For each set, its ``[n_i, d]`` points: an array, nested lists, a data frame or a
            `PointSet`. The masked rows of a NumPy masked array are padding.
        weights: For each set, its ``[n_i]`` masses, or None for ones.
        size: The number of rows of every set. By default it is that of the largest.

    Returns:
        A `PointSet` of shape ``[sets, size, d]``.

    >>> pad([[[0, 0], [1, 1]], [[2, 2]]]).weights.tolist()
    [[1.0, 1.0], [1.0, 0.0]]
    """
    sets = _listed(list(arrays), None if weights is None else list(weights), "set", size)
    return on_device(_stored(ANYTHING, {"set": sets}, size)[0])


def checked_sets(domain: Domain, **given: Sets) -> list[PointSet]:
    """Each argument as one set or a batch: in the domain, in one space and one floating type.

    Every public function's sets come through here. Those converted from arrays stay in NumPy.
    """
    nouns = {f"{name}: {domain.noun}": value for name, value in given.items()}
    return _stored(domain, {noun: gathered(value, noun) for noun, value in nouns.items()})


def checked_batches(domain: Domain, **given: Sets | None) -> list[PointSet]:
    """`checked_sets` for batches with one leading axis. Arguments that are None are left out."""
    nouns = {f"{name}: {domain.noun}": value for name, value in given.items() if value is not None}
    return _stored(domain, {noun: _batch(value, noun) for noun, value in nouns.items()})


def as_sets(sets: Sets, noun: str = "set") -> PointSet:
    """One set or a batch, whatever its domain."""
    return sets if isinstance(sets, PointSet) else _converted(gathered(sets, noun), noun)


def as_batch(sets: Sets, noun: str = "set") -> PointSet:
    """A batch with one leading axis, whatever its domain."""
    batch = _batch(sets, noun)
    return batch if isinstance(batch, PointSet) else _converted(batch, noun)


def gathered(sets: Sets, noun: str) -> Rows | PointSet:
    """One set or a batch, not yet checked or cast. Only a `PointSet` or traced input gives one."""
    if type(sets) is np.ndarray and sets.dtype != object:
        return Rows.of_array(sets, noun=noun)
    if isinstance(sets, PointSet):
        return sets
    listed = isinstance(sets, list | tuple) or getattr(sets, "dtype", None) == np.dtype(object)
    if listed and any(map(_is_set, sets)):
        return _listed(list(sets), None, noun)
    return PointSet(sets) if is_traced(sets) else Rows.of_array(sets, noun=noun)


def live_points(points: Sets, name: str) -> np.ndarray:
    """One concrete set's points in float64, without padding or masked rows."""
    [array], [weights] = with_own_weights([points], None)
    if (rows := Rows.of_array(array, weights, name)).counts.ndim:
        raise ValueError(
            f"Expected one {name} of shape [n, d], not {_shape(rows)}. Index the batch."
        )
    return rows.points[rows.weights != 0].astype(float)


def joined(*batches: PointSet) -> PointSet:
    """Concrete batches as one, in NumPy."""
    alike = [sets.resized(max(other.capacity for other in batches)) for sets in batches]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *alike)


def on_device(sets: PointSet) -> PointSet:
    """A batch that was just padded, in JAX arrays that take over its memory."""
    with jax.ensure_compile_time_eval():
        return sets if is_traced(sets) else jax.device_put(sets)


def _is_set(item: Any) -> bool:
    if isinstance(item, PointSet) or is_frame(item):
        return True
    return np.ndim(item) > 1 or not np.size(item)


def _batch(sets: Sets, noun: str) -> Rows | PointSet:
    stacked = isinstance(sets, PointSet) or getattr(sets, "ndim", 1) > 1
    batch = gathered(sets, noun) if stacked else _listed(list(sets), None, noun)
    if len(shape := _shape(batch)) != 3:
        raise ValueError(
            f"Expected a batch of sets with shape [sets, n, d], not {shape}. "
            "Put a single set in a list."
        )
    return batch


def _listed(
    sets: list[Any], weights: list[Any] | None, noun: str, size: int | None = None
) -> Rows | PointSet:
    if weights is None and set(map(type, sets)) <= {np.ndarray}:
        return Rows.of_list(sets, None, noun)
    if is_traced((sets, weights)):
        pairs = zip(sets, weights or [None] * len(sets), strict=True)
        singles = [x if isinstance(x, PointSet) else PointSet(x, w) for x, w in pairs]
        size = capacity_for(np.array([x.capacity for x in singles]), size, noun)
        return jax.tree.map(lambda *leaves: jnp.stack(leaves), *(x.resized(size) for x in singles))
    return Rows.of_list(*with_own_weights(sets, weights), noun)


def with_own_weights(sets: list[Any], weights: list[Any] | None) -> tuple[list[Any], list[Any]]:
    """The points of each item, and unless ``weights`` are given, those of each `PointSet`."""
    if weights is None:
        weights = [x.weights if isinstance(x, PointSet) else None for x in sets]
    return [x.points if isinstance(x, PointSet) else x for x in sets], weights


def _shape(sets: Rows | PointSet) -> tuple[int, ...]:
    if isinstance(sets, PointSet):
        return sets.points.shape
    return *sets.counts.shape, max(sets.counts.ravel().tolist(), default=0), sets.points.shape[1]


def _converted(sets: Rows | PointSet, noun: str) -> PointSet:
    return _stored(
        ANY_DIAGRAM._replace(graded=True) if noun == "diagram" else ANYTHING, {noun: sets}
    )[0]


def _stored(
    domain: Domain, given: dict[str, Rows | PointSet], size: int | None = None
) -> list[PointSet]:
    """Check the points as they came, cast them together, pad them, and check the whole sets."""
    concrete: dict[str, Rows] = {}
    for noun, sets in given.items():
        domain.check_shape(_shape(sets), noun)
        if isinstance(sets, Rows):
            concrete[noun] = sets
        elif (values := known(sets)) is not None:
            concrete[noun] = Rows.of_array(values.points, values.weights, noun)
    for rows in concrete.values():
        domain.check_rows(rows)
    dtype = floating_type(*[sets.points.dtype for sets in given.values()])
    if dtype == np.float32 and any(isinstance(sets, Rows) for sets in given.values()):
        check_rounding(list(concrete.values()), bars=domain.bars)

    results = []
    for noun, sets in given.items():
        if isinstance(sets, Rows):
            capacity = max(_shape(sets)[-2], min(sets.counts.ndim, 1)) if size is None else size
            sets = PointSet.unchecked(*sets.padded(dtype, capacity))
        elif sets.dtype != dtype:
            sets = jax.tree.map(lambda leaf: stored(leaf, dtype), sets)
        if domain.conditions or domain.channels:
            domain.check_conditions(sets, noun)
        results.append(sets)
    if all(0 not in sets.batch_shape for sets in results):
        check_same_space(results[0], results[-1])
    return results
