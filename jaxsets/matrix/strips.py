"""Concrete sets in one row, as groups of a few points, with hardly any padding."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxsets.primitives.expansions import Expansion
from jaxsets.sets import PointSet
from jaxsets.sets.ragged import places_of

POINTS_PER_GROUP = 4
# The terms between two blocks stay in the cache, and those between two strips are worth a call.
GROUPS_PER_BLOCK, BLOCKS_PER_STRIP = 64, 5
GROUPS_PER_STRIP = GROUPS_PER_BLOCK * BLOCKS_PER_STRIP


class Strip(NamedTuple):
    """Consecutive groups, as a stack of blocks. Their weights are ``[points, groups]``."""

    #: The coordinates ``[d, points, groups]``, or the factors of an `Expansion`.
    left: Any
    right: Any
    weights: np.ndarray
    #: The sets that have groups here, and the first group of each.
    sets: slice
    starts: Int[np.ndarray, "sets"]
    #: The first and the last set of each block. Those of a spare block are NaN.
    ends: Float[np.ndarray, "2 blocks"]


def strips_of(sets: PointSet, expansion: Expansion | None) -> list[Strip]:
    """Every set has at least one group, and shares none with another."""
    points, masses = np.reshape(sets.points, (-1, sets.dimension)), np.asarray(sets.weights)
    counts = np.count_nonzero(masses, axis=1)
    groups = np.maximum(-(-counts // POINTS_PER_GROUP), 1)
    firsts = groups.cumsum() - groups
    shape = -(-groups.sum() // GROUPS_PER_STRIP), BLOCKS_PER_STRIP, GROUPS_PER_BLOCK
    owners = np.full(shape, np.nan)
    owners.flat[: groups.sum()] = np.arange(len(sets)).repeat(groups)

    # Spare places repeat a point with no weight, which keeps their terms finite.
    live, places = np.flatnonzero(masses), places_of(counts, POINTS_PER_GROUP * firsts)
    sources = np.full((*shape, POINTS_PER_GROUP), live[0] if live.size else 0)
    weights = np.zeros(sources.shape, sets.dtype)
    sources.flat[places], weights.flat[places] = live, masses.take(live)

    def strip(k: int) -> Strip:
        ends = np.stack([owners[k, :, 0], np.fmax.reduce(owners[k], 1)])
        here, blocks = slice(int(ends[0, 0]), int(np.nanmax(ends)) + 1), points[sources[k].mT]
        if expansion is None:
            sides: Any = [np.moveaxis(blocks, -1, 1).copy()] * 2
        else:
            sides = expansion.factors(blocks.reshape(BLOCKS_PER_STRIP, -1, sets.dimension))
        starts = (firsts[here] - k * GROUPS_PER_STRIP).clip(0)
        return Strip(sides[0], sides[1], weights[k].mT.copy(), here, starts, ends)

    return list(map(strip, range(shape[0])))
