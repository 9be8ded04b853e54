"""A Gaussian process conditioned on observations."""

import typing
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, ScalarLike

from jaxsets.core.limits import check_memory
from jaxsets.core.numerics import (
    USE_64_BITS,
    cast,
    covariance_root,
    cropped,
    dot,
    is_traced,
    namespace,
    symmetrized,
    zero_value,
)
from jaxsets.core.parameters import Module, static
from jaxsets.core.sets import PointSet, Sets, as_sets
from jaxsets.core.sets.domains import check_same_space
from jaxsets.core.sets.point_set import stored
from jaxsets.gp.likelihood import check_factorized, cholesky, regularized
from jaxsets.gp.observations import check_consistent, check_residuals, needs_float64, training_data
from jaxsets.matrix import evaluation, gram
from jaxsets.matrix.blocks import by_blocks
from jaxsets.matrix.buckets import Buckets, extents, partition
from jaxsets.matrix.interface import COPIES, rounded
from jaxsets.matrix.planning import Plan, make_plan
from jaxsets.matrix.routes import Route
from jaxsets.pairwise import Kernel

# A joint draw holds the covariance, its eigenvectors and their workspace.
JOINT_COPIES = 6


class Prediction(NamedTuple):
    """The posterior of the function itself, without the observations' noise."""

    mean: Float[Array, "*batch"]
    variance: Float[Array, "*batch"]


class Posterior(Module):
    """What the exact and the sparse model share."""

    if typing.TYPE_CHECKING:
        # A subclass has these as fields or as properties.
        kernel = sets = prior_mean = scale = relative_noise = typing.cast(Any, None)
        needs_float64 = False

    @property
    def noise(self) -> Float[Array, "n"]:
        """Each observation's noise variance, in the units of y."""
        if self.needs_float64:
            return _in_float64(self.relative_noise) * self.scale**2
        return self.relative_noise * self.scale**2

    def in_units(self, prior_mean: ScalarLike, scale: ScalarLike, needs_float64: bool) -> Self:
        """The same process f, as a model of ``prior_mean + scale * f``."""
        convert = np.float64 if needs_float64 else partial(stored, dtype=self.sets.dtype)
        units = {"prior_mean": convert(prior_mean), "scale": convert(scale)}
        return self.replace(**units, needs_float64=needs_float64)

    def predict(self, sets: Sets) -> Prediction:
        """The mean and variance at each set; scalars for a single one."""
        if self.needs_float64:
            return self._widened(self._standard.predict(sets))
        batch, shape = self._flattened(sets)
        if not len(batch):
            return Prediction(*jnp.zeros((2, *shape), self.sets.dtype))
        parts = by_blocks(self._predict_block, batch)
        return Prediction(*(part.reshape(shape) for part in parts))

    def covariance(self, sets: Sets) -> Float[Array, "m m"]:
        """The posterior covariance between the sets of a batch."""
        if self.needs_float64:
            return self.scale**2 * _in_float64(self._standard.covariance(sets))
        batch, _ = self._flattened(sets)
        check_memory(
            JOINT_COPIES * len(batch) ** 2 * self.sets.dtype.itemsize,
            f"The joint posterior of {len(batch):,} sets",
            "predict gives each set's own variance, for any number of them.",
        )
        return _in_units_squared(self._covariance(batch), self.scale)

    def sample(self, key: PRNGKeyArray, sets: Sets, shape: tuple[int, ...] = ()) -> Array:
        """Joint draws of the function at the sets, with ``shape`` as leading axes."""
        if self.needs_float64:
            draws = _in_float64(self._standard.sample(key, sets, shape))
            return self.prior_mean + self.scale * draws
        root, mean = covariance_root(self.covariance(sets)), self.predict(sets).mean
        draws = jax.random.normal(key, (*shape, mean.size), mean.dtype)
        return mean + dot(draws, root.T).reshape((*shape, *mean.shape))

    @property
    def _standard(self) -> Self:
        return self.in_units(0, 1, needs_float64=False)

    def _widened(self, standard: Prediction) -> Prediction:
        mean, variance = map(_in_float64, standard)
        return Prediction(self.prior_mean + self.scale * mean, self.scale**2 * variance)

    def _predict_block(self, batch: PointSet) -> Prediction:
        raise NotImplementedError

    def _covariance(self, batch: PointSet) -> Float[Array, "m m"]:
        """In the units of f."""
        raise NotImplementedError

    def _in_units_of_y(self, mean: Array, variance: Array) -> Prediction:
        variance = zero_value(variance, variance < 0)
        return Prediction(self.prior_mean + self.scale * mean, self.scale**2 * variance)

    def _flattened(self, sets: Sets) -> tuple[PointSet, tuple[int, ...]]:
        no_sets = isinstance(sets, list | tuple) and not sets
        given = self.sets[:0] if no_sets else as_sets(sets, self.kernel.domain.noun)
        self.kernel.domain.check(given)
        check_same_space(self.sets, given)
        xp, rows = namespace(given), (int(np.prod(given.batch_shape)), given.capacity)
        points = xp.asarray(given.points).reshape(*rows, given.dimension)
        batch = PointSet.unchecked(points, xp.asarray(given.weights).reshape(rows))
        return batch.resized(max(batch.capacity, 1)), given.batch_shape


class Model(Posterior):
    """What `fit` and `condition` return: a pytree, so it can be an argument of ``jit``.

    The prior is ``prior_mean + scale * f``, where f has the covariance ``kernel``.
    """

    kernel: Kernel
    sets: PointSet
    prior_mean: Float[Array, ""]
    scale: Float[Array, ""]
    #: The observations and their noise variances, in the units of f.
    residuals: Float[Array, "n"]
    relative_noise: Float[Array, "n"]
    route: Route
    embedded: evaluation.Embedded
    factor: Float[Array, "n n"]
    alpha: Float[Array, "n"]
    #: Whether float32 would blur y. Predictions are then float64 NumPy arrays.
    needs_float64: bool = static(False)

    def prior_covariance(self, sets: Sets) -> Float[Array, "*batch n"]:
        """The kernel between each set and each training set."""
        batch, shape = self._flattened(sets)
        size = len(batch), len(self.alpha)
        if not len(batch):
            return jnp.zeros((*shape, size[1]), self.alpha.dtype)
        check_memory(
            COPIES * size[0] * size[1] * self.alpha.dtype.itemsize,
            f"The kernel between {size[0]:,} sets and {size[1]:,} training sets",
            "Pass a slice of the sets at a time.",
        )
        if shape and not is_traced(self):
            batch = rounded(self.kernel, batch)
        across = _prior_covariance(self, batch, self._buckets(batch))
        return cropped(across, size).reshape(*shape, size[1])

    def leave_one_out(self) -> Prediction:
        """The prediction at each training set from all the others."""
        if self.needs_float64:
            return self._widened(self._standard.leave_one_out())
        return self._leave_one_out()

    @jax.jit
    def _leave_one_out(self) -> Prediction:
        root = solve_triangular(
            self.factor, jnp.eye(len(self.alpha), dtype=self.alpha.dtype), lower=True
        )
        variance = 1 / (root**2).sum(0)
        return self._in_units_of_y(
            self.residuals - self.alpha * variance, variance - self.relative_noise
        )

    def correlate(self, batch: PointSet, buckets: Buckets) -> tuple[Array, Array]:
        """The prior covariance of new sets with the training sets, and their own variance."""
        kernel, batch = cast((self.kernel, batch), self.alpha.dtype)
        new = evaluation.embed(self.route, kernel, batch, buckets, foreign=True)
        across = evaluation.cross(self.route, kernel, new, self.embedded)
        own = evaluation.diagonal(self.route, kernel, new)
        return jnp.where(self.relative_noise != jnp.inf, across, 0), own

    def _predict_block(self, batch: PointSet) -> Prediction:
        padded = batch if len(batch) == 1 or is_traced(self) else rounded(self.kernel, batch)
        parts = _predict(self, padded, self._buckets(padded))
        return Prediction(*(cropped(part, (len(batch),)) for part in parts))

    def _covariance(self, batch: PointSet) -> Float[Array, "m m"]:
        return _covariance(self, gram(self.kernel, batch), batch, self._buckets(batch))

    def _buckets(self, batch: PointSet) -> Buckets:
        return partition(extents(self.kernel, batch), None)

    def __repr__(self) -> str:
        return f"Model({self.kernel!r}, on {self.sets!r})"


def condition(
    kernel: Kernel, sets: Sets, y: Float[ArrayLike, "n"], noise: ArrayLike, mean: ScalarLike = 0.0
) -> Model:
    """The posterior with nothing fitted or standardised. ``noise`` is a variance.

    >>> from jaxsets.kernels import Count
    >>> model = condition(Count(), [[[0.0, 0.0]]], [2.0], noise=1.0)
    >>> [round(float(part), 4) for part in model.predict([[0.0, 0.0], [1.0, 1.0]])]
    [2.0, 2.0]
    """
    batch, y, noise = training_data(kernel, sets, y, noise)
    plan = make_plan(kernel, [batch], "further")
    check_residuals(y - mean, noise, batch.dtype)
    check_consistent(kernel, batch, y, noise)
    model = posterior(plan, kernel, batch, y - mean, noise)
    check_factorized(model.alpha, kernel)
    return model.in_units(mean, 1.0, needs_float64(y, noise, batch.dtype))


@jax.jit
def posterior(plan: Plan, kernel: Kernel, sets: PointSet, residuals: Any, noise: Any) -> Model:
    """`condition` on checked input, whose residuals and noise are in the kernel's units."""
    kernel = cast(kernel, sets.dtype)
    residuals, noise = residuals.astype(sets.dtype), noise.astype(sets.dtype)
    mean, scale = jnp.array([0, 1], sets.dtype)
    residuals = jnp.where(noise != jnp.inf, residuals, 0)
    embedded = evaluation.embed(plan.route, kernel, sets, plan.buckets[0])
    covariance, noise = regularized(evaluation.cross(plan.route, kernel, embedded, None), noise)
    factor = cholesky(covariance)
    alpha = cho_solve((factor, True), residuals)
    return Model(kernel, sets, mean, scale, residuals, noise, plan.route, embedded, factor, alpha)


@jax.jit
def _predict(model: Model, batch: PointSet, buckets: Buckets) -> Prediction:
    across, own = model.correlate(batch, buckets)
    explained = (solve_triangular(model.factor, across.T, lower=True) ** 2).sum(0)
    return model._in_units_of_y(dot(across, model.alpha), own - explained)


@jax.jit
def _prior_covariance(model: Model, batch: PointSet, buckets: Buckets) -> Array:
    return model.correlate(batch, buckets)[0]


@jax.jit
def _covariance(model: Model, prior: Array, batch: PointSet, buckets: Buckets) -> Array:
    whitened = solve_triangular(model.factor, model.correlate(batch, buckets)[0].T, lower=True)
    return prior.astype(whitened.dtype) - dot(whitened.T, whitened)


@jax.jit
def _in_units_squared(values: Array, scale: Array) -> Array:
    values = zero_value(values, jnp.eye(len(values), dtype=bool) & (values < 0))
    return scale**2 * symmetrized(values)


def _in_float64(values: Array) -> np.ndarray:
    if is_traced(values):
        raise ValueError(
            "Under jit, grad or vmap this model's predictions would be float32, which is too "
            f"coarse for its values of y. Fit it to (y - y.mean()) / y.std(), or {USE_64_BITS}"
        )
    return np.asarray(values, float)
