"""One thread for small linear algebra.

After each call, the idle threads of OpenBLAS spin on the cores that XLA needs next. In a small
fit that doubles the processor time, and gains nothing.
"""

import contextlib
import functools
import importlib
import threading
from collections.abc import Generator

from threadpoolctl import ThreadpoolController

# From about here, further threads factorise a matrix sooner.
MANY_ROWS = 1024

_lock, _restore, _callers = threading.Lock(), contextlib.ExitStack(), list[None]()


@contextlib.contextmanager
def threads_for(rows: int) -> Generator[None]:
    """For matrices of this size. The limit is the whole process's, so the last caller lifts it."""
    if rows > MANY_ROWS:
        yield
        return
    with _lock:
        if not _callers:
            _restore.enter_context(_libraries().limit(limits=1))
        _callers.append(None)
    try:
        yield
    finally:
        with _lock:
            _callers.pop()
            if not _callers:
                _restore.close()


@functools.cache
def _libraries() -> ThreadpoolController:
    importlib.import_module("scipy.linalg")  # It loads the library that JAX factorises with.
    return ThreadpoolController().select(user_api="blas")
