"""Refuse a request that memory cannot hold, before anything is allocated for it."""

import functools
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsets.core.numerics import default_device, floating_type, is_transformed

# Smaller requests are not worth asking the system about.
ALWAYS_FITS = 2**28
# Nor is a program worth inspecting, while all its arrays and counts are smaller than this.
LARGE = 2**13
CGROUP_LIMITS = {
    "": "/sys/fs/cgroup/{}/memory.max",
    "memory": "/sys/fs/cgroup/memory/{}/memory.limit_in_bytes",
}


def check_memory(size: float, request: str, advice: str, *, on_host: bool = False) -> None:
    """Refuse ``size`` bytes beyond what the default device, or the host, has room for."""
    if size <= ALWAYS_FITS:
        return
    device = {} if on_host else default_device().memory_stats() or {}
    room = (
        device["bytes_limit"] - device["bytes_in_use"] if "bytes_limit" in device else host_room()
    )
    if size > room:
        raise ValueError(
            f"{request} needs about {gigabytes(size)} of memory, and there is room for "
            f"{gigabytes(max(room, 0))}. {advice}"
        )


def within_memory(request: str) -> Callable[[Any], Callable[..., Any]]:
    """Let a jitted function refuse concrete input for which XLA would need too much memory.

    ``request`` names it in the error, as a format string on the arguments.
    """

    def decorate(program: Any) -> Callable[..., Any]:
        @functools.lru_cache(maxsize=256)
        def need(structure: jax.tree_util.PyTreeDef, *shapes: object) -> int:
            """The bytes of results and scratch space. The call itself reuses the compilation."""
            arguments = structure.unflatten(map(_abstract, shapes))
            sizes = program.lower(*arguments).compile().memory_analysis()
            return 0 if sizes is None else sizes.temp_size_in_bytes + sizes.output_size_in_bytes

        def call(*arguments: object) -> object:
            leaves, structure = jax.tree.flatten(arguments)
            # Within a transformation, only the outer program runs.
            if max(map(_magnitude, leaves), default=0) < LARGE or is_transformed():
                return program(*arguments)
            if (size := need(structure, *map(_signature, leaves))) > ALWAYS_FITS:
                largest = max(leaves, key=_magnitude)
                check_memory(
                    size,
                    f"{request.format(*arguments)}, on input as large as "
                    f"{list(getattr(largest, 'shape', [largest]))},",
                    "Pass fewer points, sets or samples at a time. Gaussian sums and sliced "
                    "distances need memory only in proportion to the points.",
                )
            return program(*arguments)

        return call

    return decorate


def _magnitude(leaf: object) -> int:
    return leaf if type(leaf) is int else getattr(leaf, "size", 0)


class _Signature(NamedTuple):
    """What compilation depends on. It is far quicker to make than a `jax.ShapeDtypeStruct`."""

    shape: tuple[int, ...]
    dtype: np.dtype
    weak_type: bool = False
    sharding: jax.sharding.Sharding | None = None


def _signature(leaf: object) -> object:
    """Anything but an array or a float may be a static argument, and stays as it is."""
    if isinstance(leaf, np.ndarray | np.floating):
        return _Signature(leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype))
    if isinstance(leaf, jax.Array):
        sharding = leaf.sharding if leaf.committed else None
        return _Signature(leaf.shape, leaf.dtype, jax.typeof(leaf).weak_type, sharding)
    return _Signature((), floating_type(), True) if isinstance(leaf, float) else leaf


def _abstract(leaf: object) -> object:
    return jax.ShapeDtypeStruct(**leaf._asdict()) if isinstance(leaf, _Signature) else leaf


def gigabytes(size: float) -> str:
    """A number of bytes, for a message."""
    return f"{size / 1e9:,.{1 if size < 1e11 else 0}f} GB"


def host_room() -> int:
    """The bytes that this process may still take, by the machine, its container and ``ulimit``."""
    import psutil  # Only large requests come here.

    process = psutil.Process()
    used = process.memory_info()
    # Pages of a memory-mapped file give way to an allocation.
    held = used.rss - getattr(used, "shared", 0)
    rooms = [limit - held for limit in (psutil.virtual_memory().total, *_container_limits())]
    if psutil.LINUX:
        import resource

        for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                rooms.append(limit - taken)
    return min(rooms)


def _container_limits() -> list[int]:
    """The limits on this process's control group and those above it, as Docker and Slurm set."""
    files: list[str] = []
    for line in _text("/proc/self/cgroup").splitlines():
        _, controller, path = line.split(":", 2)
        if controller in CGROUP_LIMITS:
            groups = path, *PurePosixPath(path).parents
            files += map(CGROUP_LIMITS[controller].format, groups)
    return [int(text) for text in map(_text, files) if text.isdigit()]


def _text(path: str) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""
