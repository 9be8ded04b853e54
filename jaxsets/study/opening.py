"""The layouts that come before any model: good ones and informative ones, in turn."""

import jax
import numpy as np

from jaxsets.layout.spreading import spread
from jaxsets.sites import Site

# Random layouts are drawn this many at a time.
BATCH = 64
#: Spread layouts repel with these powers of distance. A low one lines the edges.
POWERS = (2.0, 5.0, 1.2, 3.0)


class Opening:
    """Each layout depends on the seed and on the number of its ask alone."""

    def __init__(self, site: Site, counts: tuple[int, int], seed: int) -> None:
        self.site, self.counts, self.seed = site, counts, seed
        self._batches: dict[int, list[np.ndarray]] = {}
        # An impossible count is refused now, and not after the first runs.
        self.random(0)

    def layout(self, number: int) -> np.ndarray:
        """Spread out, as most good layouts are; or random, which shows what crowding costs."""
        turn, is_random = divmod(number, 2)
        if is_random:
            return self.random(number)
        rng = np.random.default_rng([self.seed, number, 1])
        return spread(self.site, self.random(number), rng, POWERS[turn % len(POWERS)])

    def random(self, number: int) -> np.ndarray:
        """A feasible layout with no pattern."""
        (batch, row), (low, high) = divmod(number, BATCH), self.counts
        if batch not in self._batches:
            rng = np.random.default_rng([self.seed, 0, batch + 2])
            drawn = self.site.sample(jax.random.key(rng.integers(2**31)), BATCH, high).unpad()
            # The first runs span the counts, or a model could not tell what one more point does.
            counts = [high, low, (low + high) // 2, *rng.integers(low, high + 1, BATCH - 3)]
            self._batches[batch] = [
                x[:n].astype(np.float64) for x, n in zip(drawn, counts, strict=True)
            ]
        return self._batches[batch][row]
