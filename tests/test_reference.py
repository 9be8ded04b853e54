import importlib
import inspect
from pathlib import Path

import pytest

import jaxsets as js

DOCS = Path(__file__).parents[1] / "docs"
SUBMODULES = [name for name in js.__all__ if inspect.ismodule(getattr(js, name))]
MODULES = ["jaxsets", *(f"jaxsets.{name}" for name in [*SUBMODULES, "sklearn"])]


def public(path):
    """A module's public objects, by their names after ``js.``."""
    module = importlib.import_module(path)
    found = {f"{path}.{n}".removeprefix("jaxsets."): getattr(module, n) for n in module.__all__}
    return {name: value for name, value in found.items() if not inspect.ismodule(value)}


def is_documented(value):
    # A dataclass or named tuple without a docstring gets its signature as one.
    text = value.__doc__
    return bool(text) and not (inspect.isclass(value) and text.startswith(f"{value.__name__}("))


@pytest.mark.parametrize("path", MODULES)
def test_every_public_name_has_a_docstring(path):
    assert [name for name, value in public(path).items() if not is_documented(value)] == []


@pytest.mark.parametrize("path", MODULES)
def test_every_public_name_is_in_the_index(path):
    index = (DOCS / "api.md").read_text()
    assert [name for name in public(path) if f"`{name}`" not in index] == []


@pytest.mark.parametrize("path", MODULES)
def test_every_public_module_has_a_page(path):
    page = DOCS / "api" / f"{path.removeprefix('jaxsets.')}.md"
    assert f".. automodule:: {path}\n" in page.read_text()


@pytest.mark.parametrize("path", MODULES)
def test_every_public_function_shows_its_signature(path):
    # An annotation that names a module which is imported late would raise NameError here.
    functions = [value for value in public(path).values() if inspect.isfunction(value)]
    assert all(str(inspect.signature(function)).startswith("(") for function in functions)
