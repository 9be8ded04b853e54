"""Which runs are in flight. With a file, each holds a lock that ends when its process does."""

import contextlib
import os
import weakref
from io import FileIO
from pathlib import Path

_OPEN = weakref.WeakSet[FileIO]()


def _close_inherited() -> None:
    """A forked worker that outlived its parent would keep the parent's runs from being taken up."""
    for file in list(_OPEN):
        file.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited)


class Leases:
    """By the numbers of their asks. A copy holds none."""

    def __init__(self, path: Path | None) -> None:
        self.path = path and path.resolve()
        self._holders: dict[int, int | None] = {}
        self._files: dict[int, FileIO] = {}

    def take(self, ask: int, holder: int) -> bool:
        """Whether nobody had the lease, so that this thread now has it."""
        if ask in self._holders:
            return False
        # In this order, an interrupt leaves nothing that `release_all` would miss.
        self._holders[ask] = holder
        if self.path is None:
            return True
        import portalocker

        file = self._files[ask] = FileIO(_lock_path(self.path, ask), "a")
        _OPEN.add(file)
        try:
            portalocker.lock(
                file, portalocker.LockFlags.EXCLUSIVE | portalocker.LockFlags.NON_BLOCKING
            )
        except portalocker.AlreadyLocked:
            self.release(ask)
            return False
        return True

    def detach(self, ask: int) -> None:
        """Keep the lease when its thread has gone on, for a run that ends elsewhere."""
        self._holders[ask] = None

    def release(self, ask: int) -> None:
        """Let another run take this layout up."""
        if (file := self._files.get(ask)) is not None:
            file.close()
        self._files.pop(ask, None)
        self._holders.pop(ask, None)

    def release_all(self, holder: int) -> None:
        """All that one thread holds."""
        for ask, by in self._holders.copy().items():
            if by == holder:
                self.release(ask)

    def end(self, ask: int) -> None:
        """For an ask that is no longer pending. Before that, two could lock files of one name."""
        self.release(ask)
        if self.path is not None:
            with contextlib.suppress(OSError):
                _lock_path(self.path, ask).unlink()

    def __reduce__(self) -> tuple[type[Leases], tuple[Path | None]]:
        return Leases, (self.path,)


def _lock_path(study: Path, ask: int) -> Path:
    return study.with_name(f".{study.name}.{ask}.running")
