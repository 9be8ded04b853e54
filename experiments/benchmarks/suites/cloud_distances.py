"""Distances between clouds beside POT, which is called for each pair of one triangle."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import jaxsets as js
from experiments.benchmarks.harness import Row
from experiments.benchmarks.inputs import Inputs
from experiments.benchmarks.peers.clouds import pot_bures, pot_exact, pot_sliced
from experiments.benchmarks.peers.library import on_corners
from jaxsets.distances import BuresWasserstein, GaussianWasserstein, SlicedWasserstein, Wasserstein


def rows(inputs: Inputs) -> Iterator[Row]:
    small, large = inputs.clouds(1000, 10, 20), inputs.clouds(60, 100, 300)
    for name, clouds, p, target in [
        ("1000 x 10-20", small, 2, 500),
        ("60 x 100-300", large, 2, 10),
        ("60 x 100-300, p = 1", large, 1, 2),
        ("60 x 100-300, p = 3", large, 3, 2),
    ]:
        ours = partial(js.distance_matrix, SlicedWasserstein(50, p), clouds)
        yield Row(f"sliced Wasserstein, {name}", ours, on_corners(clouds, (pot_sliced(p), target)))

    rng = np.random.default_rng(inputs.seed)
    masses = [rng.dirichlet(np.ones(len(cloud))) for cloud in large]
    tables = [np.column_stack(pair) for pair in zip(large, masses, strict=True)]
    yield Row(
        "sliced Wasserstein, 60 x 100-300, weighted",
        lambda: js.distance_matrix(SlicedWasserstein(), js.pad(large, masses)),
        on_corners(tables, (pot_sliced(weighted=True), 10)),
    )

    for d in 2, 3:
        clouds = inputs.clouds(1000, 10, 20, d)
        for name, distance, tolerance in [
            ("Gaussian Wasserstein", GaussianWasserstein(), None),
            ("Bures", BuresWasserstein(), 1e-4),
        ]:
            peers = on_corners(clouds, (pot_bures(tolerance, batched=False), 20))
            ours = partial(js.distance_matrix, distance, clouds)
            yield Row(f"{name}, 1000 x 10-20, d = {d}", ours, peers)

    for name, clouds in [("200 x 10-20", small[:200]), ("24 x 100-300", large[:24])]:
        ours = partial(js.distance_matrix, Wasserstein(), clouds)
        yield Row(f"exact Wasserstein, {name}", ours, on_corners(clouds, (pot_exact(), 2)))
