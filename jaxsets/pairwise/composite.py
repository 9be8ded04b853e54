"""Kernels and distances that are made of others, each of which keeps its own fast route."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field

from jaxtyping import Array, Float

from jaxsets.core.sets import PointSet
from jaxsets.core.sets.channels import in_channel
from jaxsets.core.sets.domains import Domain
from jaxsets.ops.structures import Embedding, HostSolver, Structure
from jaxsets.pairwise.base import Pairwise, exact_at_equal_sets, structure_of


@dataclass(frozen=True, eq=False)
class Composite(Structure):
    """An elementwise function of other kernels or distances.

    Args:
        parts: The kernels or distances.
        combine: From each part's ``compare`` at (x, y) to the value. With ``uses_diagonals``, it
            then gets those at (x, x), and then those at (y, y). Its arguments broadcast. That of
            a distance is the square, unless its ``compare_is_squared`` is False.
        features: Optionally, from each part's feature vector to that of the whole, for
            `feature_map`. With ``uses_diagonals``, it then gets each part's value at (x, x).
        channel: Optionally, the parts see only the points with this label, without their last
            column.
    """

    parts: Sequence[Pairwise]
    combine: Callable[..., Array]
    _: KW_ONLY
    uses_diagonals: bool = False
    features: Callable[..., Array] | None = None
    channel: int | None = None
    # These follow from the parts.
    pair_cost: Callable[[int, int, int], int] = field(init=False)
    set_cost: Callable[[int], int] = field(init=False)
    thread_safe: bool = field(init=False)
    allows_padding: bool = field(init=False)

    def __post_init__(self) -> None:
        inner, labels = list(map(structure_of, self.parts)), int(self.channel is not None)
        vars(self).update(
            pair_cost=lambda n, m, d: max(part.pair_cost(n, m, d - labels) for part in inner),
            set_cost=lambda n: max(part.set_cost(n) for part in inner),
            allows_padding=bool(labels) or all(part.allows_padding for part in inner),
            thread_safe=all(part.thread_safe for part in inner),
        )

    def select(self, x: PointSet) -> PointSet:
        """One set as the parts see it."""
        if self.channel is None:
            return x
        return Domain.shared([p.domain for p in self.parts]).substitute(
            in_channel(x, self.channel)
        )[0]

    def embed(self, x: PointSet) -> tuple[list[Embedding], list[Array]]:
        inner, x = list(map(exact_at_equal_sets, self.parts)), self.select(x)
        embedded = [part.embed(x) for part in inner]
        pairs = zip(inner, embedded, strict=True)
        return embedded, [part.compare(a, a) for part, a in pairs if self.uses_diagonals]

    def compare(self, a: Embedding, b: Embedding) -> Float[Array, ""]:
        triples = zip(map(exact_at_equal_sets, self.parts), a[0], b[0], strict=True)
        return self.combine(*(part.compare(u, v) for part, u, v in triples), *a[1], *b[1])


@dataclass(frozen=True, eq=False)
class InducedDistance(Composite):
    """The squared distance in the Hilbert space of its one part. See `induced_by`."""

    def embed(self, x: PointSet) -> Embedding:
        return structure_of(self.parts[0]).embed_with_norm(x)

    def compare(self, a: Embedding, b: Embedding) -> Float[Array, ""]:
        return structure_of(self.parts[0]).squared_distance(a, b)


def induced_by(kernel: Pairwise) -> InducedDistance:
    """The structure of a kernel's own distance."""
    return InducedDistance(
        [kernel], lambda across, left, right: (left + right) - 2 * across, uses_diagonals=True
    )


def inner_product(kernel: Pairwise) -> tuple[Structure, bool]:
    """The structure of a kernel, or of the one that induces a distance; and whether the latter."""
    structure = structure_of(kernel)
    if isinstance(structure, InducedDistance):
        return structure_of(structure.parts[0]), True
    return structure, False


def calls_host(kernel: Pairwise) -> bool:
    """Whether some part calls a solver on the host, even under a trace."""
    structure = structure_of(kernel)
    if isinstance(structure, Composite):
        return any(map(calls_host, structure.parts))
    return isinstance(structure, HostSolver) and structure.calls_host


class Derived(Pairwise):
    """The base of classes whose fields are other kernels or distances."""

    @property
    def domain(self) -> Domain:
        parts = [child for child in self.children().values() if isinstance(child, Pairwise)]
        return Domain.shared([part.domain for part in parts])
