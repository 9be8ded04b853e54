"""What every reader does first: a limit on the size, and errors that name the file."""

import contextlib
import os
from collections.abc import Generator
from pathlib import Path

type PathLike = str | os.PathLike[str]

MAX_BYTES = 2**27
#: A file's form is judged on this many characters, so that nonsense is refused at once.
HEAD = 2**17


@contextlib.contextmanager
def reading(path: PathLike, limit: int = MAX_BYTES) -> Generator[Path]:
    """The path of a regular file within the limit. A `ValueError` inside gains its name."""
    path = Path(path)
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise ValueError("It is not a regular file.")
        if size > limit:
            raise ValueError(
                f"It has {size / 2**20:,.0f} MiB, and the limit is {limit // 2**20} MiB. "
                "Split it, or load it yourself and pass the arrays."
            )
        yield path
    except UnicodeDecodeError as error:
        raise ValueError(f"Cannot read {path}. It is not text in UTF-8: save it so.") from error
    except ValueError as error:
        raise ValueError(f"Cannot read {path}. {error}") from error


def text_of(path: Path, characters: int = -1) -> str:
    """The text, or its start, with ``\\n`` for every kind of line end."""
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(characters)
    # pandas would end a cell there, and keep the digits before it.
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise ValueError(f"Line {line} holds a NUL byte, so it is not text in UTF-8.")
    return text


def quoted(text: str) -> str:
    """A piece of a file, short and harmless enough for a message."""
    return repr(text if len(text) <= 40 else f"{text[:40]}...")
