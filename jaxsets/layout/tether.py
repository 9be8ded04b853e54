"""A limit on how far each row of a layout may move."""

from typing import NamedTuple

from jaxtyping import Float

from jaxsets.core.numerics import TINY, Values, namespace

type Rows = Values | slice


class Tether(NamedTuple):
    """Row i stays within ``radii[i]`` of ``anchors[i]``. Methods take all rows, or one's places."""

    anchors: Float[Values, "n d"]
    radii: Float[Values, "n"]

    def slack(self, points: Values, row: Rows = slice(None)) -> Values:
        """How much further each point may go. It is negative beyond the limit."""
        return self.radii[row] - self._distances(points, row)

    def pulled(self, points: Values, row: Rows = slice(None)) -> Values:
        """The nearest places within reach."""
        xp, distances = namespace(points), self._distances(points, row)
        beyond = xp.maximum(distances - self.radii[row], 0) / xp.maximum(distances, TINY)
        return points + beyond[:, None] * (self.anchors[row] - points)

    def _distances(self, points: Values, row: Rows) -> Values:
        return namespace(points).linalg.norm(points - self.anchors[row], axis=-1)
