"""Frozen pytrees whose fields say how they are fitted."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal, NamedTuple, Self, dataclass_transform

import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from jaxsets.core.numerics import HUGE, TINY, USE_64_BITS, floating_type, known, namespace, unmasked

#: A number or an array; also ``fixed(...)``, or None where ``initialize`` is to choose.
type Parameter = Any


class Tag(NamedTuple):
    """How a field is treated. ``data`` is a leaf or a nested module that is not itself fitted."""

    kind: Literal["positive", "real", "static", "data"]
    fixed: bool = False
    optional: bool = False
    allow_zero: bool = False
    #: For a field that is static while it holds a count, its kind while it holds an array.
    array_kind: Literal["real", "data"] | None = None


@dataclasses.dataclass(frozen=True)
class _Marked:
    value: Any
    mark: Literal["fixed", "signed"]


def fixed(value: Parameter) -> Parameter:
    """Keep a hyperparameter out of the fit: ``MeanMap(lengthscale=fixed(0.3))``."""
    return _Marked(value, "fixed")


def signed(value: Parameter) -> Parameter:
    """Mark a hyperparameter of your own function as real. Without this it is positive."""
    return _Marked(value, "signed")


def positive(default: Parameter = None, *, optional: bool = False, allow_zero: bool = False) -> Any:
    """A field that is fitted in log space. Where 0 is allowed, it stays 0."""
    tag = Tag("positive", optional=optional, allow_zero=allow_zero)
    return dataclasses.field(default=default, metadata={"tag": tag})


def measured(kind: Literal["positive", "real"] = "positive", *, optional: bool = False) -> Any:
    """A field that `initialize` takes from the data, and that no fit changes."""
    tag = Tag(kind, fixed=True, optional=optional)
    return dataclasses.field(default=None, metadata={"tag": tag})


def real(default: Parameter = None, *, optional: bool = False) -> Any:
    """A field that is fitted as it is."""
    return dataclasses.field(default=default, metadata={"tag": Tag("real", optional=optional)})


def static(default: Any = dataclasses.MISSING) -> Any:
    """A hashable field that is never traced: a new value compiles again."""
    return dataclasses.field(default=default, metadata={"tag": Tag("static")})


def count_or_array(default: int, *, fitted: bool) -> Any:
    """A field that is static if it is a whole number, and else an array."""
    tag = Tag("static", array_kind="real" if fitted else "data")
    return dataclasses.field(default=default, metadata={"tag": tag})


def check_positive(name: str, value: Parameter, *, allow_zero: bool = False) -> None:
    """Refuse a known value that is not finite and positive."""
    if value is None:
        raise ValueError(f"{name} must be a positive number, not None.")
    if isinstance(value, float) and TINY < value < HUGE:
        return
    values = known(value)
    if values is None:
        return
    values = np.asarray(values)
    if not np.all(np.isfinite(values) & ((values >= 0) if allow_zero else (values > 0))):
        wanted = "zero or positive" if allow_zero else "positive"
        raise ValueError(f"{name} must be {wanted} and finite, not {values}.")
    lost = np.any(values > HUGE) or (not allow_zero and np.any(values < TINY))
    if lost and floating_type() == np.float32:
        raise ValueError(f"float32 cannot hold {name}={values}. Change the unit, or {USE_64_BITS}")


def as_leaf(name: str, value: Any) -> Any:
    """A Python float or a floating array that shares no memory with the caller's."""
    if type(value) is float:
        return value
    if isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jnp.floating):
        return value
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)):
        return jnp.asarray(value, float)
    unmasked(name, value)
    try:
        array = np.array(value, float)
    except TypeError, ValueError:
        raise TypeError(f"{name} must be a number or an array, not {value!r}.") from None
    return array if array.ndim else float(array)


def is_static(value: Any) -> bool:
    """Counts, names and plain functions, which cannot be traced."""
    plain_function = callable(value) and not isinstance(value, Module)
    return plain_function or isinstance(value, int | np.integer | str)


@dataclass_transform(frozen_default=True, eq_default=False)
class Module:
    """A frozen dataclass that is a pytree. Declare fields with `positive`, `real` or `static`."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)
        # The dataclass's own would lose `fixed`, and hyperparameters that are no fields.
        cls.__replace__ = cls.replace
        jax.tree_util.register_pytree_with_keys(
            cls, cls._flatten_with_keys, cls._unflatten, cls._flatten
        )

    def __post_init__(self) -> None:
        vars(self)["_tags"] = {}
        for field in dataclasses.fields(self):
            self._assign(field.name, getattr(self, field.name), field.metadata.get("tag"))
        self.validate()

    def validate(self) -> None:
        """Refuse fields that do not fit together. Runs when the object is built."""

    def penalty(self) -> Any:
        """Minus the log prior of the module's own hyperparameters, for the loss of `gp.fit`."""
        return 0.0

    @property
    def tags(self) -> dict[str, Tag]:
        """Each field's name, with how it is treated."""
        return vars(self)["_tags"]

    def replace(self, **changes: Any) -> Self:
        """A copy with new values for some fields. A fixed hyperparameter stays fixed."""
        other = copy.copy(self)
        for name, value in changes.items():
            if name not in self.tags:
                raise TypeError(f"{type(self).__name__} has no {name}; it has {list(self.tags)}.")
            tag = self.tags[name]
            inferred = tag.kind in ("data", "static") and not self._declares(name)
            other._assign(name, fixed(value) if tag.fixed else value, None if inferred else tag)
        other.validate()
        return other

    @classmethod
    def unchecked(cls, source: Module, *names: str) -> Self:
        """One of this class with these fields of another module, which has checked them."""
        module = object.__new__(cls)
        vars(module).update({name: getattr(source, name) for name in names})
        vars(module)["_tags"] = {name: source.tags[name] for name in names}
        return module

    def with_arguments(self, arguments: dict[str, Parameter]) -> Self:
        """A copy with further hyperparameters, for classes that wrap a user's function."""
        other = copy.copy(self)
        for name, value in arguments.items():
            if hasattr(self, name):
                raise ValueError(f"{name!r} is taken: give the hyperparameter another name.")
            other._assign(name, value, Tag("positive"))
        return other

    @property
    def arguments(self) -> dict[str, Parameter]:
        """The hyperparameters that `with_arguments` added."""
        declared = {field.name for field in dataclasses.fields(self)}
        return {name: getattr(self, name) for name in self.tags if name not in declared}

    def fill(self, **choose: Callable[[], Any]) -> Self:
        """A copy in which each named field that is None has the value of its function."""
        unset = {name: fn for name, fn in choose.items() if getattr(self, name) is None}
        return self.replace(**{name: fn() for name, fn in unset.items()})

    def children(self) -> dict[str, Module]:
        """The fields that hold modules."""
        values = {name: getattr(self, name) for name in self.tags}
        return {name: value for name, value in values.items() if isinstance(value, Module)}

    def _declares(self, name: str) -> bool:
        return any(f.name == name and "tag" in f.metadata for f in dataclasses.fields(self))

    def _assign(self, name: str, value: Any, tag: Tag | None) -> None:
        marks = set()
        while isinstance(value, _Marked):
            marks.add(value.mark)
            value = value.value
        tag = tag or Tag("static" if is_static(value) else "data")
        if tag.array_kind is not None:
            counted = isinstance(value, int | np.integer)
            tag = tag._replace(kind="static" if counted else tag.array_kind)
            value = value if counted else as_leaf(name, value)
        if "fixed" in marks:
            tag = tag._replace(fixed=True)
        if "signed" in marks and not self._declares(name):
            tag = tag._replace(kind="real")
        if tag.kind in ("positive", "real") and value is not None:
            value = as_leaf(name, value)
            if tag.kind == "positive":
                check_positive(name, value, allow_zero=tag.allow_zero)
            elif (values := known(value)) is not None and not np.isfinite(values).all():
                raise ValueError(f"{name} must be finite, not {values}.")
        vars(self).update({name: value, "_tags": {**self.tags, name: tag}})

    def _flatten(self) -> tuple[list[Any], Any]:
        fields, tags = vars(self), self.tags.items()
        statics = tuple(fields[name] for name, tag in tags if tag.kind == "static")
        leaves = [fields[name] for name, tag in tags if tag.kind != "static"]
        return leaves, (tuple(tags), statics)

    def _flatten_with_keys(self) -> tuple[list[Any], Any]:
        leaves, structure = self._flatten()
        keys = [jax.tree_util.GetAttrKey(n) for n, tag in self.tags.items() if tag.kind != "static"]
        return list(zip(keys, leaves, strict=True)), structure

    @classmethod
    def _unflatten(cls, structure: Any, leaves: Any) -> Self:
        # No __init__: grad and optax rebuild the object around gradients, which its checks refuse.
        tags, statics, leaves = structure[0], iter(structure[1]), iter(leaves)
        module = object.__new__(cls)
        fields = {name: next(statics if tag.kind == "static" else leaves) for name, tag in tags}
        vars(module).update(fields, _tags=dict(tags))
        return module

    def __repr__(self) -> str:
        fields = (
            f"{name}={_describe(getattr(self, name), tag)}" for name, tag in self.tags.items()
        )
        return f"{type(self).__name__}({', '.join(fields)})"


def _describe(value: Any, tag: Tag) -> str:
    text = getattr(value, "__name__", None) or repr(value)
    if isinstance(value, float | np.ndarray | jax.Array) and (array := known(value)) is not None:
        array = np.asarray(array)
        small = np.array2string(array, separator=", ", formatter={"float": "{:.4g}".format})
        text = small if array.ndim < 2 and array.size <= 8 else f"array{list(array.shape)}"
    return f"fixed({text})" if tag.fixed else text


def hyperparameters(module: Module, prefix: str = "") -> Iterator[tuple[str, Any, Tag]]:
    """The dotted name, value and tag of every positive or real field, at any depth."""
    for name, tag in module.tags.items():
        value = getattr(module, name)
        if isinstance(value, Module):
            for path, inner, inner_tag in hyperparameters(value, f"{prefix}{name}."):
                yield path, inner, inner_tag._replace(fixed=tag.fixed or inner_tag.fixed)
        elif tag.kind in ("positive", "real"):
            yield prefix + name, value, tag


def check_complete(module: Module) -> None:
    """Refuse a module with a hyperparameter that is unset, or that an update took out of range."""
    unset = []
    for path, value, tag in hyperparameters(module):
        if value is None:
            unset += [] if tag.optional else [path]
        elif tag.kind == "positive":
            check_positive(path, value, allow_zero=tag.allow_zero)
    if unset:
        raise ValueError(
            f"{type(module).__name__} has no value for {', '.join(unset)}. "
            "Give one, or call .initialize(sets) to choose it from the data."
        )


def out_of_range(module: Module) -> Bool[Array, ""]:
    """Whether `check_complete` would refuse a value that a trace hides."""
    faults = [
        ~jnp.all(value >= 0 if tag.allow_zero else value > 0)
        for _, value, tag in hyperparameters(module)
        if tag.kind == "positive" and value is not None
    ]
    return jnp.array(faults, bool).any()


def unconstrain[M: Module](module: M) -> tuple[dict[str, Array], Callable[[dict[str, Array]], M]]:
    """The free hyperparameters as unconstrained arrays, for an optimiser of your own.

    Args:
        module: A kernel, distance or weight with all its hyperparameters.

    Returns:
        A dict from dotted names to arrays, in which positive values are logarithms and fixed ones
        are left out; and the function from such a dict to a new module.

    >>> import jaxsets as js
    >>> raw, rebuild = js.unconstrain(js.kernels.RBF(js.distances.MMD(1.0), js.fixed(2.0)))
    >>> sorted(raw)
    ['distance.lengthscale', 'variance']
    >>> rebuild(raw).distance.lengthscale.item()
    1.0
    """
    return jax.tree.map(jnp.asarray, free_values(module)), functools.partial(constrain, module)


def free_values(module: Module) -> dict[str, Any]:
    """The first half of `unconstrain`, in NumPy where the values are concrete."""
    check_complete(module)
    raw = {}
    for path, value, tag in hyperparameters(module):
        if value is None or tag.fixed or (tag.allow_zero and np.all(known(value) == 0)):
            continue
        xp = namespace(value)
        value = xp.asarray(value, float)
        raw[path] = xp.log(value) if tag.kind == "positive" else value
    return raw


def constrain[M: Module](module: M, raw: dict[str, Any]) -> M:
    """The second half of `unconstrain`."""
    logged = {path for path, _, tag in hyperparameters(module) if tag.kind == "positive"}

    def leaf(keys: Any, old: Any) -> Any:
        if (path := jax.tree_util.keystr(keys, simple=True, separator=".")) not in raw:
            return old
        return namespace(raw[path]).exp(raw[path]) if path in logged else raw[path]

    return jax.tree.map_with_path(leaf, module)


def penalty(module: Module) -> Any:
    """The sum of `Module.penalty` over the module and all that it holds."""
    return module.penalty() + sum(map(penalty, module.children().values()))
