"""What a study climbs: the acquisition of its surrogates, as one pytree."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets import acquisition
from jaxsets.gp import Model, Prediction
from jaxsets.pareto import open_boxes, undominated
from jaxsets.sets import PointSet

BOX_CAPACITIES = (128, 1024)
# The front is thinned to this many points, by number of objectives, to bound the boxes.
FRONT_SIZES = {2: 127, 3: 43, 4: 15}


class Criterion(NamedTuple):
    """Models of the objectives and perhaps of success, and the boxes where a value gains."""

    objectives: list[Model]
    lower: Float[np.ndarray, "boxes k"]
    upper: Float[np.ndarray, "boxes k"]
    #: Once a run has failed: a model of the outcome, and the value above which a run works.
    success: tuple[Model, np.ndarray] | None = None


def criterion(objectives: list[Model], means: np.ndarray) -> Criterion:
    """The criterion that beats these ``[n, k]`` posterior means of the layouts tried."""
    front = means[undominated(means)] if means.shape[1] > 1 else means.max(0, keepdims=True)
    if means.shape[1] == 1:
        corners = [front, front + np.inf]
    else:
        # A little below the front's worst values, so that its ends are worth extending.
        reference = front.min(0) - 0.1 * np.maximum(np.ptp(front, 0), means.std(0)) - 1e-6
        most = min(len(front), FRONT_SIZES[means.shape[1]])
        front = front[np.argsort(front[:, 0])[np.linspace(0, len(front) - 1, most).astype(int)]]
        boxes = open_boxes(front, reference)
        capacity = BOX_CAPACITIES[means.shape[1] > 2]
        corners = [np.pad(part, ((0, capacity - len(part)), (0, 0))) for part in boxes]
    return Criterion(objectives, *(c.astype(objectives[0].alpha.dtype) for c in corners))


def worth(layouts: PointSet, criterion: Criterion) -> Array:
    """The log of the expected gain from trying each layout."""
    predictions = [model.predict(layouts) for model in criterion.objectives]
    if len(predictions) == 1:
        best, noise = criterion.lower[0, 0], criterion.objectives[0].noise[0]
        gain = acquisition.log_noisy_expected_improvement(predictions[0], best, NOISE_SHARE * noise)
    else:
        joint = Prediction(*(jnp.stack(parts, -1) for parts in zip(*predictions, strict=True)))
        gain = acquisition.log_expected_hypervolume_improvement(
            joint, criterion.lower, criterion.upper
        )
    if criterion.success is None:
        return gain
    model, threshold = criterion.success
    mean, variance = model.predict(layouts)
    outcome = Prediction(mean, variance + model.noise[0])
    return gain + CAUTION * acquisition.log_probability_of_improvement(outcome, threshold)


NOISE_SHARE = 1
# A gain outside the region that works is never seen, so the objective's model stays hopeful there.
CAUTION = 4
compiled_worth = jax.jit(worth)
