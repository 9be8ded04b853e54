"""Squared distances in many dimensions as matrix products, with the digits that a kernel needs."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxsets.core.parameters import Module, static
from jaxsets.core.sets import PointSet
from jaxsets.ops.pair_sums import RadialSum
from jaxsets.ops.radial import GENTLE_PROFILES, MAX_REACH

# Splitting the coordinates lets the points reach this many times as far, in squared lengthscales.
GAIN_OF_SPLIT = 128
# A product over more coordinates than this would round too much.
SAFE_LENGTH = 128
NUMBERS_AT_ONCE = 2**16


class Expansion(Module):
    """``|u - v|^2 = |u|^2 + |v|^2 - 2 u . v``, for points in lengthscales from a common centre.

    With a ``step``, each coordinate is split into a multiple of it, whose products are exact, and
    a rest, whose products are small.
    """

    centre: Float[np.ndarray, "d"]
    scales: Float[np.ndarray, "d"]
    step: float | None = static(None)

    def factors(self, points: Float[np.ndarray, "... n d"]) -> tuple[list, list]:
        """Matrices for which the squared distances are the sum of each left times its right."""
        u = (points - self.centre) * self.scales
        if self.step is None:
            # Rounding grows with the length of a product, and averages out between several.
            count = math.ceil(math.sqrt(u.shape[-1] / SAFE_LENGTH))
            parts = [([v], [v], np.vecdot(v, v)) for v in np.array_split(u, count, -1)]
        else:
            coarse = np.rint(u / self.step) * self.step
            rest = u - coarse
            parts = [
                ([coarse], [coarse], np.vecdot(coarse, coarse)),
                ([u, rest], [rest, coarse], np.vecdot(rest, u + coarse)),
            ]
        left, right, ones = [], [], np.ones((*u.shape[:-1], 1))
        for own, others, squares in parts:
            # With a square at each end, the running sum stays half as large.
            columns = [squares[..., None], *(-2 * part for part in own), ones]
            left.append(np.concatenate(columns, -1, dtype=points.dtype))
            rows = [part.mT for part in (ones, *others, squares[..., None])]
            right.append(np.ascontiguousarray(np.concatenate(rows, -2, dtype=points.dtype)))
        return left, right


def expansion_for(radial: RadialSum, batches: Sequence[PointSet]) -> Expansion | None:
    """The cheapest that keeps the stated accuracy on these concrete batches, if any does."""
    if radial.base not in GENTLE_PROFILES:
        return None
    points = np.concatenate([np.asarray(x.points)[np.asarray(x.weights) != 0] for x in batches])
    if not len(points):
        return None
    centre = points.mean(0, dtype=float)
    scales = 1 / np.asarray(radial.widths(points.shape[1]), float)
    parts = np.array_split(points, 1 + points.size // NUMBERS_AT_ONCE)
    offsets = ((part - centre) * scales for part in parts)
    reach = max(np.vecdot(u, u).max(initial=0) for u in offsets)
    if reach <= (limit := MAX_REACH[points.dtype.itemsize]):
        return Expansion(centre, scales)
    if not reach <= GAIN_OF_SPLIT * limit:
        return None
    # No sum within a product exceeds four times the reach, and it must be whole in squared steps.
    least = math.sqrt(4 * reach * np.finfo(points.dtype).eps)
    return Expansion(centre, scales, 2.0 ** math.ceil(math.log2(least)))
