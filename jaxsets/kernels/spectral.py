"""Linear kernels on fixed features of a layout, whose prior variances are fitted."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import cast
from jaxsets.core.parameters import Parameter, measured, positive
from jaxsets.core.sets import PointSet
from jaxsets.kernels.custom import Linear
from jaxsets.pairwise.digests import digests_of

# The features are centred and scaled on at most this many of the sets.
CALIBRATION_SETS = 256


class Spectral(Linear):
    """A subclass gives the features as `digest`, and their prior deviations through `weigh`.

    `initialize` centres the features and scales them, so that ``variance`` is about the
    variance over the sets that it was given.
    """

    variance: Parameter = positive(1.0)
    centre: Parameter = measured("real", optional=True)
    norm: Parameter = measured(optional=True)
    has_variance = True

    def digest(self, x: PointSet) -> Array:
        """The features. They may depend only on fields that are `measured`."""
        raise NotImplementedError

    def digester(self) -> Self:
        return self.replace(centre=None, norm=None)

    def weigh(self, features: Array) -> Float[Array, "f"]:
        """A linear map from the centred features to independent ones of prior variance 1."""
        return features.ravel()

    def survey(self, sets: PointSet) -> Self:
        """`choose` for the fields that `digest` and `weigh` need."""
        return self

    def choose(self, sets: PointSet) -> Self:
        surveyed = self.survey(sets)
        if surveyed.centre is not None:
            return surveyed
        rows = np.random.default_rng(0).permutation(len(sets))[:CALIBRATION_SETS]
        [digests] = digests_of(surveyed, sets[rows])
        centre = digests.mean(0, np.float64).astype(digests.dtype)
        deviations = np.resize(digests - centre, (CALIBRATION_SETS, *centre.shape))
        scatter, size = jax.device_get(_sizes(surveyed, deviations, centre))
        # Sets that are all alike differ by rounding alone.
        return surveyed.replace(centre=centre, norm=scatter if scatter > 1e-5 * size else size or 1)

    def refine(self, digest: Array) -> Float[Array, "f"]:
        if self.centre is not None and digest.shape != jnp.shape(self.centre):
            raise ValueError(f"{type(self).__name__} was initialized in another dimension.")
        features = self.weigh(digest if self.centre is None else digest - self.centre)
        return features * (jnp.sqrt(self.variance) / (1 if self.norm is None else self.norm))

    def embed(self, x: PointSet) -> Float[Array, "f"]:
        return self.refine(self.digest(x))


@jax.jit
def _sizes(kernel: Spectral, deviations: Array, centre: Array) -> tuple[Array, Array]:
    kernel = cast(kernel, centre.dtype)
    scatter = (jax.vmap(kernel.weigh)(deviations) ** 2).sum(1).mean()
    return jnp.sqrt(scatter), jnp.linalg.norm(kernel.weigh(centre))
