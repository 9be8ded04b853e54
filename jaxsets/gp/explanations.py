"""What each point of a set adds to a model's prediction."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsets.core.numerics import cropped, is_traced, jit, reshaped, round_up_size
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import Domain
from jaxsets.pairwise.base import structure_of

#: From a model and one set to a prediction. It must be hashable.
type Predictor = Callable[[Any, PointSet], Array]


def contributions(predict: Predictor, model: Any, batch: PointSet, shape: tuple[int, ...]) -> Array:
    """For a flat batch that had this shape: ``[*shape, n]``, and then the prediction's own axes."""
    n, may_pad = batch.capacity, structure_of(model.kernel).allows_padding and not is_traced(batch)
    found = _contributions(predict, model, batch.resized(round_up_size(n)) if may_pad else batch)
    return reshaped(
        cropped(found, (len(batch), n, *found.shape[2:])), (*shape, n, *found.shape[2:])
    )


@functools.partial(jit, static_argnums=0)
def _contributions(predict: Predictor, model: Any, batch: PointSet) -> Array:
    def one(x: PointSet) -> Array:
        def at(weights: Array) -> Array:
            return predict(model, PointSet.unchecked(x.points, weights))

        if _takes_whole_points(model.kernel.domain):
            # Such a kernel has no slope in the weights, so each point is deleted in turn.
            rows = jnp.arange(x.capacity)
            without = jax.lax.map(lambda row: at(jnp.where(rows == row, 0, x.weights)), rows)
            found = (at(x.weights) - without).T
        else:
            found = jax.jacrev(at)(x.weights) * x.weights
        return jnp.where(x.mask, found, 0).T

    return jax.lax.map(one, batch)


def _takes_whole_points(domain: Domain) -> bool:
    return domain.whole or any(_takes_whole_points(inner) for _, inner in domain.channels)
