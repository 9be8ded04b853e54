"""Scale-space Gram matrices beside GUDHI and a parallel Numba loop."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

import jaxsets as js
from experiments.benchmarks.harness import Peer, Row
from experiments.benchmarks.inputs import Inputs


def gudhi_gram(diagrams: list[np.ndarray], sigma: float) -> np.ndarray:
    from gudhi.representations import PersistenceScaleSpaceKernel

    kernel = PersistenceScaleSpaceKernel(bandwidth=2 * np.sqrt(sigma))
    return kernel.fit_transform(diagrams) / np.sqrt(8 * np.pi * sigma)


@functools.cache
def numba_loop() -> Callable[..., np.ndarray]:
    import numba

    @numba.njit(parallel=True, fastmath=True)
    def loop(births: np.ndarray, deaths: np.ndarray, starts: np.ndarray, rate: float) -> np.ndarray:
        count = len(starts) - 1
        result = np.empty((count, count))
        for turn in numba.prange(count):
            # Long and short rows of the triangle alternate, so the threads get equal work.
            i = turn // 2 if turn % 2 else count - 1 - turn // 2
            for j in range(i, count):
                total = 0.0
                for p in range(starts[i], starts[i + 1]):
                    for q in range(starts[j], starts[j + 1]):
                        near = (births[p] - births[q]) ** 2 + (deaths[p] - deaths[q]) ** 2
                        far = (births[p] - deaths[q]) ** 2 + (deaths[p] - births[q]) ** 2
                        total += np.exp(-rate * near) - np.exp(-rate * far)
                result[i, j] = result[j, i] = total * rate / np.pi
        return result

    return loop


def numba_gram(diagrams: list[np.ndarray], sigma: float) -> np.ndarray:
    births, deaths = np.concatenate(diagrams).T.copy()
    return numba_loop()(births, deaths, np.cumsum([0, *map(len, diagrams)]), 1 / (8 * sigma))


def row(name: str, diagrams: list[np.ndarray], sigma: float, targets: tuple[float, float]) -> Row:
    # GUDHI is wrong on points of the diagonal, which add nothing.
    clean = [bars[bars[:, 1] > bars[:, 0]] for bars in diagrams]
    points = np.cumsum([len(bars) for bars in diagrams])
    few = min(60, int(np.searchsorted(points, 4000)))
    part = min(len(diagrams), int(np.searchsorted(points, 14000)))
    triangle = few * (few + 1) / (len(diagrams) * (len(diagrams) + 1))
    peers = {
        "GUDHI": Peer(lambda: gudhi_gram(clean[:few], sigma), targets[0], triangle),
        "Numba": Peer(
            lambda: numba_gram(diagrams[:part], sigma),
            targets[1],
            (points[part - 1] / points[-1]) ** 2,
            compiles=True,
        ),
    }
    return Row(
        f"scale space, {name}", lambda: js.gram(js.kernels.ScaleSpace(sigma), diagrams), peers
    )


def rows(inputs: Inputs) -> Iterator[Row]:
    for count, low, high in (300, 5, 40), (60, 100, 300):
        yield row(f"{count} x {low}-{high}", inputs.diagrams(count, low, high), 1e-3, (500, 10))
    for frequency in 1, 5:
        if diagrams := inputs.shrec(frequency):
            for exponent in range(-6, 7, 2):
                name = f"SHREC frequency {frequency}, sigma 2^{exponent}"
                yield row(name, diagrams, 2.0**exponent, (100, 2))
