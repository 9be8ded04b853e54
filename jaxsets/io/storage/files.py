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
    """Write a kernel, distance, weight, site, `PointSet` or model, or lists and dicts of them.

    No code is stored. Name your own functions and classes in ``custom``, here and in `load`. If
    saving fails at any point, a file that was there stays as it was.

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
    """What `save` wrote, in this release or an earlier one. Nothing in the file is run or imported.

    In 32-bit mode, float64 sets far from the origin are refused and a float64 model warns,
    unless you ``allow_rounding``.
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
