"""From values to JSON and arrays."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.core
import numpy as np

from jaxsets.core.numerics import is_traced
from jaxsets.core.parameters import Module
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import ANYTHING
from jaxsets.io.storage import models
from jaxsets.io.storage.names import RENAMED, build, library
from jaxsets.sites.descriptions import KINDS


class Encoder:
    """Whatever JSON has no form for becomes an object with a ``type``."""

    def __init__(self, custom: Mapping[str, Any]) -> None:
        self.custom = custom
        self.arrays: dict[str, np.ndarray] = {}

    def encode(self, value: Any, where: str) -> Any:
        """``where`` is the path to the value, for errors."""
        if isinstance(value, jax.core.Tracer) or (isinstance(value, Module) and is_traced(value)):
            raise TypeError(f"Cannot save {where} under jit, grad or vmap.")
        if isinstance(value, np.ndarray | np.generic | jax.Array):
            return self._array(value, where)
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "value": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in (list, tuple):
            items = [self.encode(item, f"{where}[{i}]") for i, item in enumerate(value)]
            return items if isinstance(value, list) else {"type": "tuple", "items": items}
        if type(value) is dict and all(isinstance(key, str) for key in value):
            return {"type": "dict", "fields": self._fields(value, where)}
        if type(value) in KINDS.values():
            return {"type": "site", "description": value.describe()}
        if type(value) is PointSet:
            fields = self._fields({"points": value.points, "weights": value.weights}, where)
            ANYTHING.check(value, where)
            return {"type": "sets", "fields": fields}
        if type(value) in models.KINDS:
            fields = self._fields(models.parts(value), where)
            return {"type": models.KINDS[type(value)][0], "fields": fields}
        if isinstance(value, Module):
            return self._module(value, where)
        if callable(value):
            return self._function(value, where)
        raise TypeError(
            f"Cannot save {where}, a {type(value).__name__}. A file holds kernels, distances, "
            "weights, sites, sets, models, arrays, numbers and text, in lists, tuples and dicts "
            "with text keys."
        )

    def _fields(self, fields: dict[str, Any], where: str) -> dict[str, Any]:
        return {name: self.encode(value, f"{where}.{name}") for name, value in fields.items()}

    def _array(self, value: Any, where: str) -> Any:
        if not isinstance(value.dtype, np.dtype) or value.dtype.kind not in "biufU":
            raise TypeError(f"Cannot save {where}, an array of {value.dtype}.")
        if np.ma.is_masked(value):
            raise TypeError(f"Cannot save {where}, a masked array. Fill it first.")
        if not value.ndim:
            return self.encode(float(value) if value.dtype.kind == "f" else value.item(), where)
        name = f"{len(self.arrays)}.npy"
        self.arrays[name] = np.asarray(value)
        return {"type": "array", "file": name}

    def _module(self, module: Module, where: str) -> dict[str, Any]:
        kind, tags = type(module), module.tags
        stored = {code: file for file, code in RENAMED.get(kind, {}).items()}
        fields = {name: getattr(module, name) for name in tags}
        encoded = self._fields({stored.get(n, n): v for n, v in fields.items()}, where)
        held = [name for name, tag in tags.items() if tag.fixed]
        real = [name for name in module.arguments if tags[name].kind == "real"]
        name = self._name(kind, where)
        # An optimiser can leave values that the constructor refuses: say so now, not on loading.
        build(kind, fields, held, real)
        held = [stored.get(field, field) for field in held]
        return {"type": "object", **name, "fields": encoded, "fixed": held, "signed": real}

    def _function(self, fn: Any, where: str) -> dict[str, Any]:
        if type(fn) is functools.partial and not any(fn is own for own in self.custom.values()):
            parts = {"fn": fn.func, "args": list(fn.args), "keywords": fn.keywords}
            return {"type": "partial", "fields": self._fields(parts, where)}
        return {"type": "function", **self._name(fn, where)}

    def _name(self, code: Any, where: str) -> dict[str, str]:
        for key, table in (("name", library()), ("custom", self.custom)):
            for name, known in table.items():
                if known is code or (type(known) is type(code) and known == code):
                    return {key: name}
        label = getattr(code, "__name__", "")
        label = label if label.isidentifier() else "fn"
        raise TypeError(
            f"Cannot save {where}: {code!r} is your own code, and a file holds none. "
            f"Pass custom={{{label!r}: {label}}} to both save and load."
        )
