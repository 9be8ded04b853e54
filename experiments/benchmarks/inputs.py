"""The benchmarks' input: lists of float64 NumPy arrays, as users hold them."""

import dataclasses
from pathlib import Path

import numpy as np


@dataclasses.dataclass
class Inputs:
    """Seeded random sets, and real diagrams where their file is given."""

    seed: int = 0
    shrec_path: Path | None = None

    def sizes(self, count: int, low: int, high: int) -> tuple[np.random.Generator, np.ndarray]:
        rng = np.random.default_rng([self.seed, count, low, high])
        return rng, rng.integers(low, high + 1, count)

    def clouds(self, count: int, low: int, high: int, dimension: int = 2) -> list[np.ndarray]:
        """Uniform in the unit cube."""
        rng, sizes = self.sizes(count, low, high)
        return [rng.random((n, dimension)) for n in sizes]

    def diagrams(self, count: int, low: int, high: int) -> list[np.ndarray]:
        """Births uniform on (0, 1), and lifetimes exponential with mean 0.08."""
        rng, sizes = self.sizes(count, low, high)
        return [np.c_[rng.random(n), rng.exponential(0.08, n)].cumsum(1) for n in sizes]

    def shrec(self, frequency: int) -> list[np.ndarray]:
        """The finite bars of dimension 1 of SHREC 2014; no diagrams without the file.

        They are shuffled, so that a peer's corner of the work is a fair sample.
        """
        bars = [] if self.shrec_path is None else read_shrec(self.shrec_path, frequency)[0]
        return [bars[i] for i in np.random.default_rng(self.seed).permutation(len(bars))]


def read_shrec(path: Path, frequency: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Each shape's finite bars of dimension 1, and its class."""
    data = dict(np.load(path))
    chosen = np.flatnonzero((data["frequency"] == frequency) & (data["dimension"] == 1))
    chosen = chosen[np.argsort(data["shape_id"][chosen])]
    spans = [slice(*data["offsets"][i : i + 2]) for i in chosen]
    bars = [data["points"][span][~data["essential"][span].astype(bool)] for span in spans]
    return bars, data["labels"][chosen]
