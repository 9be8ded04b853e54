"""A function of two sets, split into the work for each set and the work for each pair."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import nan_where
from jaxsets.core.parameters import Module, check_complete, out_of_range
from jaxsets.core.sets import PointSet, Sets, as_batch
from jaxsets.core.sets.domains import POINTS, Domain
from jaxsets.ops.batching import common_type, over_batches
from jaxsets.ops.caching import remembered
from jaxsets.ops.calls import Call
from jaxsets.ops.grid import Bumps
from jaxsets.ops.padding import are_twins
from jaxsets.ops.programs import Program
from jaxsets.ops.solvers import Shortcut, Solver
from jaxsets.ops.sums import Term


class Tunable(Module):
    """A module that can choose its unset hyperparameters from data."""

    @property
    def domain(self) -> Domain:
        """The sets that this takes."""
        return POINTS

    def initialize(self, sets: Sets) -> Self:
        """A copy in which every hyperparameter that was left out suits these sets."""
        batch = as_batch(sets, self.domain.noun)
        self.domain.check(batch)
        inner = {name: m for name, m in self.children().items() if isinstance(m, Tunable)}
        return self.replace(**{n: m.initialize(batch) for n, m in inner.items()}).choose(batch)

    def choose(self, sets: PointSet) -> Self:
        """`initialize` for this module's own fields. Those of nested modules are set already."""
        return self


_FAST_PATHS = "bumps", "term", "basis", "solver", "shortcut", "digester"
#: For each method, the members that stand in for it.
STAND_INS = {
    "embed": _FAST_PATHS,
    "compare": (*_FAST_PATHS, "linear"),
    "finish": ("solver", "shortcut"),
}


class Pairwise(Tunable):
    """The base of kernels and distances. A subclass writes `compare`, and perhaps `embed`.

    Both get single sets that lie in the `domain`, with zeros in their padding. The other
    members are hints with which the matrix engine goes faster.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # A parent's fast paths give the parent's values, so they end where its formula is changed.
        for method in STAND_INS.keys() & vars(cls).keys():
            if getattr(super(cls, cls), method) is not getattr(Pairwise, method):
                for name in set(STAND_INS[method]) - vars(cls).keys():
                    setattr(cls, name, vars(Pairwise)[name])

    def embed(self, x: PointSet) -> Any:
        """All the work that needs only one set. The result is any pytree of arrays."""
        return x

    def compare(self, a: Any, b: Any) -> Float[Array, ""]:
        """The value for two embedded sets, whose capacities may differ."""
        raise NotImplementedError(f"{type(self).__name__} must define compare(a, b).")

    def cost(self, n: int, m: int, d: int) -> int:
        """About how many numbers `compare` works through for n and m points in d dimensions."""
        return n * m

    def embedding_cost(self, n: int) -> int:
        """About how many numbers `embed` holds; by default, some for each pair of points."""
        return 64 * n * n

    def solver(self) -> Solver | None:
        """A solver on the host that gives the finished value. Concrete sets go straight to it."""
        return None

    def shortcut(self) -> Shortcut | None:
        """A quick way through NumPy for one concrete pair."""
        return None if (solver := self.solver()) is None else solver.of_pair

    @property
    def on_host(self) -> bool:
        """Whether `compare` calls a solver on the host."""
        return type(self).solver is not Pairwise.solver

    @property
    def threaded(self) -> bool:
        """Whether tiles may run on several threads. Batched LAPACK calls would deadlock there."""
        return False

    @property
    def allows_padding(self) -> bool:
        """Whether rows of padding may be added, so that few shapes are compiled."""
        return True

    @property
    def linear(self) -> bool:
        """Whether `embed` gives a vector, and `compare` its inner product or squared distance."""
        return False

    def digester(self) -> Any:
        """For a `linear` node, a module whose ``digest(x)`` is the costly part of `embed`.

        Nothing fitted may change it: a fit computes it once, and then only calls `refine`.
        """
        return None

    def refine(self, digest: Any) -> Float[Array, "f"]:
        """From a digest to `embed`."""
        raise NotImplementedError

    def bumps(self, x: PointSet) -> Bumps | None:
        """The set as a sum of Gaussians, where this is their inner product or squared distance."""
        return None

    def term(self, dimension: int) -> Term | None:
        """The summand as a `Module`, if this is a sum over pairs of `atoms` or its distance."""
        return None

    def atoms(self, x: PointSet) -> PointSet:
        """The set with the weights that multiply each `term`."""
        return self.embed(x)

    def basis(self, batches: Sequence[PointSet], limit: int) -> Any:
        """A pytree on which these NumPy batches `project` exactly, to at most ``limit`` numbers."""
        return None

    def project(self, basis: Any, x: PointSet) -> tuple[Float[Array, "f"], Float[Array, "k"]]:
        """Features as for `linear`: many for a matrix product, and a few to compare directly."""
        raise NotImplementedError

    def prepare(self, x: PointSet) -> Any:
        """`embed`, with whatever else `measure` needs."""
        return self.embed(x)

    def measure(self, a: Any, b: Any) -> Float[Array, ""]:
        """`compare` on prepared sets."""
        return self.compare(a, b)

    def finish(self, value: Array) -> Array:
        """From what `compare` gives to what the user gets."""
        return value

    def __call__(self, x: Sets, y: Sets) -> Float[Array, "*batch"]:
        """The value for two sets. Batch axes broadcast."""
        return bound(self, "finish")(x, y)


@remembered
def bound(node: Pairwise, last_step: str) -> Call:
    """The node as a function of two sets, with the named method applied to its `measure`."""
    check_complete(node)
    program = Program(type(node).__name__, _Pairs(last_step), node)
    shortcut = None if program.traced else node.shortcut()
    if shortcut is not None and last_step == "square":
        shortcut = partial(_squared, shortcut)
    return Call(program, node.domain, "xy", shortcut, node.allows_padding)


def _squared(shortcut: Shortcut, x: PointSet, y: PointSet) -> float | None:
    value = shortcut(x, y)
    return value and value * value


class _Pairs(NamedTuple):
    """The `Step` of a node."""

    last_step: str

    def __call__(self, node: Pairwise, given: list[PointSet], checked: bool) -> Array:
        def admit(x: PointSet) -> tuple[PointSet, Any]:
            return (x.cleared(), False) if checked else node.domain.substitute(x)

        def prepared(x: PointSet, y: PointSet) -> list[Any]:
            if not (checked and are_twins(*given)):
                return [node.prepare(x), node.prepare(y)]
            # As a batch they compile once, and share each step of a short program.
            both = jax.vmap(node.prepare)(jax.tree.map(lambda *sides: jnp.stack(sides), x, y))
            return [jax.tree.map(itemgetter(side), both) for side in (0, 1)]

        def pair(x: PointSet, y: PointSet) -> Array:
            (x, bad_x), (y, bad_y) = admit(x), admit(y)
            value = node.measure(*prepared(x, y)).astype(common_type(given))
            return nan_where(
                getattr(node, self.last_step)(value), bad_x | bad_y | out_of_range(node)
            )

        return over_batches(pair, given)


class Derived(Pairwise):
    """An elementwise function of other kernels or distances, each of which keeps its fast path."""

    @property
    def parts(self) -> list[Pairwise]:
        return [child for child in self.children().values() if isinstance(child, Pairwise)]

    @property
    def uses_diagonals(self) -> bool:
        """Whether `combine` needs each part's value between a set and itself."""
        return False

    def combine(self, values: list[Array], left: list[Array], right: list[Array]) -> Array:
        """The result from the parts' `compare` at (x, y), and at (x, x) and (y, y) if asked for."""
        raise NotImplementedError

    @property
    def domain(self) -> Domain:
        return Domain.shared([part.domain for part in self.parts])

    def cost(self, n: int, m: int, d: int) -> int:
        return max(part.cost(n, m, d) for part in self.parts)

    @property
    def on_host(self) -> bool:
        return any(part.on_host for part in self.parts)

    @property
    def allows_padding(self) -> bool:
        return all(part.allows_padding for part in self.parts)

    def embed(self, x: PointSet) -> tuple[list[Any], list[Array]]:
        prepared = [part.prepare(x) for part in self.parts]
        pairs = zip(self.parts, prepared, strict=True)
        return prepared, [part.measure(a, a) for part, a in pairs if self.uses_diagonals]

    def compare(self, a: Any, b: Any) -> Float[Array, ""]:
        values = [part.measure(*pair) for part, *pair in zip(self.parts, a[0], b[0], strict=True)]
        return self.combine(values, a[1], b[1])


def check_kind(owner: Module, name: str, kind: type, advice: str) -> None:
    """Refuse a field that is not of the class that it must be."""
    if not isinstance(value := getattr(owner, name), kind):
        raise TypeError(
            f"{type(owner).__name__} needs a {kind.__name__} object as {name}, "
            f"not {value!r}. {advice}"
        )
