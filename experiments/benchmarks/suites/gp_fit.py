"""A whole first fit, compilation included, beside plain ``vmap``."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

import jaxsets as js
from experiments.benchmarks.harness import Peer, Row
from experiments.benchmarks.inputs import Inputs

EVALUATIONS = 20


@jax.jit
@jax.value_and_grad
def plain_gram_total(logs: jax.Array, points: jax.Array, masses: jax.Array) -> jax.Array:
    """The sum of the Gram matrix of RBF(MMD), as one would write it without this library."""
    lengthscale, scale = jnp.exp(logs)

    def mean_map(x: jax.Array, a: jax.Array, y: jax.Array, b: jax.Array) -> jax.Array:
        return a @ jnp.exp(-((x[:, None] - y) ** 2).sum(-1) / (2 * lengthscale**2)) @ b

    rows = jax.vmap(jax.vmap(mean_map, (None, None, 0, 0)), (0, 0, None, None))
    products = rows(points, masses, points, masses)
    own = products.diagonal()
    return jnp.exp(-(own[:, None] + own - 2 * products) / (2 * scale**2)).sum()


def rows(inputs: Inputs) -> Iterator[Row]:
    clouds = inputs.clouds(300, 10, 20)
    y = np.asarray(js.problems.wake_mimic([100 * cloud - 50 for cloud in clouds]))
    sets = js.pad(clouds)
    masses = sets.weights / sets.weights.sum(1, keepdims=True)

    def first_fit() -> js.gp.Model:
        jax.clear_caches()
        return js.gp.fit(js.kernels.RBF(js.distances.MMD()), clouds, y)

    def plain() -> tuple[jax.Array, jax.Array]:
        return plain_gram_total(np.log([0.14, 0.3]), sets.points, masses)

    peer = Peer(plain, 1, 1 / EVALUATIONS, tolerance=None, compiles=True)
    name = "gp.fit of RBF(MMD), 300 x 10-20, compiled anew"
    yield Row(name, first_fit, {f"{EVALUATIONS} gradients by plain vmap": peer})
