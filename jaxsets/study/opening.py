"""The layouts that come before any model: good ones and informative ones, in turn."""

import functools

import jax
import numpy as np

from jaxsets.layout.spreading import spread
from jaxsets.study.goal import Goal
from jaxsets.study.search import Search
from jaxsets.study.space import Space

# Random layouts are drawn this many at a time.
BATCH = 64
#: Spread layouts repel with these powers of distance. A low one lines the edges.
POWERS = (2.0, 5.0, 1.2, 3.0)
#: Random moves for each point, to vary a start and to leave it as far behind as its tether allows.
NUDGES, SHAKES = 0.5, 2


class Opening:
    """In a centred space. Each layout depends on the seed and on its number alone."""

    def __init__(self, space: Space, seed: int) -> None:
        self.space, self.seed = space, seed
        self._batches: dict[int, list[np.ndarray]] = {}
        if space.start is None:
            self.random(0)  # An impossible count is refused now, and not after the first runs.

    @functools.cached_property
    def search(self) -> Search:
        return Search(self.space)

    def layout(self, number: int) -> np.ndarray:
        """Near the start; or spread out, as most good layouts are; or random, to show crowding."""
        (turn, is_random), space = divmod(number, 2), self.space
        if space.start is not None:
            return self._shaken(space.start, number, NUDGES)
        layout = self.random(number)
        if is_random:
            return layout
        rng, positions = np.random.default_rng([self.seed, number, 1]), space.positions(layout)
        positions = spread(space.site, positions, rng, POWERS[turn % len(POWERS)])
        return np.column_stack([positions, layout[:, space.site.dimension :]])

    def random(self, number: int) -> np.ndarray:
        """A feasible layout with no pattern."""
        (batch, row), (low, high), space = divmod(number, BATCH), self.space.counts, self.space
        if space.tether is not None and space.start is not None:
            return self._shaken(space.start, number, SHAKES)
        if batch not in self._batches:
            rng = np.random.default_rng([self.seed, 0, batch + 2])
            drawn = space.site.sample(jax.random.key(rng.integers(2**31)), BATCH, high).unpad()
            # The first runs span the counts, or a model could not tell what one more point does.
            counts = [high, low, (low + high) // 2, *rng.integers(low, high + 1, BATCH - 3)]
            self._batches[batch] = [
                space.with_kinds(x[:n].astype(np.float64), rng)
                for x, n in zip(drawn, counts, strict=True)
            ]
        return self._batches[batch][row]

    def _shaken(self, start: np.ndarray, number: int, sweeps: float) -> np.ndarray:
        rng, moves = np.random.default_rng([self.seed, number, 2]), 4 + int(sweeps * len(start))
        return self.search.walked(Goal.flat([]), start, rng, np.ones(moves)).astype(np.float64)
