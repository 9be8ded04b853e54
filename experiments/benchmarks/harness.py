"""Time jaxsets beside its peers: the same input, the answers compared before the times."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

# A call is repeated for about this long, and its median time counts.
REPEAT_SECONDS = 0.6
# A peer's first call includes its imports, so it counts only if it is slower than this.
SLOW_SECONDS = 30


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
    #: Whether its first call compiles, and so must not count however slow it is.
    compiles: bool = False


@dataclasses.dataclass
class Row:
    """One piece of work. Each callable starts from the NumPy arrays that a user holds."""

    name: str
    ours: Callable[[], Any]
    peers: dict[str, Peer]


@dataclasses.dataclass
class Result:
    """Ours beside one peer, in seconds."""

    work: str
    peer: str
    first: float
    warm: float
    theirs: float
    share: float
    target: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.warm


def clock(run: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    answer = jax.block_until_ready(run())
    return answer, time.perf_counter() - start


def warm_time(run: Callable[[], Any]) -> float:
    times = [clock(run)[1]]
    while sum(times) < REPEAT_SECONDS and len(times) < 50:
        times.append(clock(run)[1])
    return float(np.median(times))


def measure(row: Row, *, with_peers: bool = True) -> list[Result]:
    """The first call is a true one: every compiled program is dropped before it."""
    jax.clear_caches()
    answer, first = clock(row.ours)
    warm = warm_time(row.ours)
    if not with_peers or not row.peers:
        return [Result(row.name, "", first, warm, np.nan, 1, np.nan)]
    results = []
    for name, peer in row.peers.items():
        theirs, seconds = clock(peer.run)
        if peer.tolerance is not None:
            compare(f"{row.name}, {name}", np.asarray(answer), np.asarray(theirs), peer.tolerance)
        if peer.compiles or seconds < SLOW_SECONDS:
            seconds = warm_time(peer.run)
        results.append(
            Result(row.name, name, first, warm, seconds / peer.share, peer.share, peer.target)
        )
    return results


def compare(name: str, ours: np.ndarray, theirs: np.ndarray, tolerance: float) -> None:
    corner = ours[tuple(map(slice, theirs.shape))]
    error = np.abs(corner - theirs).max() / np.abs(theirs).max()
    if not error <= tolerance:
        raise AssertionError(f"{name}: the answers differ by {error:.2g} of the largest value.")


HEADER = """\
| Work | First call | Warm | Peer | Peer's time | Ratio | Target |
| --- | --- | --- | --- | --- | --- | --- |"""


def table_row(result: Result) -> str:
    """A line of Markdown. A star marks a time that was scaled up from part of the work."""
    cells = [result.work, duration(result.first), duration(result.warm), result.peer, "", "", ""]
    if result.peer:
        missed = " (missed)" if result.ratio < result.target else ""
        ratio = f"{result.ratio:,.0f}" if result.ratio >= 10 else f"{result.ratio:.2g}"
        star = "*" if result.share < 1 else ""
        cells[4:] = [duration(result.theirs) + star, f"{ratio}x", f"{result.target:g}x{missed}"]
    return "| " + " | ".join(cells) + " |"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 1000 else f"{seconds:,.0f} s"
