"""What a study maximises: the acquisition of its surrogates, as one pytree."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.acquisition import (
    log_expected_hypervolume_improvement,
    log_noisy_expected_improvement,
)
from jaxsets.core.numerics import Values, jit
from jaxsets.core.sets import PointSet
from jaxsets.gp import Model, Prediction
from jaxsets.pareto import open_boxes, undominated

BOX_CAPACITIES = (128, 1024)
# The front is thinned to this many points, by number of objectives, to bound the boxes.
FRONT_SIZES = {2: 127, 3: 43, 4: 15}
FAILURE_WEIGHT = 100


class Criterion(NamedTuple):
    """Models of the objectives and perhaps of success, and the boxes where a value gains."""

    objectives: list[Model]
    lower: Float[np.ndarray, "boxes k"]
    upper: Float[np.ndarray, "boxes k"]
    #: The factor on the objectives' predictive deviations. A small one exploits.
    exploration: Float[np.ndarray, ""]
    #: Once a run has failed: a model of the chance of success, and the least that will do.
    success: tuple[Model, np.ndarray] | None = None


def criterion(objectives: list[Model], means: np.ndarray, exploration: float) -> Criterion:
    """The criterion of improvement over the incumbents with these ``[n, k]`` posterior means."""
    front = means[undominated(means)] if means.shape[1] > 1 else means.max(0, keepdims=True)
    if means.shape[1] == 1:
        corners = [front, front + np.inf]
    else:
        # Well below the front's worst values, or its ends would hardly be worth extending.
        reference = front.min(0) - 0.5 * np.maximum(np.ptp(front, 0), means.std(0)) - 1e-6
        most = min(len(front), FRONT_SIZES[means.shape[1]])
        front = front[np.argsort(front[:, 0])[np.linspace(0, len(front) - 1, most).astype(int)]]
        boxes = open_boxes(front, reference)
        capacity = BOX_CAPACITIES[means.shape[1] > 2]
        corners = [np.pad(part, ((0, capacity - len(part)), (0, 0))) for part in boxes]
    lower, upper, share = (
        np.asarray(c, objectives[0].alpha.dtype) for c in (*corners, exploration)
    )
    return Criterion(objectives, lower, upper, share)


def acquisition(layouts: PointSet, criterion: Criterion, origin: Float[Values, "d"]) -> Array:
    """The log of the expected gain from trying each layout, which the models see at ``origin``."""
    layouts = layouts.with_points(layouts.points + origin.astype(layouts.dtype))
    predictions = [model.predict(layouts) for model in criterion.objectives]
    share = criterion.exploration**2
    predictions = [Prediction(mean, variance * share) for mean, variance in predictions]
    if len(predictions) == 1:
        best, noise = criterion.lower[0, 0], criterion.objectives[0].noise[0]
        gain = log_noisy_expected_improvement(predictions[0], best, share * noise)
    else:
        joint = Prediction(*(jnp.stack(parts, -1) for parts in zip(*predictions, strict=True)))
        gain = log_expected_hypervolume_improvement(joint, criterion.lower, criterion.upper)
    if criterion.success is None:
        return gain
    model, wanted = criterion.success
    # A failed run never corrects the objective's model, which stays hopeful there. So the gain is
    # compressed, and no hope can outweigh a likely failure.
    return jnp.arcsinh(gain) - FAILURE_WEIGHT * jax.nn.relu(wanted - model.predict(layouts).mean)


compiled_acquisition = jit(acquisition)
