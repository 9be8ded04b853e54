"""A `map` on threads that Ctrl-C stops."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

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
