"""A whole first fit, compilation included, beside plain ``vmap``."""

from collections.abc import Iterator

import jax
import numpy as np

import jaxsets as js
from experiments.benchmarks.harness import Row
from experiments.benchmarks.inputs import Inputs
from experiments.benchmarks.peers.formulas import broadcast_mean_map, induced, mean_map
from experiments.benchmarks.peers.plain import fit_peers


def rows(inputs: Inputs) -> Iterator[Row]:
    clouds = inputs.clouds(300, 10, 20)
    y = np.asarray(js.problems.wake_mimic([100 * cloud - 50 for cloud in clouds]))

    def first_fit() -> js.gp.Model:
        jax.clear_caches()
        return js.gp.fit(js.kernels.RBF(js.distances.MMD()), clouds, y)

    peers = {
        f"{name}, {style}": peer
        for style, formula in [("broadcast", broadcast_mean_map), ("by coordinate", mean_map)]
        for name, peer in fit_peers(induced(formula(0.14)), clouds, target=1).items()
    }
    yield Row("gp.fit of RBF(MMD), 300 x 10-20, compiled anew", first_fit, peers)
