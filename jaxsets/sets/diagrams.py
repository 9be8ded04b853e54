"""Batches of persistence diagrams."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, Literal

import jax
import numpy as np

from jaxsets.sets import producers
from jaxsets.sets.batches import cast_batch, on_device, stack
from jaxsets.sets.checks import check_bars
from jaxsets.sets.point_set import PointSet


def diagrams(
    arrays: Iterable[Any],
    essential: Literal["drop", "keep"] | float | None = None,
    size: int | None = None,
    *,
    dimension: int | Sequence[int] | None = None,
) -> PointSet:
    """A batch from ``[n_i, 2]`` arrays of (birth, death), or from GUDHI, ripser.py or giotto-tda.

    Bars that never die need a decision: ``"drop"`` them, ``"keep"`` them (for the Wasserstein
    and bottleneck distances), or end them at a finite death. ``dimension`` chooses the homology
    dimension. With a list of them, each bar's is a third column, for `kernels.Channel`.

    >>> diagrams([[[0, 1], [0, float("inf")]]], essential=5).unpad()[0].tolist()
    [[0.0, 1.0], [0.0, 5.0]]
    >>> from_gudhi = [(1, (2.0, 3.0)), (0, (0.0, 1.0))]
    >>> diagrams([from_gudhi], dimension=1).unpad()[0].tolist()
    [[2.0, 3.0]]
    """
    capped = isinstance(essential, Real | np.ndarray | jax.Array) and np.isfinite(essential)
    if not capped and essential not in (None, "drop", "keep"):
        raise ValueError(f'essential must be "drop", "keep" or a finite death, not {essential!r}.')
    bars, channels = _chosen(arrays, dimension)
    points, weights = stack(bars, None, None, "diagram")
    check_bars(points, weights, "diagram")
    endless = (points[..., 1] == np.inf) & (weights != 0)
    if endless.any() and essential is None:
        raise ValueError(
            f"{endless.sum()} bar(s) never die, the first in diagram "
            f'{np.argwhere(endless)[0, 0]}. Choose essential="drop", essential="keep" (for '
            "the Wasserstein and bottleneck distances) or a finite death, as essential=10.0."
        )
    if capped:
        points[endless, 1] = essential
        check_bars(points, weights, f"With essential={essential}, diagram")
    elif essential == "drop":
        channels = None if channels is None else channels[~endless[weights != 0]]
        weights[endless] = 0
    if size is not None or (essential == "drop" and endless.any()):
        live = weights != 0
        bars = [row[keep] for row, keep in zip(points, live, strict=True)]
        masses = [row[keep] for row, keep in zip(weights, live, strict=True)]
        points, weights = stack(bars, masses, size, "diagram")
    batch = cast_batch(points, weights, "diagram")
    if channels is not None:
        column = np.zeros_like(batch.weights)
        column[batch.mask] = channels
        batch = batch.with_points(np.dstack([batch.points, column]))
    return on_device(batch)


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
            # A lone array of three columns may be a transposed diagram, which `stack` refuses.
            if diagram and (from_giotto or not producers.is_triples(items[i])):
                items[i] = diagram.bars
        return items, None

    wanted, kept = producers.checked_dimensions(dimension), []
    for i, (item, diagram) in enumerate(zip(items, graded, strict=True)):
        if diagram is None and (isinstance(item, PointSet) or np.size(item)):
            raise ValueError(
                f"diagram {i} does not tell its bars' dimensions, so leave dimension= out. It "
                "takes (dimension, (birth, death)) pairs, a list with an array for each dimension, "
                "or rows of (birth, death, dimension), for each diagram."
            )
        diagram = diagram or producers.Graded(np.zeros((0, 2)), np.zeros(0, int))
        kept.append(diagram.only(wanted, f"diagram {i}"))
    channels = np.concatenate([np.zeros(0), *(diagram.dimensions for diagram in kept)])
    return [diagram.bars for diagram in kept], channels if np.ndim(dimension) else None
