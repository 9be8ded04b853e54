"""Linear kernels on fixed features of a layout, whose prior variances are fitted."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.numerics import cast
from jaxsets.core.parameters import Parameter, measured, positive
from jaxsets.core.sets import PointSet
from jaxsets.pairwise import FeatureVector, Kernel
from jaxsets.pairwise.precomputing import both_steps

# The features are centred and scaled on at most this many of the sets.
CALIBRATION_SETS = 256


class Spectral(Kernel):
    """A subclass gives the features as `spectrum`, and their prior deviations through `weigh`.

    `initialize` centres the features and scales them, so that ``variance`` is about the
    variance over the sets that it was given.
    """

    variance: Parameter = positive(1.0)
    centre: Parameter = measured("real", optional=True)
    norm: Parameter = measured(optional=True)
    has_variance = True

    def spectrum(self, x: PointSet) -> Array:
        """The features. They may depend only on fields that are `measured`."""
        raise NotImplementedError

    def structure(self) -> FeatureVector:
        return FeatureVector(self._features, self.spectrum)

    def weigh(self, features: Array) -> Float[Array, "f"]:
        """A linear map from the centred features to independent ones of prior variance 1."""
        return features.ravel()

    def survey(self, sets: PointSet) -> Self:
        """`choose` for the fields that `spectrum` and `weigh` need."""
        return self

    def choose(self, sets: PointSet) -> Self:
        surveyed = self.survey(sets)
        if surveyed.centre is not None:
            return surveyed
        rows = np.random.default_rng(0).permutation(len(sets))[:CALIBRATION_SETS]
        # With these fields filled, the kernel compiles as it will in a fit.
        shape = jax.eval_shape(lambda k, x: cast(k, x.dtype).spectrum(x), surveyed, sets[0]).shape
        spectra, features = both_steps(
            surveyed.replace(centre=np.zeros(shape), norm=1.0), sets[rows]
        )
        centre = spectra.mean(0, np.float64).astype(spectra.dtype)
        # `weigh` is linear, so its results can be centred afterwards.
        weighed = features / np.sqrt(np.asarray(self.variance, float))
        scatter, size = np.sqrt(weighed.var(0).sum()), np.linalg.norm(weighed.mean(0))
        # Sets that are all alike differ by rounding alone.
        return surveyed.replace(centre=centre, norm=scatter if scatter > 1e-5 * size else size or 1)

    def _features(self, spectrum: Array) -> Float[Array, "f"]:
        if self.centre is not None and spectrum.shape != jnp.shape(self.centre):
            raise ValueError(f"{type(self).__name__} was initialized in another dimension.")
        features = self.weigh(spectrum if self.centre is None else spectrum - self.centre)
        return features * (jnp.sqrt(self.variance) / (1 if self.norm is None else self.norm))
