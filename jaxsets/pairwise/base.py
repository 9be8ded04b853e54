"""A function of two sets, split into the work for each set and the work for each pair."""

import dataclasses
from typing import NamedTuple, Self

from jaxtyping import Array, Float

from jaxsets.core.numerics import nan_where, safe_sqrt
from jaxsets.core.parameters import Module, check_complete, out_of_range
from jaxsets.core.sets import PointSet, Sets, checked_batches
from jaxsets.core.sets.domains import POINTS, Domain
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.ops.calls import call_on_sets
from jaxsets.ops.structures import Direct, Embedding, FeatureVector, HostSolver, Structure


class Tunable(Module):
    """A module that can choose its unset hyperparameters from data."""

    @property
    def domain(self) -> Domain:
        """The sets that this takes."""
        return POINTS

    def initialize(self, sets: Sets) -> Self:
        """A copy in which every hyperparameter that was left out suits these sets."""
        [batch] = checked_batches(self.domain, sets=sets)
        inner = {name: m for name, m in self.children().items() if isinstance(m, Tunable)}
        return self.replace(**{n: m.initialize(batch) for n, m in inner.items()}).choose(batch)

    def choose(self, sets: PointSet) -> Self:
        """`initialize` for this module's own fields. Those of nested modules are set already."""
        return self


class Pairwise(Tunable):
    """The base of kernels and distances.

    A subclass writes either `structure`, or `compare` and perhaps `embed`. One that overrides
    either of those, itself or through a mixin, is computed by them alone.
    """

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        for field in dataclasses.fields(cls):
            if callable(vars(Pairwise).get(field.name)):
                raise TypeError(
                    f"{cls.__name__} has a field {field.name!r}, but every kernel and distance "
                    "needs the method of that name. Give the field another."
                )

    def structure(self) -> Structure | None:
        """The mathematical form from which `embed`, `compare` and the fast routes all follow."""
        return None

    def embed(self, x: PointSet) -> Embedding:
        """All the work that needs only one set, which is valid and has zeros in its padding."""
        return x if (structure := self.structure()) is None else structure.embed(x)

    def compare(self, a: Embedding, b: Embedding) -> Float[Array, ""]:
        """The value for two embedded sets, whose capacities may differ."""
        if (structure := self.structure()) is None:
            raise NotImplementedError(f"{type(self).__name__} must define structure or compare.")
        return structure.compare(a, b)

    def __call__(self, x: Sets, y: Sets) -> Float[Array, "*batch"]:
        """The value for two sets. Batch axes broadcast."""
        return pair_value(self, x, y)


def structure_of(kernel: Pairwise) -> Structure:
    """The form that the library computes a kernel or distance by."""
    stated, kind = kernel.structure(), type(kernel)
    if stated is None:
        return Direct(kernel.compare, kernel.embed)
    if kind.compare is Pairwise.compare:
        if kind.embed is Pairwise.embed:
            return stated
        if isinstance(stated, FeatureVector):
            return dataclasses.replace(stated, features=kernel.embed, precompute=None)
    return Direct(kernel.compare, kernel.embed, allows_padding=stated.allows_padding)


def exact_at_equal_sets(kernel: Pairwise) -> Structure:
    """`structure_of`, which for a distance is made exactly 0 between equal sets."""
    inner = structure_of(kernel)
    if not is_distance(kernel):
        return inner
    return Direct(
        lambda a, b: zero_if_equal(inner.compare(a[0], b[0]), a[1], b[1]),
        lambda x: (inner.embed(x), fingerprint(x)),
    )


def is_distance(kernel: Pairwise) -> bool:
    """Whether this is a `Distance`."""
    return hasattr(type(kernel), "compare_is_squared")


def needs_root(kernel: Pairwise) -> bool:
    """Whether users get the root of what `compare` gives."""
    return is_distance(kernel) and getattr(kernel, "compare_is_squared")  # noqa: B009


def pair_value(kernel: Pairwise, x: Sets, y: Sets, *, squared: bool = False) -> Array:
    """A kernel or distance between two sets or batches; with ``squared``, a distance's square."""
    check_complete(kernel)
    structure = structure_of(kernel)
    solver = structure.solver if isinstance(structure, HostSolver) and not squared else None
    formula, given = _PairValue(type(kernel).__name__, squared), {"x": x, "y": y}
    return call_on_sets(
        formula, kernel, kernel.domain, given, solver, allows_padding=structure.allows_padding
    )


class _PairValue(NamedTuple):
    """The `Formula` of `pair_value`."""

    name: str
    squared: bool

    def __call__(self, kernel: Pairwise, sets: tuple[PointSet, ...], checked: bool) -> Array:
        (x, bad_x), (y, bad_y) = (
            (z.cleared(), False) if checked else kernel.domain.substitute(z) for z in sets
        )
        value = exact_at_equal_sets(kernel)(x, y).astype(x.dtype)
        if needs_root(kernel) != self.squared:
            value = value * value if self.squared else safe_sqrt(value)
        return nan_where(value, bad_x | bad_y | out_of_range(kernel))


def check_kind(owner: Module, name: str, kind: type, advice: str) -> None:
    """Refuse a field that is not of the class that it must be."""
    if not isinstance(value := getattr(owner, name), kind):
        raise TypeError(
            f"{type(owner).__name__} needs a {kind.__name__} object as {name}, "
            f"not {value!r}. {advice}"
        )
