"""Refuse a request that memory cannot hold, before anything is allocated for it."""

from pathlib import Path, PurePosixPath

import jax

# Smaller requests are not worth asking the system about.
ALWAYS_FITS = 2**28
CGROUP_LIMITS = {
    "": "/sys/fs/cgroup/{}/memory.max",
    "memory": "/sys/fs/cgroup/memory/{}/memory.limit_in_bytes",
}


def check_memory(size: float, request: str, advice: str, *, on_host: bool = False) -> None:
    """Refuse ``size`` bytes beyond what the default device, or the host, has room for."""
    if size <= ALWAYS_FITS:
        return
    device = {} if on_host else jax.local_devices()[0].memory_stats() or {}
    room = (
        device["bytes_limit"] - device["bytes_in_use"] if "bytes_limit" in device else host_room()
    )
    if size > room:
        raise ValueError(
            f"{request} needs about {gigabytes(size)} of memory, and there is room for "
            f"{gigabytes(max(room, 0))}. {advice}"
        )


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
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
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
