"""A file that only grows, shared between processes and kept in step with the history in it."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from jaxsets.core.disk import sync_folder
from jaxsets.study import records
from jaxsets.study.history import History
from jaxsets.study.mutex import Mutex
from jaxsets.study.records import Record

# The first line and so many of the last bytes are compared, to notice a file that was replaced.
CHECKED_BYTES = 256


class Commit(NamedTuple):
    """A history, and the part of the file that holds it."""

    history: History
    end: int = 0
    first: bytes = b""
    last: bytes = b""
    line_ends: int = 0

    def after(self, data: bytes, history: History) -> Commit:
        last = (self.last + data[-CHECKED_BYTES:])[-CHECKED_BYTES:]
        first = self.first or data.partition(b"\n")[0]
        return Commit(
            history, self.end + len(data), first, last, self.line_ends + data.count(b"\n")
        )


class Journal:
    """A study's history, and its file if it has one. Opening it writes nothing.

    A record counts from the one assignment to ``_commit``. Whatever interrupts an append before
    that, the file is cut back while it is still locked.
    """

    def __init__(self, path: Path | None, empty: History) -> None:
        self.path, self._commit, self._mutex = path, Commit(empty), Mutex()
        self._settings = empty.settings.describe()
        self.latest()

    @property
    def history(self) -> History:
        """All that this process has seen."""
        return self._commit.history

    def latest(self) -> History:
        """With what other processes have added. A file that is gone adds nothing."""
        if self.path is not None:
            with contextlib.suppress(FileNotFoundError):
                self._mutex.run(_with_locked, self.path, "r", self._catch_up)
        return self.history

    def begin(self) -> None:
        """Write the header, unless the file has one."""
        if self.path is not None and not self._commit.end:
            self._mutex.run(_with_locked, self.path, "a+", self._begin)

    def append(self, make_record: Callable[[History], Record | None]) -> Record | None:
        """Add and sync the record that this function makes of the latest history, if any."""

        def append(file: FileIO | None) -> Record | None:
            if file is not None and not self._catch_up(file):
                raise RuntimeError(
                    f"{self.path} was replaced or edited since this study read it, so nothing was "
                    "written. Open the study again, and repeat the call."
                )
            if (record := make_record(self.history)) is not None:
                self._write(file, record, self.history.extended([record]))
            return record

        if self.path is None:
            return self._mutex.run(append, None)
        return self._mutex.run(_with_locked, self.path, "r+", append)

    def _begin(self, file: FileIO) -> None:
        self._catch_up(file)
        if not self._commit.end:
            header = {"format": records.FORMAT, "version": records.VERSION, **self._settings}
            self._write(file, header, self.history)

    def _catch_up(self, file: FileIO) -> bool:
        """Take in any further records, and say whether this is still the same file."""
        commit, path = self._commit, Path(file.name)
        for offset, known in ((0, commit.first), (commit.end - len(commit.last), commit.last)):
            file.seek(offset)
            if file.read(len(known)) != known:
                return False
        if data := file.readall():
            data = records.whole_lines(path, data, is_start=not commit.end)
            found = records.parsed(path, data, commit.line_ends + 1)
            if (header := found.pop(1, None)) is not None:
                records.check_settings(path, header, self._settings)
            self._commit = commit.after(data, _replayed(path, found, commit.history))
        return True

    def _write(self, file: FileIO | None, record: Record, history: History) -> None:
        if file is None:
            self._commit = Commit(history)
            return
        before, line = self._commit, json.dumps(record, allow_nan=False).encode() + b"\n"
        line = b"\n" + line if before.last and not before.last.endswith(b"\n") else line
        commit = before.after(line, history)
        try:
            _write_synced(file, before.end, line)
            self._commit = commit
        except BaseException:
            file.truncate(self._commit.end)
            raise


def _with_locked[T](path: Path, mode: str, action: Callable[[FileIO], T]) -> T:
    """Readers wait too, for a write that fails is taken back."""
    import portalocker  # Slow to import, and only a study with a file needs it.

    file = FileIO(path, mode)
    # An interrupt can skip the exit of `with` or `finally`, and its traceback keeps the lock.
    try:
        if mode == "r":
            # Where there are no locks, nobody can be writing.
            with contextlib.suppress(portalocker.LockException):
                portalocker.lock(file, portalocker.LockFlags.SHARED)
        else:
            portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
        result = action(file)
        _unlock(file)
    except BaseException:
        _unlock(file)
        raise
    return result


def _unlock(file: FileIO) -> None:
    import portalocker

    # Closing alone would leave the lock to any process that was forked in the meantime.
    with contextlib.suppress(OSError, ValueError, portalocker.LockException):
        portalocker.unlock(file)
    file.close()


def _replayed(path: Path, found: dict[int, Record], history: History) -> History:
    reached = 0

    def noting_lines() -> Iterator[Record]:
        nonlocal reached
        for reached in found:
            yield found[reached]

    try:
        return history.extended(noting_lines())
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise records.damaged(path, reached, repr(error)) from error


def _write_synced(file: FileIO, offset: int, line: bytes) -> None:
    file.truncate(offset)
    file.seek(offset)
    if file.write(line) != len(line):
        raise OSError(f"The disk has no room for a record in {file.name}.")
    os.fsync(file.fileno())
    if not offset:
        sync_folder(Path(file.name))
