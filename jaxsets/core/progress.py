"""Progress bars that stay out of the way."""

from typing import Any

from tqdm.auto import tqdm

QUIET_SECONDS = 2


def progress_bar(label: str, progress: bool | None, **options: Any) -> tqdm:
    """A bar as ``progress`` says; for None, only on a terminal and once the work is slow."""
    if progress is None:
        return tqdm(desc=label, disable=None, delay=QUIET_SECONDS, leave=False, **options)
    return tqdm(desc=label, disable=not progress, **options)
