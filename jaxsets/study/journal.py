"""A file of JSON lines that only grows, and that a kill at any moment leaves readable."""

import codecs
import json
import os
from pathlib import Path
from typing import Any

FORMAT, VERSION = "jaxsets study", 1
MAX_BYTES = 2**30
_OPENING = json.dumps({"format": FORMAT}).removesuffix("}").encode()


class Journal:
    """The header and the records of a study's file. Opening it writes nothing."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        data = self._read()
        *lines, tail = data.split(b"\n")
        # A last line that is cut short was never acknowledged. A whole one only lacks its end.
        torn = _parsed(tail) is None
        if torn and lines and tail.strip(b"\0 \t\r")[:1] not in (b"", b"{"):
            raise self.damaged(len(lines) + 1, "it is no record")
        self._torn = tail if torn else b""
        self._end = len(data) - len(self._torn)
        self._last = data[max(self._end - 256, 0) : self._end]

        self.records: list[tuple[int, dict[str, Any]]] = []
        for number, line in enumerate(lines if torn else [*lines, tail], 1):
            if (record := _parsed(line)) is not None:
                self.records.append((number, record))
            elif line.strip():
                raise self.damaged(number, "it is no record")
        self.header = self.records.pop(0)[1] if self.records else None
        if self.header is not None and self.header.get("version") != VERSION:
            raise ValueError(
                f"{self.path} has format version {self.header.get('version')!r}, and this "
                f"jaxsets reads version {VERSION}. Upgrade jaxsets to open it."
            )

    def begin(self, settings: dict[str, Any]) -> None:
        """Write the header of a new file."""
        self.append({"format": FORMAT, "version": VERSION, **settings})
        if os.name == "posix":
            # A new file's name is safe from a power cut only once its folder is synced.
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def append(self, record: dict[str, Any]) -> None:
        """Add a line and sync it, unless someone else has changed the file."""
        line = json.dumps(record, allow_nan=False).encode() + b"\n"
        line = b"\n" + line if self._last and not self._last.endswith(b"\n") else line
        with open(self.path, "r+b" if self._end else "a+b", buffering=0) as file:
            import portalocker  # Slow to import, and only a study with a file needs it.

            portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
            expected = self._last + self._torn
            file.seek(self._end - len(self._last))
            if file.read(len(expected) + 1) != expected:
                raise RuntimeError(
                    f"Another writer has changed {self.path} since this study read it, so nothing "
                    "was written. Open the study again, and repeat the call."
                )
            self._torn = b""
            try:
                file.truncate(self._end)
                file.seek(self._end)
                if file.write(line) != len(line):
                    raise OSError(f"The disk has no room for a record in {self.path}.")
                os.fsync(file.fileno())
            except BaseException:
                file.truncate(self._end)
                raise
        self._end, self._last = self._end + len(line), (self._last + line)[-256:]

    def damaged(self, line: int, reason: str) -> ValueError:
        """The error for a line that cannot be right."""
        return ValueError(
            f"Line {line} of {self.path} is damaged: {reason}. The file is untouched."
        )

    def _read(self) -> bytes:
        if not self.path.exists():
            return b""
        if not self.path.is_file() or self.path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{self.path} is not a file of at most 1 GB, as a study is.")
        data = self.path.read_bytes()
        opening = data.removeprefix(codecs.BOM_UTF8)[: len(_OPENING)]
        if not _OPENING.startswith(opening):
            raise ValueError(f"{self.path} exists and is not a jaxsets study. Choose another path.")
        return data


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        return None
    return record if isinstance(record, dict) else None
