"""From JSON and arrays back to values, through the checks that users' input passes."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsets.core.numerics import floating_type
from jaxsets.core.parameters import Module
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.summaries import pooled_points
from jaxsets.io.storage.models import BUILDERS
from jaxsets.io.storage.names import RENAMED, build, library
from jaxsets.sites import from_description

# The share of their extent by which loading may move points unasked. Points around the origin
# move by 6e-8 of it, and a 5 km site in UTM by 5e-5.
ROUNDING_TOLERANCE = 2e-6
USE_64_BITS = "Use 64-bit mode, jax.config.update('jax_enable_x64', True), or allow_rounding=True."


class Decoder:
    """The inverse of `Encoder`, for every format so far."""

    def __init__(
        self, arrays: dict[str, np.ndarray], custom: Mapping[str, Any], allow_rounding: bool
    ) -> None:
        self.arrays, self.custom = arrays, custom
        self.guards_digits = not allow_rounding and floating_type() != np.float64
        self.rounded_a_model = False
        self._narrowed = False  # Whether the sets that were decoded last lost digits.

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        fields = {name: self.decode(value) for name, value in node.get("fields", {}).items()}
        match node["type"]:
            case "float":
                return float(node["value"])
            case "array":
                return self.arrays.pop(node["file"])
            case "tuple":
                return tuple(self.decode(node["items"]))
            case "dict":
                return fields
            case "site":
                return from_description(node["description"])
            case "sets":
                return self._sets(**fields)
            case kind if kind in BUILDERS:
                self.rounded_a_model |= self._narrowed and "sets" in fields
                return BUILDERS[kind](**fields)
            case "object":
                return self._module(node, fields)
            case "function":
                return self._code(node)
            case "partial":
                return functools.partial(fields["fn"], *fields["args"], **fields["keywords"])
        raise ValueError(f"It holds a {node['type']!r}. If a later jaxsets wrote it, upgrade.")

    def _code(self, node: dict[str, Any]) -> Any:
        if "custom" in node:
            if (name := node["custom"]) not in self.custom:
                raise ValueError(f"It needs your own {name!r}: pass custom={{{name!r}: ...}}.")
            return self.custom[name]
        if node["name"] not in library():
            raise ValueError(f"It holds a {node['name']!r}. If a later jaxsets wrote it, upgrade.")
        return library()[node["name"]]

    def _module(self, node: dict[str, Any], fields: dict[str, Any]) -> Module:
        kind = self._code(node)
        if not (isinstance(kind, type) and issubclass(kind, Module)):
            raise ValueError(f"It needs the class of a kernel, distance or weight, not {kind!r}.")
        names = RENAMED.get(kind, {})
        fields = {names.get(name, name): value for name, value in fields.items()}
        return build(kind, fields, [names.get(n, n) for n in node["fixed"]], node["signed"])

    def _sets(self, points: np.ndarray, weights: np.ndarray) -> PointSet:
        self._narrowed = self.guards_digits and points.dtype == np.float64
        if self._narrowed:
            _check_rounding(pooled_points(PointSet.unchecked(points, weights)))
        return PointSet(points, weights)


def _check_rounding(points: np.ndarray) -> None:
    if not len(points):
        return
    with np.errstate(over="ignore"):
        moved = np.abs(points.astype(np.float32) - points).max()
    extent = np.ptp(points, axis=0).max() or 1
    if moved > ROUNDING_TOLERANCE * extent:
        raise ValueError(
            f"float32 would move its float64 points by up to {moved:.3g}. {USE_64_BITS}"
        )
