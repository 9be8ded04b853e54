"""The maximum mean discrepancy."""

from jaxsets.kernels.mean_map import MeanEmbedding, MeanMap
from jaxsets.pairwise import Composite, Distance
from jaxsets.pairwise.composite import induced_by


class MMD(MeanEmbedding, Distance):
    """`clouds.mmd` as a distance, with the hyperparameters of `MeanMap`.

    >>> round(float(MMD(lengthscale=1)([[0.0, 0.0]], [[1.0, 0.0]])), 4)
    0.8871
    """

    hilbertian = True

    def structure(self) -> Composite:
        return induced_by(MeanMap.unchecked(self, "lengthscale", "base", "weight"))
