"""Time and peak memory on large data. Each measurement runs in a process of its own.

python -m experiments.scale [NAME ...] [--seed N]
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial

import jax
import numpy as np

import jaxsets as js
from experiments.benchmarks.harness import clock
from experiments.benchmarks.inputs import Inputs

SCALE_SPACE = js.kernels.ScaleSpace(1e-3)
RBF_MMD = js.kernels.RBF(js.distances.MMD(0.14), scale=0.3)
GRADIENTS = {
    "clouds-grid": (RBF_MMD, lambda inputs: inputs.clouds(2000, 10, 20)),
    "clouds-direct": (RBF_MMD, lambda inputs: inputs.clouds(2000, 10, 20, dimension=5)),
    "diagrams-grid": (SCALE_SPACE, lambda inputs: inputs.diagrams(2000, 5, 40)),
    "diagrams-direct": (js.kernels.ScaleSpace(1e-7), lambda inputs: inputs.diagrams(2000, 5, 40)),
}


@contextmanager
def measured(label: str) -> Iterator[None]:
    """Print the time of a first call, compilation included, and the process's peak so far."""
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    print(f"{label}: {wall:.1f} s, {cpu:.1f} CPU-s, peak {peak / 1e9:.2f} GB", flush=True)


def print_error(matrix: np.ndarray, diagrams: list[np.ndarray], rng: np.random.Generator) -> None:
    """Compare some entries with the pair function."""
    i, j = rng.integers(len(diagrams), size=(2, 2000))
    f, g = js.pad(diagrams)[i], js.pad(diagrams)[j]
    errors = (matrix[i, j] - SCALE_SPACE(f, g)) / np.sqrt(SCALE_SPACE(f, f) * SCALE_SPACE(g, g))
    print(f"  largest relative error of 2,000 entries: {np.abs(errors).max():.1e}")


def gram(inputs: Inputs) -> None:
    diagrams = inputs.diagrams(20_000, 5, 40)
    with measured("scale-space Gram matrix, 20,000 x 5-40, itself 1.60 GB"):
        matrix = np.asarray(js.gram(SCALE_SPACE, diagrams))
    print_error(matrix, diagrams, np.random.default_rng(inputs.seed))


def memory_map(inputs: Inputs) -> None:
    diagrams = inputs.diagrams(20_000, 5, 40)
    # The cap counts allocations, and not the file's pages.
    resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
    with tempfile.TemporaryFile() as file:
        out = np.memmap(file, np.float32, "w+", shape=(len(diagrams),) * 2)
        with measured("the same into a memory map, with allocations capped at 1.5 GB"):
            js.gram(SCALE_SPACE, diagrams, out=out)
        print_error(out, diagrams, np.random.default_rng(inputs.seed))


def product(inputs: Inputs) -> None:
    diagrams = inputs.diagrams(100_000, 5, 40)
    vector = np.random.default_rng(inputs.seed).normal(size=len(diagrams))
    with measured("scale-space Gram matrix times a vector, 100,000 x 5-40"):
        result = np.asarray(js.gram_product(SCALE_SPACE, diagrams, vector))
    rows = np.asarray(js.gram(SCALE_SPACE, diagrams[:100], diagrams)) @ vector
    print(f"  relative error of 100 rows: {np.abs(result[:100] - rows).max() / rows.std():.1e}")


def gradient(case: str, inputs: Inputs, *, jit: bool) -> None:
    kernel, make = GRADIENTS[case]
    sets = js.pad(make(inputs))
    pull = np.random.default_rng(inputs.seed).random((2000, 2000), np.float32)

    def total(kernel: js.kernels.Kernel, points: jax.Array) -> jax.Array:
        return (pull * js.gram(kernel, sets.with_points(points))).sum()

    slope = jax.grad(total, (0, 1))
    with measured(f"gradient, 2,000 sets, {case}" + (", under jit" if jit else "")):
        jax.block_until_ready((jax.jit(slope) if jit else slope)(kernel, sets.points))


def regression(kernel: js.kernels.Kernel, inputs: Inputs) -> None:
    clouds = [100 * cloud - 50 for cloud in inputs.clouds(105_000, 10, 20)]
    y = np.asarray(js.problems.wake_mimic(clouds))
    for fit, count in ((js.gp.fit_sparse, 100_000), (js.gp.fit, 2000)):
        with measured(f"gp.{fit.__name__}, {count:,} x 10-20"):
            model = jax.block_until_ready(fit(kernel, clouds[:count], y[:count]))
        mean, variance = model.predict(clouds[100_000:])
        inside = np.abs(y[100_000:] - mean) < 1.96 * np.sqrt(variance + np.mean(model.noise))
        print(f"  on 5,000 others: Q2 {js.gp.q2(y[100_000:], mean):.4f}, ", end="")
        print(f"{inside.mean():.1%} in the 95% interval\n  {model!r}", flush=True)


def devices(inputs: Inputs) -> None:
    """Warm times on a mesh with a CPU device for each core, and without it."""
    jax.config.update("jax_num_cpu_devices", os.process_cpu_count())
    mesh = jax.make_mesh((jax.device_count(),), ("sets",))
    for matrix, node, sets in [
        (js.gram, SCALE_SPACE, inputs.diagrams(2000, 5, 40)),
        (js.gram, js.kernels.MeanMap(0.1, "matern52"), inputs.clouds(600, 10, 50)),
        (js.distance_matrix, js.distances.SlicedWasserstein(), inputs.clouds(400, 10, 50)),
        (js.distance_matrix, js.distances.DiagramWasserstein(), inputs.diagrams(100, 10, 50)),
    ]:
        runs = [partial(matrix, node, sets, mesh=where) for where in (None, mesh)]
        plain, sharded = (min(clock(run)[1] for _ in range(6)) for run in runs)
        print(f"{node!r}, {len(sets)} sets: {plain:.3f} s, on {mesh.size} devices {sharded:.3f} s")


MEASUREMENTS = {
    "gram": gram,
    "memory-map": memory_map,
    "product": product,
    "devices": devices,
    **{f"gradient-{case}": partial(gradient, case, jit=False) for case in GRADIENTS},
    **{f"gradient-{case}-jit": partial(gradient, case, jit=True) for case in GRADIENTS},
    "gp": partial(regression, js.kernels.RBF(js.distances.MMD())),
    "gp-exact-features": partial(regression, js.kernels.PairSpectrum()),
}


def run(name: str, seed: int) -> None:
    MEASUREMENTS[name](Inputs(seed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(MEASUREMENTS)}")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.names or MEASUREMENTS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(run, name, options.seed).result()
