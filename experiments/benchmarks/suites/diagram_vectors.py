"""Landscapes, images, silhouettes and Betti curves beside GUDHI."""

from collections.abc import Iterator
from functools import partial

from experiments.benchmarks.harness import Peer, Row
from experiments.benchmarks.inputs import Inputs
from experiments.benchmarks.peers.summaries import summaries

TARGETS = {"landscape": 2, "image": 10, "silhouette": 2, "Betti curve": 2}


def rows(inputs: Inputs) -> Iterator[Row]:
    diagrams = inputs.diagrams(300, 100, 300)
    for summary in summaries():
        name, ours, theirs, peer, tolerance, _ = summary
        if name in TARGETS:
            peers = {peer: Peer(partial(theirs, diagrams), TARGETS[name], tolerance=tolerance)}
            yield Row(
                f"{name}, 300 x 100-300",
                partial(ours, diagrams),
                peers if summary.installed else {},
            )
