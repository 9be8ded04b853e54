"""The error of the sampled landscape kernel on SHREC 2014.

Run ``python -m experiments.benchmarks.landscape_sampling shrec14.npz``.
"""

import argparse
from pathlib import Path

import jax
import numpy as np

import jaxsets as js
from experiments.benchmarks.inputs import read_shrec

RESOLUTIONS = (100, 1000)


def errors(diagrams: list[np.ndarray], resolution: int, exact: np.ndarray) -> tuple[float, float]:
    """The kernel's largest error over sqrt(k(f, f) k(g, g)), and the distance's median one."""
    kernel = js.kernels.Landscape(resolution).initialize(diagrams)
    sampled, norms = np.asarray(js.gram(kernel, diagrams)), np.sqrt(exact.diagonal())
    pairs = np.triu_indices(len(exact), 1)
    ours, true = (
        np.sqrt((k.diagonal()[:, None] + k.diagonal() - 2 * k)[pairs]) for k in (sampled, exact)
    )
    return np.abs((sampled - exact) / np.outer(norms, norms)).max(), np.median(abs(ours / true - 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shrec", type=Path, help="shrec14.npz")
    path = parser.parse_args().shrec
    # Rounding must stay out of the comparison.
    jax.config.update("jax_enable_x64", True)
    print("| Frequency | Resolution | Kernel, largest error | Distance, median error |")
    print("| --- | --- | --- | --- |")
    for frequency in 1, 5, 10:
        diagrams = read_shrec(path, frequency)[0][::10]
        # A relative error needs a landscape that is not 0.
        diagrams = [bars for bars in diagrams if (bars[:, 1] > bars[:, 0]).any()]
        exact = np.asarray(js.gram(js.kernels.Landscape(), diagrams))
        for resolution in RESOLUTIONS:
            kernel, distance = errors(diagrams, resolution, exact)
            print(f"| {frequency} | {resolution} | {kernel:.1e} | {distance:.1e} |", flush=True)


if __name__ == "__main__":
    main()
