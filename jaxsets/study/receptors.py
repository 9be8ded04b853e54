r"""A limit that is measured at a place, as noise is at a house. The place is learnt.

.. math:: c = a + b \, g\big(\max_m u_m \sum_i w_i \, (h^2 + r_{im}^2)^{-p} e^{-\alpha r_{im}}\big)

Point i is at the distance r from receptor m, w is a factor for its kind, and g runs from a
logarithm to a line. A general model needs dozens of runs to find a peak that these few numbers fix.
"""

from typing import NamedTuple

import jax
import numpy as np
import scipy
from jaxtyping import Float

from jaxsets.core.numerics import Values, floating_type, namespace
from jaxsets.core.sets import PointSet
from jaxsets.gp.points.runs import Run, thinned
from jaxsets.study.goal import no_tally
from jaxsets.study.space import Space
from jaxsets.study.trials import padded

#: A limit may be the worst of so many receptors.
MOST_RECEPTORS = 4
#: Each is sought among so many places, up to so many half widths from the centre.
PLACES, REACH, STARTS = 400, 1.6, 3
RESEATINGS, MOST_RUNS = 2, 64
#: The form holds if it leaves less than this share of the variance, with so many runs to spare.
UNEXPLAINED, SPARE_RUNS = 0.05, 2
#: A residual below this share of the deviation counts as none.
EXACT = 3e-3
#: The prior means and deviations of a, b, log h, log p, log alpha, and g's exponent.
SHARED = np.array([[0, 0, -2.5, 0, -0.5, 0], [10, 10, 1, 1, 1.5, 0.5]])
#: How much nearer to a cheap simulator's numbers those of the costly one are expected.
LIKENESS = 0.2


class Receptors(NamedTuple):
    """A `goal.Function` with nothing to tally. Lengths are in units of ``size``."""

    size: Float[Values, ""]
    shared: Float[Values, "6"]
    #: The log of each kind's w.
    kinds: Float[Values, "kinds"]
    #: Each one's position, and the log of its u.
    places: Float[Values, "receptors d+1"]

    tally = moved = no_tally

    def total(self, tally: None, layouts: PointSet) -> Values:
        return self.shared[0] + self.shared[1] * self.shaped(self.levels(layouts).max(-1))

    def levels(self, layouts: PointSet) -> Float[Values, "*batch receptors"]:
        """The log of what reaches each receptor."""
        xp, (*place, level) = namespace((self, layouts)), self.places.T
        core, power, absorption = xp.exp(self.shared[2:5])
        squares = sum(
            (layouts.points[..., k, None] / self.size - x) ** 2 for k, x in enumerate(place)
        )
        squares, weights = squares + core**2, layouts.weights
        if len(self.kinds):
            weights = weights * xp.exp(
                xp.asarray(self.kinds)[layouts.points[..., -1].astype(np.int32)]
            )
        received = xp.exp(-power * xp.log(squares) - absorption * xp.sqrt(squares))
        return level + xp.log((weights[..., None] * received).mean(-2) + 1e-30)

    def shaped(self, level: Values) -> Values:
        """Box and Cox's transform of a level's exponential."""
        xp = namespace((self, level))
        exponent = xp.where(xp.abs(self.shared[5]) < 1e-6, 1e-6, self.shared[5])
        return xp.expm1(xp.minimum(exponent * level, 30)) / exponent


class Found(NamedTuple):
    """The runs' totals are about ``shift + spread * receptors``. A spread of 0 means no fit."""

    receptors: Receptors
    shift: float
    spread: float

    def stored(self) -> Receptors:
        """In one shape whatever was found, so that a search compiles once."""
        places = np.resize(self.receptors.places, (MOST_RECEPTORS, self.receptors.places.shape[1]))
        filled = self.receptors._replace(places=places)
        return jax.tree.map(lambda part: np.asarray(part, floating_type()), filled)


def fit_receptors(runs: list[Run], space: Space, like: Found | None = None) -> Found:
    """As many receptors as the totals bear out, in a centred space."""
    runs = [runs[i] for i in thinned(np.array([run.total for run in runs]), MOST_RUNS)]
    layouts, y = batch_of(runs, space), np.array([run.total for run in runs])
    if like is not None and like.spread:
        standard = (y - like.shift) / like.spread
        return like._replace(receptors=_refined(like.receptors, layouts, standard, True)[1])
    d, rng = space.site.dimension, np.random.default_rng(0)
    size, half_widths = np.asarray(space.site.size), space.site.bounds[1] / space.site.size
    grid = np.column_stack(
        [REACH * half_widths * rng.uniform(-1, 1, (PLACES, d)), np.zeros(PLACES)]
    )
    is_place = np.arange(d + 1) < d
    current = Receptors(size, SHARED[0], np.zeros(space.kind_count), grid[:0])
    best, least = Found(current._replace(places=grid[:1]), 0, 0), UNEXPLAINED
    for count in range(1, MOST_RECEPTORS + 1):
        # The search for each further receptor uses up runs too, or it would find some in noise.
        spare = len(y) - (2 * count - 1) * (d + 1) - 2 - max(space.kind_count - 1, 0)
        if spare < SPARE_RUNS or not y.std() or least < 2 * EXACT**2:
            break
        standard = (y - y.mean()) / y.std()
        starts = _with_one_more(current, grid, layouts, standard)
        # Too few receptors bend the shared numbers, and stand between the true places.
        for _ in range(RESEATINGS * count * (count > 1)):
            fewer = starts[-1]._replace(shared=SHARED[0], places=starts[-1].places[1:] * is_place)
            starts[-1] = _with_one_more(fewer, grid, layouts, standard)[0]
        squares, current = min((_refined(s, layouts, standard) for s in starts), key=lambda f: f[0])
        # A further receptor must earn its place.
        if squares / spare < least:
            best, least = Found(current, y.mean(), y.std()), squares / spare / 2
    return best


def batch_of(runs: list[Run], space: Space) -> PointSet:
    """With the capacity of a search's layouts, or more, and weights that make up for that."""
    capacity = max(space.counts[1], *(len(run.layout) for run in runs))
    batch = jax.tree.map(np.float64, padded([run.layout for run in runs], capacity))
    return PointSet.unchecked(batch.points, batch.weights * capacity / space.counts[1])


def _with_one_more(
    current: Receptors, grid: np.ndarray, layouts: PointSet, y: np.ndarray
) -> list[Receptors]:
    """With each of the few places of the grid that explain the most, and a line through them."""
    others = current.levels(layouts).max(-1, initial=-np.inf, keepdims=True)
    columns = current.shaped(np.maximum(current._replace(places=grid).levels(layouts), others))
    means, deviations = columns.mean(0), columns.std(0) + 1e-9
    correlations = y @ (columns - means) / (len(y) * deviations)
    slopes = correlations / deviations
    return [
        current._replace(
            shared=np.r_[-slopes[k] * means[k], slopes[k], current.shared[2:]],
            places=np.vstack([current.places, grid[k]]),
        )
        for k in np.argsort(-np.abs(correlations))[:STARTS]
    ]


def _refined(
    start: Receptors, layouts: PointSet, y: np.ndarray, is_prior: bool = False
) -> tuple[float, Receptors]:
    """The sum of squared residuals at the most probable numbers, and those."""
    numbers = np.concatenate(start[1:], None)
    rest = len(numbers) - SHARED.shape[1]
    mean, deviations = np.r_[SHARED[0], np.zeros(rest)], np.r_[SHARED[1], np.ones(rest)]
    if is_prior:
        mean, deviations = numbers, np.minimum(LIKENESS * deviations, 1)

    def named(numbers: np.ndarray) -> Receptors:
        shared, kinds, places = np.split(numbers, np.cumsum([SHARED.shape[1], len(start.kinds)]))
        return Receptors(start.size, shared, kinds, places.reshape(start.places.shape))

    def errors(numbers: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.nan_to_num(named(numbers).total(None, layouts) - y).clip(-1e6, 1e6)

    def weighted(numbers: np.ndarray, noise: float) -> np.ndarray:
        return np.r_[errors(numbers) / noise, (numbers - mean) / deviations]

    noise = 0.1
    for _ in range(2):
        numbers = scipy.optimize.least_squares(weighted, numbers, args=(noise,), max_nfev=15).x
        noise = max(float(np.sqrt(np.mean(errors(numbers) ** 2))), EXACT)
    return float((errors(numbers) ** 2).sum()), named(numbers)
