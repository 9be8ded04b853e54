"""The sweep's rows for summaries of one set."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from experiments.benchmarks.harness import Peer, Row
from experiments.benchmarks.inputs import Inputs
from experiments.benchmarks.peers.summaries import Summary, summaries
from experiments.benchmarks.sweep.scenarios import PAIRS_IN_LOOP, SIZES, Entry

# A peer's time is in proportion to the sets, so it gets at most this many.
MOST_SETS = 200


def batch(summary: Summary, make: Callable[[], list[np.ndarray]]) -> Row:
    sets = make()
    # The last set may be the largest by far, so a peer always gets it.
    *others, last = sets
    rest = Peer(partial(summary.theirs, [last])) if len(last) > 100 * len(sets[0]) else None
    timed = others if rest else sets
    few = timed[:MOST_SETS]
    peer = Peer(partial(summary.theirs, few), 2, len(few) / len(timed), summary.tolerance, rest)
    sizes = sorted(map(len, sets))
    name = f"{len(sets)} x {sizes[0]}-{sizes[-1]}"
    return Row(name, partial(summary.ours, sets), {summary.peer: peer} if summary.installed else {})


def loop(summary: Summary, sets: list[np.ndarray]) -> Row:
    def each(fn: Callable[[np.ndarray], Any]) -> np.ndarray:
        return np.array([np.asarray(fn(x)) for x in sets])

    peer = Peer(partial(each, lambda x: summary.theirs([x])[0]), 1, tolerance=summary.tolerance)
    name = "{} x {}-{}".format(len(sets), *SIZES)
    return Row(name, partial(each, summary.ours), {summary.peer: peer} if summary.installed else {})


def entries(inputs: Inputs, count: int) -> Iterator[Entry]:
    for summary in summaries():
        sets = inputs.diagrams if summary.of_diagrams else inputs.clouds
        makers = {
            "usual": partial(sets, count, *SIZES),
            "float64": partial(sets, count, *SIZES),
            "tiny": partial(sets, 10, *SIZES),
            "ten times": partial(sets, 10 * count, *SIZES),
            "uneven": lambda sets=sets: sets(999, 20, 20) + sets(1, 5000, 5000),
        }
        if summary.of_diagrams:
            makers["two large"] = partial(sets, 2, 20_000, 20_000)
        for label, make in makers.items():
            yield summary.name, label, partial(batch, summary, make)
        yield summary.name, "loop", partial(loop, summary, sets(PAIRS_IN_LOOP, *SIZES))
