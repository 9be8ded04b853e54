"""The yardstick: the least that a fit of RBF of MMD to 200 clouds takes, written by hand in JAX."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from scipy.optimize import minimize

SETS, ROWS, POINTS = 200, 256, 20
#: The grid's step in lengthscales, and its nodes in steps from the middle of the unit square.
STEP, NODES = 0.525, np.arange(-15.5, 16, dtype=np.float32)


@jax.jit
@jax.value_and_grad
def negative_log_likelihood(logs, clouds, masses, y, observed):
    lengthscale, scale, variance, noise = jnp.exp(logs)

    def bells(coordinates):
        return jnp.exp(-jnp.square((coordinates[..., None] - 0.5) / lengthscale - STEP * NODES))

    densities = (masses[..., None] * bells(clouds[..., 0])).mT @ bells(clouds[..., 1])
    embeddings = STEP * (2 / np.pi) ** 0.5 * densities.reshape(ROWS, -1)
    products = embeddings @ embeddings.T
    norms = products.diagonal()
    prior = variance * jnp.exp((products - (norms + norms[:, None]) / 2) / scale**2)
    ridge = jnp.where(observed, noise + 1e-4 * variance, 1)
    lower = jnp.linalg.cholesky(jnp.outer(observed, observed) * prior + jnp.diag(ridge))
    misfit = jnp.square(solve_triangular(lower, y, lower=True)).sum() / 2
    return misfit + jnp.log(lower.diagonal()).sum()


def main(clouds, y):
    sizes = np.pad([len(cloud) for cloud in clouds[:SETS]], (0, ROWS - SETS))
    live = np.arange(POINTS) < sizes[:, None]
    padded = np.zeros((ROWS, POINTS, 2), np.float32)
    padded[live] = np.concatenate(clouds[:SETS])
    masses = np.float32(live / np.maximum(sizes, 1)[:, None])
    standard = np.pad(np.float32((y[:SETS] - y[:SETS].mean()) / y[:SETS].std()), (0, ROWS - SETS))

    def objective(logs):
        results = negative_log_likelihood(np.float32(logs), padded, masses, standard, sizes > 0)
        return float(results[0]), np.asarray(results[1], float)

    return minimize(objective, np.log([0.3, 0.3, 1, 0.01]), jac=True, method="L-BFGS-B").fun
