"""Concrete sets in one row, as groups of a few points, with hardly any padding."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxsets.core.sets import PointSet
from jaxsets.core.sets.rows import places_of
from jaxsets.ops.expansions import Expansion

POINTS_PER_GROUP = 4
# The terms between two blocks stay in the cache, and those between two strips are worth a call.
GROUPS_PER_BLOCK, BLOCKS_PER_STRIP = 64, 5
GROUPS_PER_STRIP = GROUPS_PER_BLOCK * BLOCKS_PER_STRIP
SPARE = -1


class Strip(NamedTuple):
    """Consecutive groups, as a stack of blocks. Their weights are ``[points, groups]``."""

    #: The coordinates ``[d, points, groups]``, or the factors of an `Expansion`.
    left: Any
    right: Any
    weights: np.ndarray
    #: The sets that have groups here, and the first group of each.
    sets: slice
    starts: Int[np.ndarray, "sets"]
    #: For each block, its first and its last set. Those of a spare block are `SPARE`.
    first: Int[np.ndarray, "blocks"]
    last: Int[np.ndarray, "blocks"]

    @property
    def used(self) -> Bool[np.ndarray, "blocks"]:
        return self.first != SPARE

    def meets(self, later: Strip) -> Bool[np.ndarray, "blocks blocks"]:
        """For blocks of this strip and those after them, whether some set is in both."""
        return (self.last[:, None] >= later.first) & later.used


def strips_of(
    sets: PointSet, expansion: Expansion | None, *, left: bool = True, right: bool = True
) -> list[Strip]:
    """Strips for either side of a product. Each set has at least one group, and shares none."""
    points, masses = np.reshape(sets.points, (-1, sets.dimension)), np.asarray(sets.weights)
    counts = np.count_nonzero(masses, axis=1)
    groups = np.maximum(-(-counts // POINTS_PER_GROUP), 1)
    firsts = groups.cumsum() - groups
    shape = -(-groups.sum() // GROUPS_PER_STRIP), BLOCKS_PER_STRIP, GROUPS_PER_BLOCK
    owners = np.full(shape, SPARE)
    owners.flat[: groups.sum()] = np.arange(len(sets)).repeat(groups)

    live, places = np.flatnonzero(masses), places_of(counts, POINTS_PER_GROUP * firsts)
    sources = np.zeros((*shape, POINTS_PER_GROUP), int)
    weights = np.zeros(sources.shape, sets.dtype)
    sources.flat[places], weights.flat[places] = live, masses.take(live)

    def strip(k: int) -> Strip:
        first, last = owners[k, :, 0], owners[k].max(1)
        here, blocks = slice(first[0], last.max() + 1), points[sources[k].mT]
        blocks[weights[k].mT == 0] = 0
        if expansion is None:
            sides: Any = [np.moveaxis(blocks, -1, 1).copy()] * 2
        else:
            sides = expansion.factors(blocks.reshape(BLOCKS_PER_STRIP, -1, sets.dimension))
        kept = sides[0] if left else None, sides[1] if right else None
        starts = (firsts[here] - k * GROUPS_PER_STRIP).clip(0)
        return Strip(*kept, weights[k].mT.copy(), here, starts, first, last)

    return list(map(strip, range(shape[0])))
