"""The distance in a kernel's Hilbert space."""

from collections.abc import Sequence
from typing import Any

from jaxtyping import Array, Float

from jaxsets.core.sets import PointSet
from jaxsets.ops.grid import Bumps
from jaxsets.pairwise.base import Derived, check_kind
from jaxsets.pairwise.distance import Distance
from jaxsets.pairwise.kernel import Kernel


class Induced(Derived, Distance):
    """The root of ``k(x, x) + k(y, y) - 2 k(x, y)``."""

    kernel: Kernel
    uses_diagonals = True

    def validate(self) -> None:
        check_kind(self, "kernel", Kernel, "Wrap a plain function with from_function.")

    @property
    def hilbertian(self) -> bool:
        return self.kernel.positive_definite

    @property
    def linear(self) -> bool:
        return self.kernel.linear

    def embed(self, x: PointSet) -> Any:
        return self.kernel.embed(x) if self.linear else super().embed(x)

    def compare(self, a: Any, b: Any) -> Float[Array, ""]:
        return ((a - b) ** 2).sum() if self.linear else super().compare(a, b)

    def combine(self, values: list[Array], left: list[Array], right: list[Array]) -> Array:
        return (left[0] + right[0]) - 2 * values[0]

    def embedding_cost(self, n: int) -> int:
        return self.kernel.embedding_cost(n)

    def digester(self) -> Any:
        return self.kernel.digester()

    def refine(self, digest: Any) -> Array:
        return self.kernel.refine(digest)

    def bumps(self, x: PointSet) -> Bumps | None:
        return self.kernel.bumps(x)

    def basis(self, batches: Sequence[PointSet], limit: int) -> Any:
        return self.kernel.basis(batches, limit)

    def project(self, basis: Any, x: PointSet) -> tuple[Array, Array]:
        return self.kernel.project(basis, x)
