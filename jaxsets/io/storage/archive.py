"""The container: an uncompressed zip of ``contents.json`` and ``.npy`` arrays."""

import contextlib
import json
import os
import re
import shutil
import sys
import uuid
import zipfile
from collections.abc import Generator
from pathlib import Path
from typing import IO, Any

import numpy as np

from jaxsets.core.disk import sync_folder

if sys.platform != "win32":
    import fcntl
from jaxsets.io.storage.migrations import migrated

#: Raise this when an earlier release would misread a file, and keep reading every earlier one.
VERSION = 2
CONTENTS = "contents.json"
DRAFT_NAME = re.compile(r"\.jaxsets-[0-9a-f]{32}\.draft")


def write_archive(path: Path, value: Any, arrays: dict[str, np.ndarray]) -> None:
    """Equal values give equal bytes, as the members carry no date."""
    text = json.dumps({"format": "jaxsets", "version": VERSION, "value": value}, allow_nan=False)
    with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(CONTENTS), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    """The encoded value and its arrays, all of which passed their checksums."""
    with path.open("rb") as file:
        with _unreadable(path):
            archive = zipfile.ZipFile(file)
            if sum(member.file_size for member in archive.infolist()) > path.stat().st_size:
                raise ValueError("it unpacks to more than its own size")
            contents = json.loads(archive.read(CONTENTS))
            if contents["format"] != "jaxsets" or (version := int(contents["version"])) < 1:
                raise ValueError("it is in another format")
        if version > VERSION:
            raise ValueError(
                f"{path} is in format {version}, but this jaxsets reads up to {VERSION}. Upgrade."
            )
        with _unreadable(path):
            names = [name for name in archive.namelist() if name != CONTENTS]
            arrays = {name: _read_array(archive, name) for name in names}
            return migrated(contents["value"], version), arrays


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # The checksum is tested only at the member's end.
        if member.read(1) or array.dtype.kind not in "biufU":
            raise ValueError(f"{name} is not a plain array")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


@contextlib.contextmanager
def _unreadable(path: Path) -> Generator[None]:
    # On damaged bytes zipfile, json and NumPy raise a dozen kinds of error between them.
    try:
        yield
    except Exception as error:
        raise ValueError(f"{path} is damaged, or jaxsets.save did not write it: {error}") from error


@contextlib.contextmanager
def _replacing(path: Path) -> Generator[IO[bytes]]:
    """A new file that takes the place of ``path`` only once it is whole and on the disk."""
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path.name}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot save over {path}, which is not a regular file.")
    _clear_abandoned_drafts(path.parent)
    with _new_draft(path.parent) as (draft, file):
        if path.exists():
            shutil.copymode(path, draft)
        yield file
        file.flush()
        os.fsync(file.fileno())
        if sys.platform == "win32":
            file.close()  # Windows cannot rename an open file.
        draft.replace(path)
    sync_folder(path)


@contextlib.contextmanager
def _new_draft(folder: Path) -> Generator[tuple[Path, IO[bytes]]]:
    """An empty hidden file, marked as live by a lock that the system lifts if we are killed."""
    while True:
        draft = folder / f".jaxsets-{uuid.uuid4().hex}.draft"
        try:
            with draft.open("xb") as file:
                if sys.platform != "win32":
                    # Where the file system has no locks, nobody can clear the draft either.
                    with contextlib.suppress(OSError):
                        fcntl.flock(file, fcntl.LOCK_EX)
                # Until it was locked, another saver could take it for abandoned.
                if draft.exists():
                    yield draft, file
                    return
        finally:
            draft.unlink(missing_ok=True)


def _clear_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts that no saver has locked. One that resists is no reason not to save."""
    if sys.platform == "win32":
        return
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if DRAFT_NAME.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                with contextlib.suppress(OSError), open(entry, "rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    os.unlink(entry)
