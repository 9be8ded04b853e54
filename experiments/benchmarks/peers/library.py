"""Another library's way to a function of two sets, and how to time it on part of the work."""

import dataclasses
import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from experiments.benchmarks.harness import Peer, clock

# A peer's corner of the work grows until it takes this long.
CORNER_SECONDS = 0.06


@dataclasses.dataclass
class Library:
    """``pair(x, y)``, and ``whole(sets)`` where the library has something faster than a loop."""

    name: str
    module: str
    pair: Callable[[np.ndarray, np.ndarray], Any]
    whole: Callable[[list[np.ndarray]], np.ndarray] | None = None
    #: Whether each set must be compared with itself too, as for a kernel.
    diagonal: bool = False
    #: Two larger sets are cut to this size, and the time is scaled by the pairs of points.
    most_points: int | None = None
    tolerance: float | None = 1e-4
    #: The work for a pair within a matrix, where that is less than ``pair``.
    across: Callable[[np.ndarray, np.ndarray], Any] | None = None
    #: Whether ``whole`` reduces each set to a few numbers before it compares them.
    summarizes: bool = False

    @property
    def installed(self) -> bool:
        return importlib.util.find_spec(self.module) is not None

    def matrix(self, sets: list[np.ndarray]) -> np.ndarray:
        """The symmetric matrix, from one triangle."""
        if self.whole is not None:
            return self.whole(sets)
        result = np.zeros((len(sets),) * 2)
        for i, j in zip(*np.triu_indices(len(sets), 1 - self.diagonal), strict=True):
            result[i, j] = result[j, i] = self.pair(sets[i], sets[j])
        return result

    def on_corner(
        self, sets: list[np.ndarray], target: float = 2, seconds: float = CORNER_SECONDS
    ) -> Peer:
        """`matrix` of as many of the first sets as take about this long."""
        # The work in each corner: its triangle, with or without the diagonal.
        counts = np.arange(1, len(sets) + 1)
        work = counts * (counts + (1 if self.diagonal else -1))
        self.matrix(sets[:2])
        few = min(3, len(sets))
        while few < len(sets):
            taken = clock(partial(self.matrix, sets[:few]))[1]
            if taken > seconds / 2:
                break
            few = min(int(np.searchsorted(work, work[few - 1] * seconds / taken)) + 1, len(sets))
        share = work[few - 1] / work[-1]
        return Peer(partial(self.matrix, sets[:few]), target, share, self.tolerance)

    def on_uneven(self, sets: list[np.ndarray]) -> Peer:
        """`matrix` where the last set is far larger. Its pair with itself is left out."""
        *small, large = sets
        if self.summarizes:
            return Peer(partial(self.matrix, sets), tolerance=self.tolerance)
        row = dataclasses.replace(self, pair=self.across or self.pair)
        rest = row.on_pairs([(large, x) for x in small])
        return dataclasses.replace(self.on_corner(small), rest=rest)

    def on_pairs(self, pairs: list[tuple[np.ndarray, np.ndarray]], target: float = 2) -> Peer:
        """A loop over as many of the first pairs as take `CORNER_SECONDS`."""
        if self.most_points and min(map(len, pairs[0])) > self.most_points:
            (x, y), few = pairs[0], self.most_points
            share = few**2 / sum(len(x) * len(y) for x, y in pairs)
            return Peer(partial(self.pair, x[:few], y[:few]), target, share, None)
        few = 1
        if len(pairs) > 1:
            self.pair(*pairs[0])
            taken = clock(partial(self.pair, *pairs[0]))[1]
            few = min(int(CORNER_SECONDS / taken) + 1, len(pairs))
        return Peer(
            lambda: np.array([self.pair(x, y) for x, y in pairs[:few]]),
            target,
            few / len(pairs),
            self.tolerance,
        )


def on_corners(sets: list[np.ndarray], *targets: tuple[Library, float]) -> Callable[[], dict]:
    """The peers for a row of a suite, which can afford them larger corners than the sweep."""
    return lambda: {
        library.name: library.on_corner(sets, target, 5 * CORNER_SECONDS)
        for library, target in targets
        if library.installed
    }
