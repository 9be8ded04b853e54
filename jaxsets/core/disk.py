"""What it takes for a written file to survive a kill or a power cut."""

import contextlib
import errno
import os
import re
import shutil
import sys
import uuid
from collections.abc import Generator
from pathlib import Path
from typing import IO

if sys.platform != "win32":
    import fcntl

DRAFT_NAME = re.compile(r"\.jaxsets-[0-9a-f]{32}\.draft")
# A folder that may be written but not read, or a file system that cannot sync folders.
UNSUPPORTED = (errno.EACCES, errno.EBADF, errno.EINVAL, errno.ENOTSUP)


def sync_folder(path: Path) -> None:
    """Sync the folder that holds this file. Syncing the file alone does not save its name."""
    if os.name != "posix":
        return
    try:
        folder = os.open(path.resolve().parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise


@contextlib.contextmanager
def replacing(path: Path) -> Generator[IO[bytes]]:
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
