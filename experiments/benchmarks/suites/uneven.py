"""One huge set among many small ones should cost at most twice its share of the pairs of points."""

from collections.abc import Iterator
from functools import partial

import jaxsets as js
from experiments.benchmarks.harness import Peer, Row
from experiments.benchmarks.inputs import Inputs

COUNT, SMALL, HUGE = 1000, 20, 5000


def rows(inputs: Inputs) -> Iterator[Row]:
    share = (COUNT * SMALL / ((COUNT - 1) * SMALL + HUGE)) ** 2
    for name, matrix, make in [
        ("scale space", partial(js.gram, js.kernels.ScaleSpace(1e-3)), inputs.diagrams),
        ("Matern mean map", partial(js.gram, js.kernels.MeanMap(0.1, "matern52")), inputs.clouds),
        ("MMD", partial(js.distance_matrix, js.distances.MMD(0.1)), inputs.clouds),
        ("sliced", partial(js.distance_matrix, js.distances.SlicedWasserstein()), inputs.clouds),
    ]:
        even = make(COUNT, SMALL, SMALL)
        uneven = partial(matrix, even[1:] + make(1, HUGE, HUGE))
        peer = Peer(partial(matrix, even), 1 / 2, share, tolerance=None)
        yield Row(f"{name}, one set of {HUGE} among {COUNT}", uneven, {"ours on even sets": peer})
