"""Which threads do the work."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax

# Enough that one slow task seldom leaves the other threads idle.
QUEUED_PER_THREAD = 16


def threaded_map[R](fn: Callable[[Any], R], tasks: Iterable[Any], threads: int) -> Iterator[R]:
    """``map``. An executor's own queues all tasks first, and runs them if interrupted there."""
    # Executors take no more tasks once the main thread has ended.
    if threads == 1 or not threading.main_thread().is_alive():
        yield from map(fn, tasks)
        return
    pool, queued = ThreadPoolExecutor(threads), deque[Future[R]]()
    try:
        for task in tasks:
            queued.append(pool.submit(fn, task))
            if len(queued) > QUEUED_PER_THREAD * threads:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def jit_in_this_thread[R](fn: Callable[..., R]) -> Callable[..., R]:
    """`jax.jit` for a CPU outside all transformations, which hands no work to XLA's own threads.

    A handover takes longer than a small program, and makes calls from several threads take turns.
    XLA starts a program in the caller's thread if it holds a callback, even one never reached.
    This was checked on jaxlib 0.10.0 to 0.12.2; where it fails, calls are only slower.
    """

    @functools.wraps(fn)
    def with_callback(*arguments: Any) -> R:
        result = fn(*arguments)
        return jax.lax.cond(False, lambda: jax.pure_callback(_same, result, result), lambda: result)

    unsplit = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
    return jax.jit(with_callback, compiler_options=unsplit)


def _same[R](value: R) -> R:
    return value
