"""The lines of a study's file: one JSON object on each, after a first that holds the settings."""

import codecs
import json
from pathlib import Path
from typing import Any

#: One line of a study's file.
type Record = dict[str, Any]

FORMAT, VERSION = "jaxsets study", 3
MAX_BYTES = 2**30
_OPENING = json.dumps({"format": FORMAT}).removesuffix("}").encode()


def header(path: Path) -> Record | None:
    """The first record, or None if the file is absent or has no whole line yet."""
    if not path.exists():
        return None
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is not a file of at most 1 GB, as a study is.")
    with path.open("rb") as file:
        return parsed(path, whole_lines(path, file.readline(), is_start=True), 1).get(1)


def whole_lines(path: Path, data: bytes, is_start: bool) -> bytes:
    """Without the start of a last record, which nobody can have acknowledged."""
    start = data.removeprefix(codecs.BOM_UTF8)[: len(_OPENING)]
    if is_start and not _OPENING.startswith(start):
        raise ValueError(f"{path} exists and is not a jaxsets study. Choose another path.")
    tail = data.rpartition(b"\n")[2]
    opening = tail.removeprefix(codecs.BOM_UTF8).strip(b"\0 \t\r")[:1]
    return data.removesuffix(tail) if opening in (b"", b"{") and _record(tail) is None else data


def parsed(path: Path, data: bytes, first_line: int) -> dict[int, Record]:
    """Records by the numbers of their lines."""
    records = {}
    for number, line in enumerate(data.split(b"\n"), first_line):
        if (record := _record(line)) is not None:
            records[number] = record
        elif line.strip():
            raise damaged(path, number, "it is no record")
    if 1 in records and (version := records[1].get("version")) not in range(1, VERSION + 1):
        raise ValueError(
            f"{path} has format version {version!r}, and this jaxsets reads versions up to "
            f"{VERSION}. Upgrade jaxsets to open it."
        )
    return records


def check_settings(path: Path, header: Record, settings: Record) -> None:
    """Refuse the file of another study."""
    for name, wanted in json.loads(json.dumps(settings)).items():
        if (stored := header.get(name)) != wanted:
            raise ValueError(
                f"{path} holds a study with another {name}: {stored!s:.200}, and not "
                f"{wanted!s:.200}. The file is untouched: use Study.open, or another path."
            )


def damaged(path: Path, line: int, reason: str) -> ValueError:
    """The error for a line that cannot be right."""
    return ValueError(f"Line {line} of {path} is damaged: {reason}. The file is untouched.")


def _record(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        return None
    return record if isinstance(record, dict) else None
