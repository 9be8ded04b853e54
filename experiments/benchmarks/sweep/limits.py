"""What this machine can do at best: exponentials and multiply-adds a second."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from experiments.benchmarks.harness import warm_time
from jaxsets.core.numerics import dot, on_cpu

CHAINED = 8
STEPS = 64


class Limits(NamedTuple):
    """Operations a second."""

    exponentials: float
    multiply_adds: float

    def floor(self, terms: float, exponentials: int, dimension: int) -> float:
        """The seconds for these terms' exponentials, and for one multiply-add a coordinate."""
        return terms * (exponentials / self.exponentials + dimension / self.multiply_adds)


@jax.jit
def _exponentials(values: jax.Array) -> jax.Array:
    def step(_: int, values: jax.Array) -> jax.Array:
        return sum((jnp.exp(-values * (k + 1)) for k in range(1, CHAINED)), jnp.exp(-values)) / 8

    return jax.lax.fori_loop(0, STEPS, step, values)


@functools.cache
def limits(dtype: np.dtype) -> Limits:
    """From exponentials that stay in the cache, on every core, and from a large matrix product."""
    workers, size, side = (os.process_cpu_count(), 2**15, 1024) if on_cpu() else (1, 2**23, 8192)
    values, matrix = jnp.ones(size, dtype), jnp.ones((side, side), dtype)

    def on_one_core(values: jax.Array) -> jax.Array:
        with jax.enable_x64(dtype == np.float64):  # A thread does not inherit the caller's mode.
            return _exponentials(values).block_until_ready()

    with ThreadPoolExecutor(workers) as pool:

        def everywhere() -> list[jax.Array]:
            work = [values] * (4 * workers)
            return list(pool.map(on_one_core, work))

        runs = everywhere, functools.partial(jax.jit(dot), matrix, matrix)
        jax.block_until_ready([run() for run in runs])
        slow, fast = map(warm_time, runs)
    return Limits(4 * workers * size * CHAINED * STEPS / slow, side**3 / fast)
