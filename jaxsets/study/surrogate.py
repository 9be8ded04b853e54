"""Gaussian processes on a history that grows, in a few shapes so that little compiles again."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxsets.core.numerics import floating_type, round_up_size
from jaxsets.core.sets import PointSet
from jaxsets.gp import Model
from jaxsets.gp.fitting import standard_units
from jaxsets.gp.objective import Likelihood
from jaxsets.gp.observations import Observations
from jaxsets.gp.search import minimize
from jaxsets.pairwise import Kernel
from jaxsets.pairwise.precomputing import precomputed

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


class LayoutCache:
    """Layouts as rows of one batch, each with the costly part of its features, computed once."""

    def __init__(self, kernel: Kernel, origin: np.ndarray, capacity: int) -> None:
        self.kernel, self.origin, self.capacity = kernel, origin, capacity
        self._precomputed: dict[bytes, list[np.ndarray]] = {}

    def batch(self, layouts: list[np.ndarray], rows: int = 0) -> PointSet:
        """The layouts in NumPy, with copies of the first to make up ``rows``."""
        counts = np.array([len(layout) for layout in layouts])
        capacity = self.capacity if counts.max() <= self.capacity else round_up_size(counts.max())
        live = np.arange(capacity) < counts[:, None]
        points = np.zeros((*live.shape, len(self.origin)), floating_type())
        points[live] = np.concatenate(layouts)
        order = _filled(len(layouts), rows)
        return PointSet.unchecked(points[order], live[order].astype(points.dtype))

    def seen(self, layouts: list[np.ndarray], rows: int = 0) -> PointSet:
        """`batch`, moved to where the kernel expects it."""
        sets = self.batch(layouts, rows)
        return sets.with_points((sets.points + self.origin).astype(sets.dtype))

    def likelihood(self, layouts: list[np.ndarray], y: np.ndarray) -> Likelihood:
        """Of the layouts whose standardised y is not NaN."""
        chosen = modelled_rows(y)
        layouts, rows = [layouts[i] for i in chosen], min(c for c in CAPACITIES if c >= len(chosen))
        sets, order = self.seen(layouts, rows), _filled(len(layouts), rows)
        noise = np.where(np.arange(rows) < len(layouts), 0, np.inf)
        data = Observations(sets, y[chosen][order].astype(sets.dtype), noise.astype(sets.dtype))
        parts = zip(*map(self._precomputed_for, layouts), strict=True)
        return Likelihood(self.kernel, data, [np.array(part)[order] for part in parts])

    def _precomputed_for(self, layout: np.ndarray) -> list[np.ndarray]:
        if (key := layout.tobytes()) not in self._precomputed:
            self._precomputed[key] = [
                part[0] for part in precomputed(self.kernel, self.seen([layout]))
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


class Surrogate:
    """One quantity's model. It depends on the history alone, and not on when it was asked for."""

    def __init__(self, cache: LayoutCache) -> None:
        self.cache = cache
        self._fits: dict[bytes, Fit] = {}

    def fit(self, layouts: list[np.ndarray], y: Float[np.ndarray, "n"]) -> Fit:
        """The hyperparameters as of the last time that a fit was due. NaN marks no value."""
        known = np.flatnonzero(~np.isnan(y))
        counts = [min(len(known), FIRST_FIT)]
        while (following := math.ceil(REFIT_GROWTH * counts[-1])) <= len(known):
            counts.append(following)
        # The first value that differs from the rest must not wait for the next fit.
        varied = int(np.argmax(y[known] != y[known[0]])) + 1
        fit = None
        for count in sorted({max(count, varied) for count in counts}):
            # A later value can show an earlier one to be an outlier, so the count is no key.
            if (key := y[: known[count - 1] + 1].tobytes()) not in self._fits:
                rows = known[_thinned(count, CAPACITIES[0])]
                self._fits[key] = self._refit([layouts[i] for i in rows], y[rows], fit)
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

    def model(
        self, layouts: list[np.ndarray], y: Float[np.ndarray, "n"], pending: list[np.ndarray]
    ) -> Model:
        """The posterior of the standardised y. Predictions for pending layouts count as true."""
        fit = self.fit(layouts, y)
        values, y = fit.values, fit.standardized(y)
        model = self.cache.likelihood(layouts, y).model(values, 0, 1)
        if not pending:
            return model
        # That leaves nothing to gain near them, so a batch spreads out.
        believed = np.r_[y, model.predict(self.cache.seen(pending)).mean]
        return self.cache.likelihood(layouts + pending, believed).model(values, 0, 1)


def modelled_rows(y: Float[np.ndarray, "n"]) -> Int[np.ndarray, "m"]:
    """The rows that a model of y holds: those with a value, thinned if there are too many."""
    known = np.flatnonzero(~np.isnan(y))
    return known[_thinned(len(known), CAPACITIES[-1])]


def _units(y: np.ndarray) -> tuple[float, float]:
    """`standard_units`, also for values whose squares are beyond float64."""
    size = float(np.abs(y).max())
    unit = size if size and not 1e-100 < size < 1e100 else 1.0
    shift, spread = standard_units(y / unit)
    return unit * shift, unit * spread


def _filled(count: int, rows: int) -> np.ndarray:
    return np.r_[np.arange(count), np.zeros(max(rows - count, 0), int)]


def _thinned(count: int, most: int) -> np.ndarray:
    """Evenly spaced positions, if there are too many."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
