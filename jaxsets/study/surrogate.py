"""Gaussian processes on a history that grows, in a few shapes so that little compiles again."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxsets.gp import Model
from jaxsets.gp.fitting import Data, Likelihood, standard_units
from jaxsets.gp.search import minimize
from jaxsets.numerics import floating_type, ladder
from jaxsets.pairwise import Kernel
from jaxsets.pairwise.digests import digests_of
from jaxsets.sets import PointSet

# A model has room for one of these numbers of layouts. Hyperparameters are fitted on the first.
CAPACITIES = (320, 1024, 2048, 4096)
FIT_STEPS = 30
FIRST_FIT = 16
# A fit starts this far on the way to the last one, so that a part which that shut off can return.
MEMORY = 0.8
# Hyperparameters are fitted again whenever the history has grown by this factor.
REFIT_GROWTH = 1.3


class Archive:
    """Layouts as rows of one batch, each with its digests, which are computed once."""

    def __init__(self, kernel: Kernel, origin: np.ndarray, capacity: int) -> None:
        self.kernel, self.origin, self.capacity = kernel, origin, capacity
        self._digests: dict[bytes, list[np.ndarray]] = {}

    def batch(self, layouts: list[np.ndarray], rows: int = 0) -> PointSet:
        """The layouts in NumPy, with copies of the first to make up ``rows``."""
        counts = np.array([len(layout) for layout in layouts])
        capacity = self.capacity if counts.max() <= self.capacity else ladder(counts.max())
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
        chosen = np.flatnonzero(~np.isnan(y))
        chosen = chosen[_thinned(len(chosen), CAPACITIES[-1])]
        layouts, rows = [layouts[i] for i in chosen], min(c for c in CAPACITIES if c >= len(chosen))
        sets, order = self.seen(layouts, rows), _filled(len(layouts), rows)
        noise = np.where(np.arange(rows) < len(layouts), 0, np.inf)
        data = Data(sets, y[chosen][order].astype(sets.dtype), noise.astype(sets.dtype))
        parts = zip(*map(self._digests_of, layouts), strict=True)
        return Likelihood(self.kernel, data, [np.array(part)[order] for part in parts])

    def _digests_of(self, layout: np.ndarray) -> list[np.ndarray]:
        if (key := layout.tobytes()) not in self._digests:
            self._digests[key] = [part[0] for part in digests_of(self.kernel, self.seen([layout]))]
        return self._digests[key]


class Fit(NamedTuple):
    """Unconstrained hyperparameters for ``(y - shift) / spread``."""

    values: dict[str, Any]
    shift: float
    spread: float


class Surrogate:
    """One quantity's model. It depends on the history alone, and not on when it was asked for."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._fits: dict[int, Fit] = {}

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
            if count not in self._fits:
                rows = known[_thinned(count, CAPACITIES[0])]
                self._fits[count] = self._refit([layouts[i] for i in rows], y[rows], fit)
            fit = self._fits[count]
        assert fit is not None
        return fit

    def _refit(self, layouts: list[np.ndarray], y: np.ndarray, last: Fit | None) -> Fit:
        shift, spread = standard_units(y)
        likelihood = self.archive.likelihood(layouts, (y - shift) / spread)
        values = likelihood.start(fit_noise=True)
        if likelihood.data.y.any():
            problem = likelihood.problem(values)
            if last is not None:
                start = jax.tree.map(lambda a, b: a + MEMORY * (b - a), values, last.values)
                problem = problem._replace(start=start)
            values = minimize(problem, None, FIT_STEPS, False)[1]
        return Fit(jax.device_get(values), shift, spread)

    def model(
        self, layouts: list[np.ndarray], y: Float[np.ndarray, "n"], waiting: list[np.ndarray]
    ) -> Model:
        """The posterior of the standardised y. Predictions for waiting layouts count as true."""
        values, shift, spread = self.fit(layouts, y)
        y = (y - shift) / spread
        model = self.archive.likelihood(layouts, y).model(values, 0, 1)
        if not waiting:
            return model
        # That leaves nothing to gain near them, so a batch spreads out.
        believed = np.r_[y, model.predict(self.archive.seen(waiting)).mean]
        return self.archive.likelihood(layouts + waiting, believed).model(values, 0, 1)


def _filled(count: int, rows: int) -> np.ndarray:
    return np.r_[np.arange(count), np.zeros(max(rows - count, 0), int)]


def _thinned(count: int, most: int) -> np.ndarray:
    """Evenly spaced positions, if there are too many."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
