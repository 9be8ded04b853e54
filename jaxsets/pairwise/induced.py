"""The distance in a kernel's Hilbert space."""

from jaxsets.pairwise.base import check_kind
from jaxsets.pairwise.composite import Composite, Derived, induced_by
from jaxsets.pairwise.distance import Distance
from jaxsets.pairwise.kernel import Kernel


class Induced(Derived, Distance):
    r"""The distance between sets in a kernel's feature space.

    .. math:: d(X, Y) = \sqrt{k(X, X) + k(Y, Y) - 2 k(X, Y)}

    Args:
        kernel: k. If it is positive definite, the distance is Hilbertian.

    >>> from jaxsets.kernels import Count
    >>> float(Induced(Count())([[0.0]], [[0.0], [1.0], [2.0]]))
    2.0
    """

    kernel: Kernel

    def validate(self) -> None:
        check_kind(self, "kernel", Kernel, "Wrap a plain function with from_function.")

    @property
    def hilbertian(self) -> bool:
        return self.kernel.positive_definite

    def structure(self) -> Composite:
        return induced_by(self.kernel)
