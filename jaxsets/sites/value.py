"""A site as an immutable value and as a pytree.

``jit`` would round float64 leaves to float32, and cannot run Shapely. So the leaves are what traced
code needs, prepared on the host, beside the bits of the constructor's arguments, from which a site
that leaves a transformation is restored exactly.
"""

import abc
import functools
import json
from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import numpy as np
from jax.tree_util import PyTreeDef

from jaxsets.core.numerics import Values, floating_type, is_traced
from jaxsets.sites import bits
from jaxsets.sites.frame import Frame


class Leaves(NamedTuple):
    """The arrays that a transformation sees."""

    words: Values  #: the constructor's arguments, from `bits.pack`
    attributes: dict[str, object]  #: the public numbers, in the floating type of JAX's mode
    frames: dict[str, Frame]  #: by the name of each floating type that can resolve the site


class Form(NamedTuple):
    """The static part. It holds no coordinate, so that sites share compiled code."""

    names: tuple[str, ...]
    structure: PyTreeDef
    shapes: bits.Shapes
    dtype: np.dtype


class SiteValue(abc.ABC):
    """Equality, hashing, pickling and flattening, all by the constructor's arguments."""

    #: None under a trace, where only the `Leaves` are at hand.
    _known_arguments: dict[str, object] | None
    _flattened: dict[np.dtype, tuple[Leaves, Form]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)

    @abc.abstractmethod
    def _for_tracing(self, dtype: np.dtype) -> tuple[dict[str, object], dict[str, Frame]]:
        """The attributes and frames of `Leaves`, where ``dtype`` is the widest floating type."""

    def _set_arguments(self, arguments: dict[str, object]) -> None:
        vars(self).update(arguments, _known_arguments=arguments, _flattened={})

    @property
    def _is_concrete(self) -> bool:
        return self._known_arguments is not None

    def _concrete_arguments(self, purpose: str) -> dict[str, object]:
        """The constructor's arguments, or an error that names what needs them."""
        if self._known_arguments is not None:
            return self._known_arguments
        if is_traced(self):
            raise TypeError(
                f"{purpose} needs a concrete site, but this {type(self).__name__} is traced. Do "
                "that outside the transformation, or pass the site as a static argument or in a "
                "closure."
            )
        raise TypeError(
            f"{purpose} needs one whole site, but a tree map has stacked or changed the leaves of "
            f"this {type(self).__name__}. Use jax.vmap over stacked sites, or build a new site."
        )

    def _flatten(self) -> tuple[Leaves, Form]:
        if self._known_arguments is None:
            return next(iter(self._flattened.values()))
        if (dtype := floating_type()) not in self._flattened:
            numbers, structure = jax.tree.flatten(tuple(self._known_arguments.values()))
            words, shapes = bits.pack(numbers)
            # In NumPy, for a donated JAX array would be deleted from this cache.
            leaves = Leaves(words, *self._for_tracing(dtype))
            for leaf in jax.tree.leaves(leaves):
                leaf.flags.writeable = False
            form = Form(tuple(self._known_arguments), structure, shapes, dtype)
            self._flattened[dtype] = leaves, form
        return self._flattened[dtype]

    @classmethod
    def _unflatten(cls, form: Form, children: Leaves) -> Self:
        site, leaves = object.__new__(cls), Leaves(*children)
        if is_traced(leaves) or (numbers := bits.unpack(leaves.words, form.shapes)) is None:
            # JAX may put a placeholder in the place of a whole child.
            attributes = leaves.attributes if isinstance(leaves.attributes, dict) else {}
            vars(site).update(attributes, _known_arguments=None, _flattened={})
        else:
            values = jax.tree.unflatten(form.structure, numbers)
            site._set_arguments(dict(zip(form.names, values, strict=True)))
        site._flattened[form.dtype] = leaves, form
        return site

    @functools.cached_property
    def _identity(self) -> str:
        arguments = self._concrete_arguments("Describing, hashing or comparing")
        return json.dumps({"kind": type(self).__name__, **arguments}, default=np.ndarray.tolist)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SiteValue) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        if not self._is_concrete:
            return f"{type(self).__name__}(<{'traced' if is_traced(self) else 'mapped'}>)"
        fields = json.loads(self._identity)
        kind = fields.pop("kind")
        return f"{kind}({', '.join(f'{k}={v!r}' for k, v in fields.items() if v)})"

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A site cannot change. Build a new one with another {name}.")

    def __reduce__(self) -> tuple[Callable[[], Self], tuple[()]]:
        return functools.partial(type(self), **self._concrete_arguments("Pickling")), ()
