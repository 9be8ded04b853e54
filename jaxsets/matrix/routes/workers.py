"""Go through the tiles of a concrete matrix from Python."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxsets.core.numerics import floating_type
from jaxsets.core.progress import progress_bar
from jaxsets.core.threads import threaded_map


def computed[R](
    fn: Callable[[Any], R], tiles: Any, progress: bool | None, *, threaded: bool
) -> Iterator[R]:
    """``map`` with a progress bar. The first tile goes alone, so that only one thread compiles."""
    wide = floating_type() == np.float64

    def in_same_mode(tile: Any) -> R:
        with jax.enable_x64(wide):  # A thread does not inherit the caller's mode.
            return fn(tile)

    yield fn(tiles[0])
    if len(tiles) > 1:
        rest = threaded_map(
            in_same_mode, tiles[1:], (os.process_cpu_count() or 1) if threaded else 1
        )
        yield from progress_bar("tiles", progress, iterable=rest, total=len(tiles) - 1)
