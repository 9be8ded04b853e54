"""An exact Gaussian process, conditioned on observations."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, ArrayLike, Float, ScalarLike

from jaxsets.core.limits import check_memory
from jaxsets.core.numerics import cast, cropped, dot, is_traced, jit, reshaped
from jaxsets.core.parameters import static
from jaxsets.core.sets import PointSet, Sets
from jaxsets.core.sets.point_set import stored
from jaxsets.gp import observations
from jaxsets.gp.likelihood import Covariance, check_factorized, factorized
from jaxsets.gp.observations import Observations
from jaxsets.gp.posterior import Posterior, Prediction
from jaxsets.matrix import Prepared, gram, prepare
from jaxsets.matrix.interface import COPIES, rounded
from jaxsets.ops.padding import SMALL_CAPACITY
from jaxsets.pairwise import Kernel, Pairwise
from jaxsets.pairwise.base import structure_of


class Solution(NamedTuple):
    """The observations and their noise in the units of f, and the linear system that they make.

    Rows with infinite noise take no part. Such rows round up the size, so that data which grow
    seldom compile again.
    """

    residuals: Float[Array, "rows"]
    noise: Float[Array, "rows"]
    #: The lower Cholesky factor of the observations' covariance.
    factor: Float[Array, "rows rows"]
    #: The covariance's inverse times the residuals.
    alpha: Float[Array, "rows"]

    @staticmethod
    def of(covariance: Covariance, residuals: Array) -> Solution:
        _, factor, noise = covariance
        residuals = jnp.where(noise != jnp.inf, residuals, 0)
        return Solution(residuals, noise, factor, cho_solve((factor, True), residuals))


class Model(Posterior):
    """What `fit` and `condition` return: a pytree, so it can be an argument of ``jit``.

    The prior is ``prior_mean + scale * f``, where f has the covariance ``kernel``.
    """

    training: Prepared
    solution: Solution
    prior_mean: Float[Array, ""]
    scale: Float[Array, ""]
    #: The number of observations. None counts the rows that round up their number too.
    count: int | None = static(None)
    #: Whether float32 would blur y. Predictions are then float64 NumPy arrays.
    needs_float64: bool = static(False)

    @property
    def kernel(self) -> Pairwise:
        """The covariance of f."""
        return self.training.kernel

    @property
    def sets(self) -> PointSet:
        """The training sets."""
        return jax.tree.map(self.observed, self.training.sets)

    @property
    def residuals(self) -> Float[Array, "n"]:
        """The observations, in the units of f."""
        return self.observed(self.solution.residuals)

    @property
    def relative_noise(self) -> Float[Array, "n"]:
        """Their noise variances, in the units of f."""
        return self.observed(self.solution.noise)

    @property
    def alpha(self) -> Float[Array, "n"]:
        """The weight of each training set's kernel in the mean of f."""
        return self.observed(self.solution.alpha)

    def observed(self, rows: Array) -> Array:
        """The rows that belong to observations."""
        return cropped(rows, (self.count or len(rows), *rows.shape[1:]))

    def at_capacity(self) -> Self:
        return self.replace(count=None)

    def prior_covariance(self, sets: Sets) -> Float[Array, "*batch n"]:
        """The kernel between each set and each training set."""
        batch, shape = self._flattened(sets)
        size = len(batch), self.count or len(self.solution.alpha)
        if not len(batch):
            return jnp.zeros((*shape, size[1]), self._held_sets.dtype)
        check_memory(
            COPIES * size[0] * size[1] * self._held_sets.dtype.itemsize,
            f"The kernel between {size[0]:,} sets and {size[1]:,} training sets",
            "Pass a slice of the sets at a time.",
        )
        across = _prior_covariance(self.at_capacity(), self.beside(batch))
        return reshaped(cropped(across, size), (*shape, size[1]))

    def leave_one_out(self) -> Prediction:
        """The prediction at each training set from all the others."""
        if self.needs_float64:
            return self._widened(self._standard.leave_one_out())
        return Prediction(*map(self.observed, _leave_one_out(self.at_capacity())))

    def beside(self, batch: PointSet) -> Prepared:
        """Checked sets, in a standard shape and ready to meet the training sets."""
        if batch.dtype != (dtype := self._held_sets.dtype):
            batch = jax.tree.map(lambda leaf: stored(leaf, dtype), batch)
        if is_traced((self, batch)):
            return self.training.beside(batch)
        # Sets like the training sets then share one program, whatever their sizes.
        held = self._held_sets.capacity
        usual = (
            structure_of(self.kernel).allows_padding and batch.capacity <= held <= SMALL_CAPACITY
        )
        padded = rounded(self.kernel, batch.resized(held) if usual else batch)
        # One set gets no fillers, because optimisers predict at one set after another.
        padded = padded if len(batch) > 1 else jax.tree.map(lambda leaf: leaf[:1], padded)
        return self.training.beside(padded, whole_capacity=usual)

    def correlate(self, new: Prepared) -> tuple[Float[Array, "rows m"], Float[Array, "m"]]:
        """The prior covariance of the training sets with new ones, and their posterior variance."""
        new = new.embedded()
        across = jnp.where(self.solution.noise[:, None] != jnp.inf, self.training.cross(new), 0)
        whitened = solve_triangular(self.solution.factor, across, lower=True)
        return across, new.diagonal() - (whitened**2).sum(0)

    @property
    def _held_sets(self) -> PointSet:
        return self.training.sets

    def _predict_block(self, batch: PointSet) -> Prediction:
        parts = _predict(self.at_capacity(), self.beside(batch))
        return Prediction(*(cropped(part, (len(batch),)) for part in parts))

    def _covariance(self, batch: PointSet) -> Float[Array, "m m"]:
        across = self.at_capacity().prior_covariance(batch)
        return _covariance(self.solution.factor, gram(self.kernel, batch), across)

    def __repr__(self) -> str:
        return f"Model({self.kernel!r}, on {self.sets!r})"


def condition(
    kernel: Kernel, sets: Sets, y: Float[ArrayLike, "n"], noise: ArrayLike, mean: ScalarLike = 0.0
) -> Model:
    """The posterior of a Gaussian process, with nothing fitted or standardised.

    Unlike `fit`, it works under ``jit``, ``grad`` and ``vmap``.

    Args:
        kernel: A positive definite kernel with all its hyperparameters.
        sets: A batch of n sets.
        y: ``[n]`` or ``[n, 1]`` values.
        noise: The noise variance, or ``[n]`` of them. An infinite one leaves its observation out.
        mean: The constant prior mean.

    Returns:
        A `Model`.

    >>> from jaxsets.kernels import Count
    >>> model = condition(Count(), [[[0.0, 0.0]]], [2.0], noise=1.0)
    >>> [round(float(part), 4) for part in model.predict([[0.0, 0.0], [1.0, 1.0]])]
    [2.0, 2.0]
    """
    batch, y, noise = observations.checked(kernel, sets, y, noise)
    observations.check_residuals(y - mean, noise, batch.dtype)
    observations.check_consistent(kernel, batch, y, noise)
    model = conditioned(kernel, Observations(batch, y - mean, noise))
    return model.in_units(mean, 1.0, observations.needs_float64(y, noise, batch.dtype))


def conditioned(kernel: Kernel, observed: Observations) -> Model:
    """`condition` on checked observations that are in the kernel's units."""
    sets, residuals, noise = observed if is_traced(kernel) else observed.padded(kernel)
    model = solved(prepare(kernel, sets), residuals, noise)
    check_factorized(model.solution.alpha, kernel)
    return model.replace(count=len(observed.y))


@jit
def solved(training: Prepared, residuals: ArrayLike, noise: ArrayLike) -> Model:
    """The posterior of f."""
    dtype = training.sets.dtype
    training = training.replace(kernel=cast(training.kernel, dtype)).embedded()
    covariance = factorized(training.gram(), jnp.asarray(noise, dtype))
    solution = Solution.of(covariance, jnp.asarray(residuals, dtype))
    return Model(training, solution, jnp.zeros((), dtype), jnp.ones((), dtype))


@jit
def _predict(model: Model, new: Prepared) -> Prediction:
    across, variance = model.correlate(new)
    return model._in_units_of_y(dot(model.solution.alpha, across), variance)


@jit
def _prior_covariance(model: Model, new: Prepared) -> Array:
    return model.correlate(new)[0].T


@jit
def _leave_one_out(model: Model) -> Prediction:
    residuals, noise, factor, alpha = model.solution
    root = solve_triangular(factor, jnp.eye(len(alpha), dtype=alpha.dtype), lower=True)
    variance = 1 / (root**2).sum(0)
    return model._in_units_of_y(residuals - alpha * variance, variance - noise)


@jit
def _covariance(factor: Array, prior: Array, across: Array) -> Array:
    whitened = solve_triangular(factor, across.T, lower=True)
    return prior.astype(whitened.dtype) - dot(whitened.T, whitened)
