"""The base class of distances."""

from jaxtyping import Array, Float

from jaxsets.core.sets import Sets
from jaxsets.pairwise.base import Pairwise, pair_value


class Distance(Pairwise):
    """The base class of distances between sets.

    ``compare`` gives the square of the distance, so that no root is taken in vain. A subclass
    whose ``compare`` gives the distance itself sets ``compare_is_squared`` to False.
    """

    @property
    def compare_is_squared(self) -> bool:
        return True

    @property
    def hilbertian(self) -> bool:
        """Whether the square is conditionally negative definite: then `RBF` of it is a kernel."""
        return False

    @property
    def negative_type(self) -> bool:
        """Whether the distance itself is so: then `Laplace` of it is a kernel."""
        return self.hilbertian

    @property
    def alternative(self) -> str:
        """What to use where this distance gives no kernel."""
        return "RBF of a Hilbertian distance, such as MMD() or Induced(kernel)"

    def squared(self, x: Sets, y: Sets) -> Float[Array, "*batch"]:
        """The squared distance. Where it is smooth, it never passes through a root."""
        return pair_value(self, x, y, squared=True)
