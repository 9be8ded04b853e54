"""`save` and `load`."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxsets.io.storage.archive import read_archive, write_archive
from jaxsets.io.storage.decoding import USE_64_BITS, Decoder
from jaxsets.io.storage.encoding import Encoder


def save(
    path: str | os.PathLike[str], value: Any, *, custom: Mapping[str, Any] | None = None
) -> None:
    """Write a value to a file that `load` opens, in this release or a later one.

    The file is a zip of JSON and arrays, and holds no code. It takes the place of an existing one
    only once it is complete and on the disk, so a failure up to then leaves the old file as it was.
    The folder is synced last, and an I/O error in that step is raised after the new file is in
    place.

    Args:
        path: The file to write, in a folder that exists.
        value: A kernel, distance, weight, site, `PointSet` or model, or lists and dicts of them.
        custom: Your own functions and classes that the value holds, by the names to store in their
            place. Give `load` the same.

    Raises:
        TypeError: Some part of the value cannot be saved.
        OSError: The file cannot be written, or its folder cannot be synced.

    >>> import tempfile, jaxsets as js
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(f"{folder}/kernel.jaxsets", js.kernels.MeanMap(js.fixed(0.3)))
    ...     load(f"{folder}/kernel.jaxsets")
    MeanMap(lengthscale=fixed(0.3), base='gaussian', weight=None)
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"save takes the path first, and then the value; not {type(path)}.")
    encoder = Encoder(custom or {})
    write_archive(Path(path), encoder.encode(value, "value"), encoder.arrays)


def load(
    path: str | os.PathLike[str],
    *,
    custom: Mapping[str, Any] | None = None,
    allow_rounding: bool = False,
) -> Any:
    """Read what `save` wrote, in this release or an earlier one.

    Nothing in the file is run or imported.

    Args:
        path: The file to read.
        custom: Your own functions and classes, by the names that `save` was given.
        allow_rounding: In 32-bit mode, float64 sets far from the origin are refused and a float64
            model warns. True accepts both. By default False.

    Returns:
        The saved value.

    Raises:
        ValueError: The file is damaged, is in a later format, or names a function or class that is
            neither in jaxsets nor in ``custom``.

    >>> import tempfile, jaxsets as js
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(f"{folder}/parts.jaxsets", {"count": js.kernels.Count(2.0)})
    ...     load(f"{folder}/parts.jaxsets")["count"].variance
    2.0
    """
    contents, arrays = read_archive(Path(path))
    decoder = Decoder(arrays, custom or {}, allow_rounding)
    try:
        value = decoder.decode(contents)
    except ValueError as error:
        raise ValueError(f"Cannot load {path}. {error}") from error
    except Exception as error:  # A field of the wrong kind can fail in any constructor, in any way.
        raise ValueError(f"Cannot load {path}: its contents are damaged ({error!r}).") from error
    if decoder.rounded_a_model:
        warnings.warn(
            "This model was made in float64 and is rebuilt in float32, where its predictions "
            f"may differ. {USE_64_BITS}",
            stacklevel=2,
        )
    return value
