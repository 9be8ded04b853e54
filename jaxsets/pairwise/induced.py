"""The distance in a kernel's Hilbert space."""

from jaxsets.pairwise.base import check_kind
from jaxsets.pairwise.composite import Composite, Derived, induced_by
from jaxsets.pairwise.distance import Distance
from jaxsets.pairwise.kernel import Kernel


class Induced(Derived, Distance):
    """The root of ``k(x, x) + k(y, y) - 2 k(x, y)``."""

    kernel: Kernel

    def validate(self) -> None:
        check_kind(self, "kernel", Kernel, "Wrap a plain function with from_function.")

    @property
    def hilbertian(self) -> bool:
        return self.kernel.positive_definite

    def structure(self) -> Composite:
        return induced_by(self.kernel)
