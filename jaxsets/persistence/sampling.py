"""How much of a landscape a grid of samples misses.

The squared norm of a landscape is the sum of those of its bars' tents, ``lifetime^3 / 12``, so each
loss has a bound that is a sum over the bars. The functions serve NumPy and a trace.
"""

import math
from typing import NamedTuple

import numpy as np

from jaxsets.core.numerics import Values, namespace
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.rows import Fault

#: The share of a landscape's squared norm that sampling may get wrong.
TOLERANCE = 0.01


def squared_norms(sets: PointSet, unit: float) -> Values:
    """The squared L2 norm of each diagram's landscape, with lengths in this unit."""
    return (_lifetimes(sets, unit) ** 3).sum(-1) / 12


def between_samples(sets: PointSet, step: float) -> Values:
    """A bound on the midpoint rule's error in `squared_norms`, in units of the step."""
    lifetimes = _lifetimes(sets, step)
    # The error comes from the kink at a tent's peak. A shorter bar meets one sample at most.
    return namespace(sets).minimum(lifetimes / 6, lifetimes**2 / 4).sum(-1)


def outside(sets: PointSet, start: float, stop: float, unit: float) -> Values:
    """The part of `squared_norms` that lies before ``start`` or after ``stop``."""
    xp, half = namespace(sets), _lifetimes(sets, unit) / 2
    births, deaths = xp.moveaxis(xp.where(sets.mask[..., None], sets.points, 0), -1, 0)
    cuts = xp.stack([start - births, deaths - stop]).clip(0) / unit
    rising, falling = xp.minimum(cuts, half), (2 * half - cuts).clip(0, half)
    return (rising**3 + (half**3 - falling**3)).sum((0, -1)) / 3


def depths(sets: PointSet) -> tuple[Values, Values]:
    """For every end of a bar in order of time: how many bars are alive after it, and its index."""
    xp, live = namespace(sets), _lifetimes(sets, 1) > 0
    ends = xp.concatenate([sets.points[..., 1], sets.points[..., 0]], -1)
    changes = xp.concatenate([-1 * live, 1 * live], -1)
    order = xp.argsort(ends, axis=-1, stable=True)
    return xp.take_along_axis(changes, order, -1).cumsum(-1), order


def below(sets: PointSet, levels: int, unit: float) -> Values:
    """A bound on the part of `squared_norms` beyond the first ``levels`` levels.

    It counts the bars that are born while at least that many are alive.
    """
    xp, lifetimes = namespace(sets), _lifetimes(sets, unit)
    if sets.capacity <= levels:
        return 0 * lifetimes.sum(-1)
    alive, order = depths(sets)
    born = xp.take_along_axis(xp.concatenate([0 * lifetimes, lifetimes], -1), order, -1)
    return ((alive > levels) * born**3).sum(-1) / 12


def refinement(sets: PointSet, step: float, tolerance: float) -> int:
    """Into how many parts to cut the step, so that no concrete diagram errs by more than this."""
    lifetimes = _lifetimes(sets, step).astype(float)
    norms = (lifetimes**3).sum(-1) / 12
    errors = lifetimes.sum(-1)[norms > 0] / 6 / norms[norms > 0]
    return max(math.ceil(np.sqrt(errors.max(initial=0) / tolerance)), 1)


class Resolved(NamedTuple):
    """The `Condition` that samples give a landscape to the `TOLERANCE`.

    Infinite ends, and no ``levels``, stand for a window and a depth that the user chose to keep.
    """

    step: float
    start: float
    stop: float
    levels: int | None

    def __call__(self, sets: PointSet) -> Fault:
        lost = between_samples(sets, self.step) + outside(sets, self.start, self.stop, self.step)
        if self.levels is not None:
            lost += below(sets, self.levels, self.step)
        return lost > TOLERANCE * squared_norms(sets, self.step), (
            f"would be over {TOLERANCE:.0%} off on this Landscape's samples: its bars lie outside "
            "the range, are shorter, or overlap more than those that initialize saw. Initialize "
            "on all the diagrams, or leave out the resolution for the exact kernel."
        )


def _lifetimes(sets: PointSet, unit: float) -> Values:
    xp = namespace(sets)
    points = xp.where(sets.mask[..., None], sets.points, 0)
    return (points[..., 1] - points[..., 0]) / unit
