"""The maximum mean discrepancy."""

from jaxtyping import Array, Float

from jaxsets.clouds.mean_maps import Embedding, discrepancy, embedding
from jaxsets.core.sets import PointSet
from jaxsets.kernels.mean_map import MeanEmbedding
from jaxsets.pairwise import Distance


class MMD(MeanEmbedding, Distance):
    """`clouds.mmd` as a distance, with the hyperparameters of `MeanMap`.

    >>> round(float(MMD(lengthscale=1)([[0.0, 0.0]], [[1.0, 0.0]])), 4)
    0.8871
    """

    hilbertian = True

    def embed(self, x: PointSet) -> Embedding:
        return embedding(self.atoms(x), self.lengthscale, self.base)

    def compare(self, a: Embedding, b: Embedding) -> Float[Array, ""]:
        return discrepancy(a, b, self.lengthscale, self.base)
