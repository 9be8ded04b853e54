"""Time jaxsets beside its peers: the same input, the answers compared before the times."""

import dataclasses
import functools
import math
import os
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from experiments.benchmarks.compilations import compilations

# A call is repeated for about this long, and its median time counts.
REPEAT_SECONDS = 0.1


@dataclasses.dataclass
class Peer:
    """Another way to the same answer, and how many times faster than it ours should be.

    A slow peer may compute only the leading corner of the answer. ``share`` is then the part of
    the whole work that this takes, and its time is scaled up by that.
    """

    run: Callable[[], Any]
    target: float = 2
    share: float = 1
    #: The largest difference allowed, relative to the largest value. None for other quantities.
    tolerance: float | None = 1e-4
    #: A further part of the work, whose time is added.
    rest: Peer | None = None

    @functools.cached_property
    def outcome(self) -> tuple[Any, float]:
        """The answer, and the time for the whole work. The first call may import and compile."""
        answer = jax.block_until_ready(self.run())
        return answer, warm_time(self.run) / self.share + (self.rest.outcome[1] if self.rest else 0)


@dataclasses.dataclass
class Row:
    """One piece of work. Each callable starts from the NumPy arrays that a user holds."""

    name: str
    ours: Callable[[], Any]
    #: The peers by name, or a function that gives them where that takes time.
    peers: dict[str, Peer] | Callable[[], dict[str, Peer]]
    #: For a direct sum, the seconds that its arithmetic alone takes at the machine's limit.
    floor: float = np.nan


@dataclasses.dataclass
class Result:
    """Ours beside one peer, in seconds."""

    work: str
    first: float
    warm: float
    floor: float
    #: How many programs the first call compiled, and how many the later ones did.
    programs: tuple[int, int]
    peer: str = ""
    theirs: float = np.nan
    share: float = 1
    target: float = np.nan
    #: How far the answers differ, if that is beyond the peer's tolerance.
    difference: float = 0

    @property
    def ratio(self) -> float:
        return self.theirs / self.warm


def clock(run: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    answer = jax.block_until_ready(run())
    return answer, time.perf_counter() - start


def warm_time(run: Callable[[], Any]) -> float:
    times = [clock(run)[1]]
    while sum(times) < REPEAT_SECONDS and len(times) < 30:
        times.append(clock(run)[1])
    return float(np.median(times))


def measure(row: Row, *, with_peers: bool = True) -> list[Result]:
    """The first call is a true one: every compiled program is dropped before it."""
    jax.clear_caches()
    with compilations() as early:
        answer, first = clock(row.ours)
    with compilations() as late:
        warm = warm_time(row.ours)
    alone = Result(row.name, first, warm, row.floor, (len(early), len(late)))
    peers, results = row.peers if with_peers else {}, []
    for name, peer in (peers() if callable(peers) else peers).items():
        theirs, seconds = peer.outcome
        result = dataclasses.replace(
            alone, peer=name, theirs=seconds, share=peer.share, target=peer.target
        )
        if peer.tolerance is not None and not (gap := difference(answer, theirs)) <= peer.tolerance:
            result.difference = gap
        results.append(result)
    return results or [alone]


def difference(ours: Any, theirs: Any) -> float:
    """Over the corner that the peer computed, and relative to the largest value there."""
    theirs = np.asarray(theirs)
    corner = np.asarray(ours)[tuple(map(slice, theirs.shape))]
    return float(np.abs(corner - theirs).max() / (np.abs(theirs).max() or 1))


def hardware() -> str:
    return (
        f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, {os.process_cpu_count()} cores"
    )


HEADER = """\
| Work | First call (programs) | Warm | Peer | Peer's time | Ratio | Target |
| --- | --- | --- | --- | --- | --- | --- |"""


def table_row(result: Result) -> str:
    """A line of Markdown. A star marks a time that was scaled up from part of the work."""
    cells = [result.work, duration(result.first), duration(result.warm), result.peer, "", "", ""]
    if any(result.programs):
        cells[1] += " ({})".format(", then ".join(str(n) for n in result.programs if n))
    if result.floor > 0:
        cells[2] += f" ({result.floor / result.warm:.0%} of limit)"
    if result.difference:
        cells[3] += f" (differs by {result.difference:.1g})"
    if result.peer:
        missed = " (missed)" if result.ratio < result.target else ""
        star = "*" if result.share < 1 else ""
        cells[4:] = [
            duration(result.theirs) + star,
            times(result.ratio),
            f"{result.target:g}x{missed}",
        ]
    return "| " + " | ".join(cells) + " |"


def times(ratio: float) -> str:
    # Rounded down, so that a miss never reads as its target.
    digits = max(1 - math.floor(math.log10(ratio)), 0)
    return f"{math.floor(ratio * 10**digits) / 10**digits:,.{digits}f}x"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 1000 else f"{seconds:,.0f} s"
