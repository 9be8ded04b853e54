"""Sets whose last coordinate is a label: a homology dimension, or a kind of point."""

import numpy as np
from jaxtyping import Array

from jaxsets.numerics import namespace
from jaxsets.sets.checks import refuse_rows
from jaxsets.sets.point_set import PointSet

# Finite differences and jitter move the labels too.
LABEL_TOLERANCE = 0.01


def in_channel(sets: PointSet, channel: int) -> PointSet:
    """The sets without their labels, and with the points of other channels as padding."""
    xp = namespace(sets)
    points, weights = xp.asarray(sets.points), xp.asarray(sets.weights)
    chosen = abs(points[..., -1] - channel) < 0.5
    return PointSet.unchecked(points[..., :-1], xp.where(chosen, weights, 0))


def mislabelled(sets: PointSet) -> Array:
    """The points whose last coordinate is no whole number."""
    labels = sets.points[..., -1]
    with np.errstate(invalid="ignore"):
        return sets.mask & ~(abs(labels - labels.round()) <= LABEL_TOLERANCE)


def check_label_column(sets: PointSet, noun: str, *, bars: bool) -> None:
    """Refuse sets that have no room for a label."""
    if sets.dimension < 2 or (bars and sets.dimension != 3):
        advice = " diagrams(..., dimension=[0, 1]) gives (birth, death, dimension)." if bars else ""
        raise ValueError(
            f"{noun} has shape {sets.points.shape}, but a Channel needs each point's channel "
            f"as a further, last column.{advice}"
        )


def check_labels(sets: PointSet, noun: str) -> None:
    """Refuse known sets whose last coordinate is no label."""
    refuse_rows(
        np.asarray(mislabelled(sets)),
        noun,
        lambda at: f"ends in {sets.points[at][-1]!s}, but a channel is a whole number.",
    )
