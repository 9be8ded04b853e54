"""What it takes for a written file to survive a power cut."""

import errno
import os
from pathlib import Path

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
