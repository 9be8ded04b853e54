"""A lock that Ctrl-C cannot leave held."""

import contextlib
import threading
from collections.abc import Callable


class Mutex:
    """Runs functions one at a time. A function must not use the mutex that it runs under."""

    def __init__(self) -> None:
        # Unlike a plain lock, this kind can be released only by the thread that holds it.
        self._lock = threading.RLock()

    def run[**P, T](self, fn: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """``fn(*args, **kwargs)``, once no other thread is inside."""
        # An interrupt on the way into or out of a `with` block would skip the release.
        try:
            self._lock.acquire()
            result = fn(*args, **kwargs)
            self._lock.release()
        except BaseException:
            with contextlib.suppress(RuntimeError):
                self._lock.release()
            raise
        return result

    def __reduce__(self) -> tuple[type[Mutex], tuple[()]]:
        return Mutex, ()
