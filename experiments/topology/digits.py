"""Learn a filtration of scikit-learn's digits together with a kernel on their diagrams."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxsets as js
from experiments.topology import settings as s

HEAT = js.distances.Induced(js.kernels.Features(lambda f: js.persistence.heat(f, s.NODES, s.SIGMA)))
KERNEL = js.kernels.over_channels(js.kernels.RBF(HEAT, s.LENGTHSCALE), [0, 1])
BARS = {"dimension": [0, 1], "essential": s.END, "longest": s.BARS}


class Learnt(NamedTuple):
    maps: np.ndarray
    model: js.classify.Classifier
    answer: float  #: the accuracy on held-out digits


def filtration(maps, images, xp=np):
    """Ink and paper each have a map of values."""
    return xp.minimum(xp.where(images > s.INK, maps[0] + (16 - images) / 16, maps[1]), s.END)


def run(train, test, learn_filtration=True):
    (images, labels), (raw, rebuild) = train, js.unconstrain(KERNEL)
    targets, optimizer = np.eye(10, dtype=np.float32)[labels] - 0.1, optax.adam(s.DIGIT_RATE)

    def loss(parameters, images, targets):
        """The squared error of kernel ridge regression, with each digit left out in turn."""
        maps, raw = parameters
        values = filtration(maps if learn_filtration else s.FIXED, images, jnp)
        gram = js.gram(rebuild(raw), jax.vmap(lambda x: js.homology.cubical(x, **BARS))(values))
        inverse = jnp.linalg.inv(gram + s.NOISE * np.eye(len(gram)))
        return ((inverse @ targets / inverse.diagonal()[:, None]) ** 2).mean()

    @jax.jit
    def step(parameters, state, *batch):
        updates, state = optimizer.update(jax.grad(loss)(parameters, *batch), state)
        return optax.apply_updates(parameters, updates), state

    state = optimizer.init(parameters := (s.FIXED, raw))
    for rows in s.batches(len(labels)):
        parameters, state = step(parameters, state, images[rows], targets[rows])
    maps, raw = jax.device_get(parameters)
    seen, unseen = (
        js.homology.cubical(list(filtration(maps, x)), **BARS) for x in (images, test[0])
    )
    model = js.classify.condition(rebuild(raw), seen, labels, s.NOISE)
    return Learnt(maps, model, float(np.mean(model.predict(unseen) == test[1])))
