"""Mean-map Gram matrices beside KeOps and scikit-learn."""

from collections.abc import Iterator
from functools import partial

import jaxsets as js
from experiments.benchmarks.harness import Row
from experiments.benchmarks.inputs import Inputs
from experiments.benchmarks.peers.clouds import keops, scikit_learn
from experiments.benchmarks.peers.library import on_corners


def rows(inputs: Inputs) -> Iterator[Row]:
    for count, low, high, d, lengthscale, target in [
        (1000, 10, 20, 2, 0.14, 20),
        (60, 100, 300, 2, 0.14, 20),
        (60, 100, 300, 16, 0.8, 2),
    ]:
        clouds = inputs.clouds(count, low, high, d)
        peers = on_corners(
            clouds, (keops(lengthscale), target), (scikit_learn(lengthscale), target)
        )
        ours = partial(js.gram, js.kernels.MeanMap(lengthscale), clouds)
        yield Row(f"mean map, {count} x {low}-{high}, d = {d}", ours, peers)
