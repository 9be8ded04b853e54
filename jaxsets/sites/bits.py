"""Float64 numbers as 32-bit words, which pass through ``jit`` unrounded in any mode."""

import math
import zlib
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import UInt32

type Shapes = tuple[tuple[int, ...], ...]


def pack(numbers: Sequence[float | np.ndarray]) -> tuple[UInt32[np.ndarray, " words"], Shapes]:
    """The numbers' bits followed by a checksum, and their shapes."""
    words = np.concatenate([np.ravel(x) for x in numbers], dtype=np.float64).view(np.uint32)
    return np.append(words, np.uint32(zlib.crc32(words.tobytes()))), tuple(map(np.shape, numbers))


def unpack(words: object, shapes: Shapes) -> list[float | np.ndarray] | None:
    """The numbers that `pack` took, or None if a tree map has stacked or replaced the words."""
    sizes = [math.prod(shape) for shape in shapes]
    if not isinstance(words, np.ndarray | jax.Array):
        return None
    if (words.shape, words.dtype) != ((2 * sum(sizes) + 1,), np.uint32):
        return None
    host = np.asarray(words)
    if zlib.crc32(raw := host[:-1].tobytes()) != host[-1]:
        return None
    parts = np.split(np.frombuffer(raw, np.float64), np.cumsum(sizes)[:-1])
    return [x.reshape(shape) if shape else x.item() for x, shape in zip(parts, shapes, strict=True)]
