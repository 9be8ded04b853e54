"""What the exact and the sparse Gaussian process share: predictions in the units of y."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, ScalarLike

from jaxsets.core.limits import check_memory
from jaxsets.core.numerics import (
    USE_64_BITS,
    covariance_root,
    cropped,
    dot,
    is_traced,
    jit,
    namespace,
    reshaped,
    symmetrized,
    zero_value,
)
from jaxsets.core.parameters import Module
from jaxsets.core.sets import PointSet, Sets, checked_sets
from jaxsets.core.sets.domains import check_same_space
from jaxsets.core.sets.point_set import stored
from jaxsets.gp.explanations import contributions
from jaxsets.matrix.blocks import by_blocks
from jaxsets.matrix.interface import rounded

# A joint draw holds the covariance, its eigenvectors and their workspace.
JOINT_COPIES = 6


class Prediction(NamedTuple):
    """The posterior of the function itself, without the observations' noise."""

    mean: Float[Array, "*batch"]
    variance: Float[Array, "*batch"]


class Posterior(Module):
    """What the exact and the sparse model share."""

    if TYPE_CHECKING:
        # A subclass has these as fields or as properties.
        kernel = _held_sets = prior_mean = scale = relative_noise = cast(Any, None)
        needs_float64 = False

    @property
    def noise(self) -> Float[Array, "n"]:
        """Each observation's noise variance, in the units of y."""
        if self.needs_float64:
            return _in_float64(self.relative_noise) * self.scale**2
        return self.relative_noise * self.scale**2

    def in_units(self, prior_mean: ScalarLike, scale: ScalarLike, needs_float64: bool) -> Self:
        """The same process f, as a model of ``prior_mean + scale * f``."""

        def convert(value: ScalarLike) -> ScalarLike:
            if needs_float64:
                return np.asarray(value, np.float64)[()]
            return stored(value, self._held_sets.dtype)

        units = {"prior_mean": convert(prior_mean), "scale": convert(scale)}
        return self.replace(**units, needs_float64=needs_float64)

    def predict(self, sets: Sets) -> Prediction:
        """The mean and variance at each set; scalars for a single one."""
        if self.needs_float64:
            return self._widened(self._standard.predict(sets))
        batch, shape = self._flattened(sets)
        if not len(batch):
            return Prediction(*jnp.zeros((2, *shape), self._held_sets.dtype))
        parts = by_blocks(self._predict_block, batch)
        return Prediction(*(reshaped(part, shape) for part in parts))

    def explain(self, sets: Sets) -> Float[Array, "*batch n"]:
        """What each point adds to the predicted mean: its weight times the gradient in that weight.

        For a kernel that takes only whole points, it is what deleting the point would take away.
        Padding has zeros.
        """
        if self.needs_float64:
            return self.scale * _in_float64(self._standard.explain(sets))
        return contributions(_mean, self.at_capacity(), *self._flattened(sets))

    def at_capacity(self) -> Self:
        """The same predictions, from a pytree whose structure hides the number of observations."""
        return self

    def covariance(self, sets: Sets) -> Float[Array, "m m"]:
        """The posterior covariance between the sets of a batch."""
        if self.needs_float64:
            return self.scale**2 * _in_float64(self._standard.covariance(sets))
        batch, _ = self._flattened(sets)
        check_memory(
            JOINT_COPIES * len(batch) ** 2 * self._held_sets.dtype.itemsize,
            f"The joint posterior of {len(batch):,} sets",
            "predict gives each set's own variance, for any number of them.",
        )
        padded = batch if is_traced(self) or not len(batch) else rounded(self.kernel, batch)
        return cropped(_in_units_squared(self._covariance(padded), self.scale), (len(batch),) * 2)

    def sample(self, key: PRNGKeyArray, sets: Sets, shape: tuple[int, ...] = ()) -> Array:
        """Joint draws of the function at the sets, with ``shape`` as leading axes."""
        if self.needs_float64:
            draws = _in_float64(self._standard.sample(key, sets, shape))
            return self.prior_mean + self.scale * draws
        return _draws(key, self.covariance(sets), self.predict(sets).mean, tuple(shape))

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
        given = self._held_sets[:0] if no_sets else checked_sets(self.kernel.domain, sets=sets)[0]
        check_same_space(self._held_sets, given)
        xp, rows = namespace(given), (math.prod(given.batch_shape), given.capacity)
        points = xp.asarray(given.points).reshape(*rows, given.dimension)
        batch = PointSet.unchecked(points, xp.asarray(given.weights).reshape(rows))
        return batch.resized(max(batch.capacity, 1)), given.batch_shape


def _mean(model: Posterior, x: PointSet) -> Array:
    # Without the prior mean, which would round a small difference away.
    return model.replace(prior_mean=0 * model.prior_mean).predict(x).mean


@partial(jit, static_argnums=3)
def _draws(key: PRNGKeyArray, covariance: Array, mean: Array, shape: tuple[int, ...]) -> Array:
    draws = jax.random.normal(key, (*shape, mean.size), mean.dtype)
    return mean + dot(draws, covariance_root(covariance).T).reshape((*shape, *mean.shape))


@jit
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
