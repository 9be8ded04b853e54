"""Sets whose last coordinate is a label: a homology dimension, or a kind of point."""

from jaxsets.core.numerics import Values, namespace
from jaxsets.core.sets.point_set import PointSet

# Finite differences and jitter move the labels too.
LABEL_TOLERANCE = 0.01
#: A distance takes diagrams with so many homology dimensions, from 0.
GRADES = 4


def has_label(points: Values, channel: int | Values) -> Values:
    """Which points belong to the channel."""
    return namespace(points).abs(points[..., -1] - channel) < 0.5


def in_channel(sets: PointSet, channel: int) -> PointSet:
    """The sets without their labels, and with the points of other channels as padding."""
    xp = namespace(sets)
    points, weights = xp.asarray(sets.points), xp.asarray(sets.weights)
    return PointSet.unchecked(points[..., :-1], xp.where(has_label(points, channel), weights, 0))
