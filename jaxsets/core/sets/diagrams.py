"""Batches of persistence diagrams."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, Literal

import jax
import numpy as np

from jaxsets.core.numerics import floating_type
from jaxsets.core.sets import producers
from jaxsets.core.sets.batches import on_device, with_own_weights
from jaxsets.core.sets.domains import ANY_DIAGRAM
from jaxsets.core.sets.point_set import PointSet
from jaxsets.core.sets.rounding import check_rounding
from jaxsets.core.sets.rows import Rows


def diagrams(
    arrays: Iterable[Any],
    essential: Literal["drop", "keep"] | float | None = None,
    size: int | None = None,
    *,
    dimension: int | Sequence[int] | None = None,
) -> PointSet:
    """Join persistence diagrams into one batch.

    Args:
        arrays: For each diagram, ``[n_i, 2]`` rows of (birth, death), a data frame with those
            columns, or the result of GUDHI, ripser.py or giotto-tda.
        essential: What to do with infinite bars, which are an error by default: ``"drop"`` them,
            ``"keep"`` them for the Wasserstein and bottleneck distances, or end them at this death.
        size: The number of rows of every diagram. By default it is that of the largest.
        dimension: The homology dimension to keep. With a list of them, each bar's dimension is a
            third column, for `kernels.Channel`.

    Returns:
        A `PointSet` of shape ``[diagrams, size, 2]``, or with 3 columns for a list of dimensions.

    >>> diagrams([[[0, 1], [0, float("inf")]]], essential=5).unpad()[0].tolist()
    [[0.0, 1.0], [0.0, 5.0]]
    >>> from_gudhi = [(1, (2.0, 3.0)), (0, (0.0, 1.0))]
    >>> diagrams([from_gudhi], dimension=1).unpad()[0].tolist()
    [[2.0, 3.0]]
    """
    capped = is_finite_death(essential)
    bars, channels = _chosen(arrays, dimension)
    rows = Rows.of_list(*with_own_weights(bars, None), "diagram")
    ANY_DIAGRAM.check_shape((len(bars), *rows.points.shape), "diagram")
    ANY_DIAGRAM.check_rows(rows)
    kept, endless = rows.weights != 0, np.isinf(rows.points)
    if (count := np.count_nonzero(unbounded := (endless[:, 0] | endless[:, 1]) & kept)) > 0:
        if essential is None:
            raise ValueError(
                f"{count} bar(s) are infinite, the first in diagram "
                f'{rows.owners[unbounded][0]}. Choose essential="drop", essential="keep" (for '
                "the Wasserstein and bottleneck distances) or a finite death, as essential=10.0."
            )
        if capped:
            rows.refuse(endless[:, :1], 'is born at -inf. Use essential="drop" or "keep".')
            rows.points[endless[:, 1], 1] = essential
            ANY_DIAGRAM.check_rows(rows._replace(noun=f"With essential={essential}, diagram"))
        elif essential == "drop":
            kept &= ~unbounded
    if not kept.all():
        rows, channels = rows.only(kept), None if channels is None else channels[kept]
    if (dtype := floating_type(rows.points.dtype)) == np.float32:
        check_rounding([rows], bars=True)
    if channels is not None:
        rows = rows._replace(points=np.column_stack([rows.points, channels]))
    capacity = rows.counts.max(initial=1) if size is None else size
    return on_device(PointSet.unchecked(*rows.padded(dtype, int(capacity))))


def is_finite_death(essential: Any) -> bool:
    """Whether ``essential=`` is a number and not one of its words. Anything else is an error."""
    capped = isinstance(essential, Real | np.ndarray | jax.Array) and np.isfinite(essential)
    if not capped and essential not in (None, "drop", "keep"):
        raise ValueError(f'essential must be "drop", "keep" or a finite death, not {essential!r}.')
    return bool(capped)


def _chosen(given: Any, dimension: Any) -> tuple[list[Any], np.ndarray | None]:
    """Each diagram's bars and, for a list of dimensions, that of every bar in turn."""
    from_giotto = getattr(given, "ndim", 0) == 3 and given.shape[2] == 3
    items = producers.listed_diagrams(given, graded=dimension is not None)
    graded = [producers.as_graded(item, f"diagram {i}") for i, item in enumerate(items)]
    if from_giotto:
        # Its padding tells which dimensions were computed.
        computed = np.unique(np.asarray(given)[..., 2])
        known = tuple(map(int, computed[producers.are_dimensions(computed)]))
        graded = [g and g._replace(computed=known) for g in graded]
    if dimension is None:
        present = set().union(*(g.present for g in graded if g))
        producers.refuse_mixture(present, "These diagrams hold")
        for i, diagram in enumerate(graded):
            # A lone array of three columns may be a transposed diagram, which is refused.
            if diagram and (from_giotto or not producers.is_triples(items[i])):
                items[i] = diagram.bars
        return items, None

    wanted, kept = producers.checked_dimensions(dimension), []
    for i, (item, diagram) in enumerate(zip(items, graded, strict=True)):
        if diagram is None and (isinstance(item, PointSet) or np.size(item)):
            raise ValueError(
                f"diagram {i} does not tell its bars' dimensions, so leave dimension= out. It "
                "takes (dimension, (birth, death)) pairs, a list with an array for each dimension, "
                "or rows of (birth, death, dimension), for each diagram. If these are the "
                "dimensions of one diagram, put them in a list."
            )
        diagram = diagram or producers.Graded(np.zeros((0, 2)), np.zeros(0, int))
        kept.append(diagram.only(wanted, f"diagram {i}"))
    channels = np.concatenate([np.zeros(0), *(diagram.dimensions for diagram in kept)])
    return [diagram.bars for diagram in kept], channels if np.ndim(dimension) else None
