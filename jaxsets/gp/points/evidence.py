"""Bayesian linear regression whose prior and noise variances maximise the evidence.

It runs on the host in float64: the posterior is some 1e5 times narrower than the prior, and a
history that grows would compile again and again.
"""

import functools
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float

JITTER = 1e-13
# No hyperparameter moves a log variance further than this in one step.
LONGEST_STEP = 2.0


class Rows(NamedTuple):
    """``targets = design @ weights + noise``. The noise's variance is ``floor + sources @ v``."""

    design: Float[np.ndarray, "rows weights"]
    targets: Float[np.ndarray, "rows"]
    sources: Float[np.ndarray, "rows sources"]
    floor: Float[np.ndarray, "rows"]
    #: Further rows that are all zeros, with the first source as their noise.
    blank: int


class Prior(NamedTuple):
    """The log variances of the weights and the sources of noise are ``centre + effects @ h``.

    Each hyperparameter in h has a standard normal prior.
    """

    centre: Float[np.ndarray, "weights+sources"]
    effects: Float[np.ndarray, "weights+sources hyperparameters"]

    def variances(self, hyperparameters: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(self.centre + self.effects @ hyperparameters, 25))


class Guide(NamedTuple):
    """Weights that a likeness to other data suggests: ``mean + directions @ z``, for normal z."""

    mean: Float[np.ndarray, "weights"]
    directions: Float[np.ndarray, "weights k"]

    @staticmethod
    def none(weights: int) -> Guide:
        return Guide(np.zeros(weights), np.zeros((weights, 0)))


def condensed(design: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """No more rows than weights, and one more, which say the same if all have equal noise."""
    if len(design) <= design.shape[1] + 1:
        return design, targets
    rows = np.column_stack([design, targets])
    products = rows.T @ rows
    products[np.diag_indices_from(products)] *= 1 + 100 * JITTER
    products[np.diag_indices_from(products)] += 1e-30
    factor = scipy.linalg.cholesky(products, check_finite=False)
    return factor[:, :-1], factor[:, -1]


class Regression:
    """The posterior of the weights, given their variances about a guide, and those of the noise."""

    def __init__(self, rows: Rows, variances: np.ndarray, guide: Guide) -> None:
        rows = rows._replace(targets=rows.targets - rows.design @ guide.mean)
        self.rows, self.guide, count = rows, guide, rows.design.shape[1]
        self.deviations, self.sources = np.sqrt(variances[:count]), variances[count:]
        self.scaled = np.hstack([rows.design * self.deviations, rows.design @ guide.directions])
        covariance = self.scaled @ self.scaled.T
        self.noise = rows.floor + rows.sources @ self.sources + JITTER * covariance.diagonal()
        covariance[np.diag_indices_from(covariance)] += self.noise
        self.factor = scipy.linalg.cholesky(covariance, lower=True, check_finite=False)
        self.alpha = self._solved(rows.targets)

    @property
    def mean(self) -> np.ndarray:
        return self.guide.mean + self._weights(self.alpha @ self.scaled)

    @property
    def misfit(self) -> float:
        """Minus the log of the posterior's peak, up to terms in the variances alone."""
        return float(self.rows.targets @ self.alpha) / 2

    def deviation(self, rng: np.random.Generator) -> np.ndarray:
        """A draw from the posterior, less its mean (Matheron's rule)."""
        weights = rng.normal(size=self.scaled.shape[1])
        targets = self.scaled @ weights + np.sqrt(self.noise) * rng.normal(size=len(self.noise))
        return self._weights(weights - self._solved(targets) @ self.scaled)

    def root(self) -> np.ndarray:
        """An R with ``R @ R.T`` the posterior's covariance (Andrews, 1968)."""
        shifted = self.factor + np.diag(np.sqrt(self.noise))
        gain = self._whitened.T @ _forward(shifted, self.scaled)
        return self._weights((np.eye(len(gain)) - gain).T).T

    def tuned(self, prior: Prior, hyperparameters: np.ndarray) -> np.ndarray:
        """After a Newton step on the evidence, with the average information as its curvature."""
        rows, count = self.rows, len(self.deviations)
        scaled, pull = self.scaled[:, :count], self.alpha @ self.scaled[:, :count]
        precisions = (scipy.linalg.lapack.dtrtri(self.factor, lower=True)[0] ** 2).sum(0)
        noises = rows.sources * self.sources
        explained = np.r_[pull**2, self.alpha**2 @ noises]
        expected = np.r_[(self._whitened[:, :count] ** 2).sum(0), precisions @ noises]
        expected[count] += rows.blank * self.sources[0] / (self.sources[0] + rows.floor.min())
        slope = (explained - expected) @ prior.effects / 2 - hyperparameters
        changes = np.hstack([scaled * pull, noises * self.alpha[:, None]]) @ prior.effects
        changes = _forward(self.factor, changes)
        # Where a variance is far too large the information is small, but the slope bounds a step.
        damping = np.abs(slope) * np.abs(prior.effects).max(0) / LONGEST_STEP
        curvature = changes.T @ changes / 2 + np.diag(1 + damping)
        step = np.linalg.solve(curvature, slope)
        return hyperparameters + step / max(1, np.abs(prior.effects @ step).max() / 3)

    @functools.cached_property
    def _whitened(self) -> np.ndarray:
        return _forward(self.factor, self.scaled)

    def _weights(self, standard: np.ndarray) -> np.ndarray:
        """From standard normal coordinates on the last axis."""
        own, shared = np.split(standard, [len(self.deviations)], -1)
        return self.deviations * own + shared @ self.guide.directions.T

    def _solved(self, targets: np.ndarray) -> np.ndarray:
        return scipy.linalg.cho_solve((self.factor, True), targets, check_finite=False)


def _forward(lower: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return scipy.linalg.solve_triangular(lower, columns, lower=True, check_finite=False)
