"""YAML as plain data. An ``!include`` is noted, and left for the reader to follow or not."""

from pathlib import Path
from typing import Any

import yaml

from jaxsets.io.files import text_of


class _Loader(yaml.SafeLoader):
    """It knows one more tag."""


_Loader.add_constructor("!include", lambda loader, node: Path(loader.construct_scalar(node)))


def yaml_of(path: Path) -> Any:
    """The document, with a relative `Path` for each include."""
    try:
        return yaml.load(text_of(path), _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"It is not YAML: {error}") from None
