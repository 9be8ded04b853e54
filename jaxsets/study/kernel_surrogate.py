"""A Gaussian process with the user's kernel on a history that grows, in a few shapes."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxsets.core.numerics import Values, floating_type, round_up_size, safe_sqrt
from jaxsets.core.sets import PointSet
from jaxsets.gp import Model
from jaxsets.gp.fitting import standard_units
from jaxsets.gp.objective import Likelihood
from jaxsets.gp.observations import Observations
from jaxsets.gp.points.runs import Run, thinned
from jaxsets.gp.search import minimize
from jaxsets.pairwise import Kernel
from jaxsets.pairwise.precomputing import precomputed
from jaxsets.study.goal import Draw, no_tally
from jaxsets.study.trials import padded

# A model has room for one of these numbers of layouts. Hyperparameters are fitted on the first.
CAPACITIES = (320, 1024, 2048, 4096)
FIT_STEPS = 30
FIRST_FIT = 16
# A fit starts this far on the way to the last one, so that a part which that shut off can return.
WARM_START = 0.8
# Hyperparameters are fitted again whenever the history has grown by this factor.
REFIT_GROWTH = 1.3
# A value told since the last fit counts as at most so many deviations, lest float32 overflow.
MAX_DEVIATIONS = 1e8
#: The most daring ask hopes for so many deviations above the mean.
HOPE = 2.0


class LayoutCache:
    """Centred layouts as rows of one batch, each with the costly part of its features."""

    def __init__(self, kernel: Kernel, origin: np.ndarray, capacity: int) -> None:
        self.kernel, self.origin, self.capacity = kernel, origin, capacity
        self._precomputed: dict[bytes, list[np.ndarray]] = {}

    def batch(self, layouts: list[np.ndarray], rows: int = 0) -> PointSet:
        """In the user's coordinates and in NumPy, with copies of the first to make up ``rows``."""
        most = max(map(len, layouts))
        sets = padded(layouts, self.capacity if most <= self.capacity else round_up_size(most))
        points, order = (sets.points + self.origin).astype(sets.dtype), _filled(len(layouts), rows)
        return PointSet.unchecked(points[order], sets.weights[order])

    def likelihood(self, layouts: list[np.ndarray], y: np.ndarray) -> Likelihood:
        """Of standardised values, thinned if there are too many."""
        chosen = thinned(y, CAPACITIES[-1])
        layouts, rows = [layouts[i] for i in chosen], min(c for c in CAPACITIES if c >= len(chosen))
        sets, order = self.batch(layouts, rows), _filled(len(layouts), rows)
        noise = np.where(np.arange(rows) < len(layouts), 0, np.inf)
        data = Observations(sets, y[chosen][order].astype(sets.dtype), noise.astype(sets.dtype))
        parts = zip(*map(self._precomputed_for, layouts), strict=True)
        return Likelihood(self.kernel, data, [np.array(part)[order] for part in parts])

    def _precomputed_for(self, layout: np.ndarray) -> list[np.ndarray]:
        if (key := layout.tobytes()) not in self._precomputed:
            self._precomputed[key] = [
                part[0] for part in precomputed(self.kernel, self.batch([layout]))
            ]
        return self._precomputed[key]


class Fit(NamedTuple):
    """Unconstrained hyperparameters for ``(y - shift) / spread``."""

    values: dict[str, Any]
    shift: float
    spread: float

    def standardized(self, y: np.ndarray) -> np.ndarray:
        """The values as the model sees them."""
        with np.errstate(over="ignore"):
            return np.clip((y - self.shift) / self.spread, -MAX_DEVIATIONS, MAX_DEVIATIONS)


class Bound(NamedTuple):
    """A model's mean plus some deviations, as a `goal.Function`. It has nothing to tally."""

    model: Model
    origin: Float[Values, "d"]
    deviations: Float[Values, ""]

    tally = moved = no_tally

    def total(self, tally: None, layouts: PointSet) -> Values:
        mean, variance = self.model.predict(layouts.with_points(layouts.points + self.origin))
        return mean + self.deviations * safe_sqrt(variance)


class KernelSurrogate:
    """Its answers depend on the runs alone, and not on when it was asked for them."""

    def __init__(self, cache: LayoutCache) -> None:
        self.cache = cache
        self._fits: dict[bytes, Fit] = {}

    def model(self, runs: list[Run], origin: np.ndarray) -> tuple[Model, float, float]:
        """As for a `PointSurrogate`. The kernel has the user's coordinates already."""
        _, shift, spread = self._fit(runs)
        return self._standard(runs, []), shift, spread

    def draw(
        self, runs: list[Run], pending: list[np.ndarray], rng: np.random.Generator, daring: float
    ) -> Draw:
        """An upper confidence bound."""
        (_, shift, spread), dtype = self._fit(runs), floating_type()
        numbers = self.cache.origin.astype(dtype), np.asarray(HOPE * daring, dtype)
        return Draw([Bound(self._standard(runs, pending), *numbers)], [spread], shift, 0, spread)

    def _standard(self, runs: list[Run], pending: list[np.ndarray]) -> Model:
        """Of the standardised values. Predictions for pending layouts count as true."""
        fit, layouts = self._fit(runs), [run.layout for run in runs]
        y = fit.standardized(np.array([run.total for run in runs]))
        model = self.cache.likelihood(layouts, y).model(fit.values, 0, 1)
        if not pending:
            return model
        # That leaves nothing to hope for near them, so a batch spreads out.
        believed = np.r_[y, model.predict(self.cache.batch(pending)).mean]
        return self.cache.likelihood(layouts + pending, believed).model(fit.values, 0, 1)

    def _fit(self, runs: list[Run]) -> Fit:
        """The hyperparameters as of the last time that a fit was due."""
        y, counts = np.array([run.total for run in runs]), [min(len(runs), FIRST_FIT)]
        while (following := math.ceil(REFIT_GROWTH * counts[-1])) <= len(runs):
            counts.append(following)
        # The first value that differs from the rest must not wait for the next fit.
        varied = int(np.argmax(y != y[0])) + 1
        fit = None
        for count in sorted({max(count, varied) for count in counts}):
            # A later value can show an earlier one to be an outlier, so the count is no key.
            if (key := y[:count].tobytes()) not in self._fits:
                rows = thinned(y[:count], CAPACITIES[0])
                self._fits[key] = self._refit([runs[i].layout for i in rows], y[rows], fit)
            fit = self._fits[key]
        assert fit is not None
        return fit

    def _refit(self, layouts: list[np.ndarray], y: np.ndarray, last: Fit | None) -> Fit:
        units = Fit({}, *_units(y))
        likelihood = self.cache.likelihood(layouts, units.standardized(y))
        values = likelihood.start(fit_noise=True)
        if likelihood.data.y.any():
            problem = likelihood.problem(values)
            if last is not None:
                start = jax.tree.map(lambda a, b: a + WARM_START * (b - a), values, last.values)
                problem = problem._replace(start=start)
            values = minimize(problem, None, FIT_STEPS, False)[1]
        return units._replace(values=jax.device_get(values))


def _units(y: np.ndarray) -> tuple[float, float]:
    """`standard_units`, also for values whose squares are beyond float64."""
    size = float(np.abs(y).max())
    unit = size if size and not 1e-100 < size < 1e100 else 1.0
    shift, spread = standard_units(y / unit)
    return unit * shift, unit * spread


def _filled(count: int, rows: int) -> np.ndarray:
    return np.r_[np.arange(count), np.zeros(max(rows - count, 0), int)]
