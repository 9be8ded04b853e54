"""The container: an uncompressed zip of ``contents.json`` and ``.npy`` arrays."""

import contextlib
import json
import zipfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np

from jaxsets.core.disk import replacing
from jaxsets.io.storage.migrations import migrated

#: Raise this when an earlier release would misread a file, and keep reading every earlier one.
VERSION = 2
CONTENTS = "contents.json"


def write_archive(path: Path, value: Any, arrays: dict[str, np.ndarray]) -> None:
    """Equal values give equal bytes, as the members carry no date."""
    text = json.dumps({"format": "jaxsets", "version": VERSION, "value": value}, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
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
