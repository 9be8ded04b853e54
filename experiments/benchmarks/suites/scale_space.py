"""Scale-space Gram matrices beside GUDHI and a parallel Numba loop."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import jaxsets as js
from experiments.benchmarks.harness import Row
from experiments.benchmarks.inputs import Inputs
from experiments.benchmarks.peers.diagrams import gudhi_scale_space, numba_scale_space
from experiments.benchmarks.peers.library import on_corners


def row(name: str, diagrams: list[np.ndarray], sigma: float, targets: tuple[float, float]) -> Row:
    # GUDHI is wrong on points of the diagonal, which add nothing. Only the peers are spared them.
    clean = [bars[bars[:, 1] > bars[:, 0]] for bars in diagrams]
    libraries = gudhi_scale_space(sigma), numba_scale_space(sigma)
    peers = on_corners(clean, *zip(libraries, targets, strict=True))
    return Row(
        f"scale space, {name}", partial(js.gram, js.kernels.ScaleSpace(sigma), diagrams), peers
    )


def rows(inputs: Inputs) -> Iterator[Row]:
    for count, low, high in (300, 5, 40), (60, 100, 300):
        yield row(f"{count} x {low}-{high}", inputs.diagrams(count, low, high), 1e-3, (500, 10))
    for frequency in 1, 5:
        if diagrams := inputs.shrec(frequency):
            for exponent in range(-6, 7, 2):
                name = f"SHREC frequency {frequency}, sigma 2^{exponent}"
                yield row(name, diagrams, 2.0**exponent, (100, 2))
