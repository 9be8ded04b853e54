"""A file of JSON lines that only grows, kept in step with the history that it holds."""

import codecs
import json
import os
from collections.abc import Callable, Iterator
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from jaxsets.core.disk import sync_folder
from jaxsets.study.history import History, Record
from jaxsets.study.mutex import Mutex

FORMAT, VERSION = "jaxsets study", 2
MAX_BYTES = 2**30
# So many of the last bytes are compared before a write, to notice a file that was replaced.
CHECKED_BYTES = 256
_OPENING = json.dumps({"format": FORMAT}).removesuffix("}").encode()


class Contents(NamedTuple):
    """A file's whole records by line number, the offset of their end, and their last bytes."""

    header: Record | None
    records: dict[int, Record]
    end: int
    last: bytes


class Commit(NamedTuple):
    """A history, and the part of the file that holds it."""

    history: History
    end: int = 0
    last: bytes = b""


class Journal:
    """A study's history, and its file if it has one. Opening it writes nothing.

    A record counts from the one assignment to ``_commit``. Whatever interrupts an append before
    that, the file is cut back while it is still locked.
    """

    def __init__(self, path: Path | None, settings: Record, empty: History) -> None:
        self.path, self._commit, self._mutex = path, Commit(empty), Mutex()
        if path is None:
            return
        header, records, end, last = read(path)
        if header is not None:
            _check_settings(path, header, settings)
            self._commit = Commit(_replayed(path, records, empty), end, last)

    @property
    def history(self) -> History:
        """All that was recorded up to now."""
        return self._commit.history

    def begin(self, settings: Record) -> None:
        """Write the header, if the file is new."""
        if self.path is not None and not self._commit.end:
            self._write(self.path, {"format": FORMAT, "version": VERSION, **settings}, self.history)

    def append(self, make_record: Callable[[History], Record]) -> None:
        """Add the record that this function makes of the latest history, and sync it."""
        self._mutex.run(self._append, make_record)

    def _append(self, make_record: Callable[[History], Record]) -> None:
        record = make_record(self.history)
        history = self.history.extended([record])
        if self.path is None:
            self._commit = Commit(history)
        else:
            self._write(self.path, record, history)

    def _write(self, path: Path, record: Record, history: History) -> None:
        _, end, last = self._commit
        line = json.dumps(record, allow_nan=False).encode() + b"\n"
        line = b"\n" + line if last and not last.endswith(b"\n") else line
        commit = Commit(history, end + len(line), (last + line)[-CHECKED_BYTES:])
        file = FileIO(path, "r+" if end else "a+")
        # An interrupt can skip the exit of `with` or `finally`, and its traceback keeps the lock.
        try:
            _lock_unchanged(file, end, last)
            self._write_or_undo(file, line, commit)
            file.close()
        except BaseException:
            file.close()
            raise

    def _write_or_undo(self, file: FileIO, line: bytes, commit: Commit) -> None:
        try:
            _write_synced(file, self._commit.end, line)
            self._commit = commit
        except BaseException:
            file.truncate(self._commit.end)
            raise


def read(path: Path) -> Contents:
    """What a study's file holds. A file that is absent holds nothing."""
    if path.exists() and (not path.is_file() or path.stat().st_size > MAX_BYTES):
        raise ValueError(f"{path} is not a file of at most 1 GB, as a study is.")
    data = path.read_bytes() if path.exists() else b""
    if not _OPENING.startswith(data.removeprefix(codecs.BOM_UTF8)[: len(_OPENING)]):
        raise ValueError(f"{path} exists and is not a jaxsets study. Choose another path.")
    if _is_torn(tail := data.rpartition(b"\n")[2]):
        data = data.removesuffix(tail)
    records = {}
    for number, line in enumerate(data.split(b"\n"), 1):
        if (record := _parsed(line)) is not None:
            records[number] = record
        elif line.strip():
            raise damaged(path, number, "it is no record")
    header = records.pop(1, None)
    if header is not None and header.get("version") not in range(1, VERSION + 1):
        raise ValueError(
            f"{path} has format version {header.get('version')!r}, and this jaxsets reads "
            f"versions up to {VERSION}. Upgrade jaxsets to open it."
        )
    return Contents(header, records, len(data), data[-CHECKED_BYTES:])


def damaged(path: Path, line: int, reason: str) -> ValueError:
    """The error for a line that cannot be right."""
    return ValueError(f"Line {line} of {path} is damaged: {reason}. The file is untouched.")


def _check_settings(path: Path, header: Record, settings: Record) -> None:
    for name, wanted in json.loads(json.dumps(settings)).items():
        if (stored := header.get(name)) != wanted:
            raise ValueError(
                f"{path} holds a study with another {name}: {stored!s:.200}, and not "
                f"{wanted!s:.200}. The file is untouched: use Study.open, or another path."
            )


def _replayed(path: Path, records: dict[int, Record], history: History) -> History:
    reached = 0

    def noting_lines() -> Iterator[Record]:
        nonlocal reached
        for reached in records:
            yield records[reached]

    try:
        return history.extended(noting_lines())
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise damaged(path, reached, repr(error)) from error


def _lock_unchanged(file: FileIO, end: int, last: bytes) -> None:
    """Lock the file until it is closed, and check that its records still end with ``last``."""
    import portalocker  # Slow to import, and only a study with a file needs it.

    portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
    file.seek(end - len(last))
    if file.read(len(last)) != last or not _is_torn(file.readall()):
        raise RuntimeError(
            f"Another writer has changed {file.name} since this study read it, so nothing was "
            "written. Open the study again, and repeat the call."
        )


def _write_synced(file: FileIO, offset: int, line: bytes) -> None:
    file.truncate(offset)
    file.seek(offset)
    if file.write(line) != len(line):
        raise OSError(f"The disk has no room for a record in {file.name}.")
    os.fsync(file.fileno())
    if not offset:
        sync_folder(Path(file.name))


def _is_torn(tail: bytes) -> bool:
    """Whether this is at most the start of one record, which nobody can have acknowledged."""
    start = tail.removeprefix(codecs.BOM_UTF8).strip(b"\0 \t\r\n")[:1]
    return start in (b"", b"{") and b"\n" not in tail.lstrip() and _parsed(tail) is None


def _parsed(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        return None
    return record if isinstance(record, dict) else None
