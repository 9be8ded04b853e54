"""Keep the compiled programs of a long-lived process within what the system allows."""

import gc
import time
import weakref
from pathlib import Path
from typing import Any

# Each program takes hundreds of memory maps. Linux allows 65,530, and past that XLA crashes.
MAX_MEMORY_MAPS = 30_000
# Where other code holds most of them, the library's programs may still take this many.
OWN_MEMORY_MAPS = 10_000
SECONDS_BETWEEN_COUNTS = 1.0
MAPS = Path("/proc/self/maps")


class Programs:
    """The library's jitted functions. The user's own programs are never touched."""

    def __init__(self) -> None:
        self.functions: weakref.WeakSet[Any] = weakref.WeakSet()
        self._counted_at, self._held_by_others = time.monotonic(), 0

    def make_room(self) -> None:
        """Before something compiles: if memory maps run short, drop all programs."""
        if time.monotonic() < self._counted_at + SECONDS_BETWEEN_COUNTS:
            return
        self._counted_at = time.monotonic()
        if memory_maps() > max(MAX_MEMORY_MAPS, self._held_by_others + OWN_MEMORY_MAPS):
            for function in list(self.functions):
                function.clear_cache()
            gc.collect()
            self._held_by_others = memory_maps()


def memory_maps() -> int:
    """How many this process holds; 0 on a system that does not say."""
    return MAPS.read_bytes().count(b"\n") if MAPS.exists() else 0


PROGRAMS = Programs()
