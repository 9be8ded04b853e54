"""The scale-space kernel on persistence diagrams."""

from typing import Self

from jaxsets.core.parameters import Parameter, positive
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import DIAGRAM
from jaxsets.core.sets.summaries import typical_lifetime
from jaxsets.pairwise import GaussianSum, Kernel
from jaxsets.persistence.diffusion import Weight, heat_embedding


class ScaleSpace(Kernel):
    r"""`persistence.scale_space` as a kernel (Reininghaus et al., 2015).

    .. math:: k(F, G) = \frac{1}{8\pi\sigma} \sum_{p \in F, q \in G}
              e^{-|p-q|^2/8\sigma} - e^{-|p-\bar q|^2/8\sigma}

    The bar :math:`\bar q` is q mirrored in the diagonal.

    Args:
        sigma: The diffusion time, a positive number. By default `initialize` makes
            :math:`\sqrt{8\sigma}` half a typical lifetime.
        weight: A function from ``[n]`` lifetimes to ``[n]`` factors on the bars' masses. By default
            there is none.

    >>> round(float(ScaleSpace(sigma=0.5)([[0.0, 1.0]], [[0.0, 1.0]])), 4)
    0.0313
    """

    sigma: Parameter = positive()
    weight: Weight | None = None
    domain = DIAGRAM

    def choose(self, sets: PointSet) -> Self:
        return self.fill(sigma=lambda: (typical_lifetime(sets) / 2) ** 2 / 8)

    def structure(self) -> GaussianSum:
        return heat_embedding(self.sigma, self.weight)
