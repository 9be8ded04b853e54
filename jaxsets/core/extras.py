"""Optional dependencies, imported when they are first used."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """The module, or an error that names the extra which installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This part of jaxsets needs {module.partition('.')[0]}. "
            f"Install it with: pip install 'jaxsets[{extra}]'"
        ) from error
