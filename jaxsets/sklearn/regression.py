"""`gp.fit` as a regressor."""

from typing import Any, Self

import jax
import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from jaxsets import gp
from jaxsets.gp.observations import check_kernel_for_gp
from jaxsets.numerics import ladder
from jaxsets.sets import PointSet, Sets
from jaxsets.sklearn.base import SetEstimator, evened, host_batch, largest


class GaussianProcessRegressor(RegressorMixin, SetEstimator):
    """A Gaussian process on sets, with the arguments of `gp.fit`. ``model_`` is its result.

    The kernel's values are where the fit starts, unless they are `fixed`; ``kernel_`` has those
    at which it ended. A ``random_state`` adds random starts.

    >>> import jaxsets as js
    >>> sets = [np.zeros((n, 2)) for n in (1, 2, 3, 5)]
    >>> regressor = GaussianProcessRegressor(js.kernels.Count()).fit(sets, [10, 20, 30, 50])
    >>> regressor.predict([np.zeros((4, 2))]).round().tolist()
    [40.0]
    """

    def __init__(
        self,
        kernel: Any,
        *,
        noise: float | None = None,
        optimizer: Any = None,
        steps: int | None = None,
        random_state: Any = None,
        progress: bool | None = None,
    ) -> None:
        self.kernel, self.noise, self.optimizer, self.steps = kernel, noise, optimizer, steps
        self.random_state, self.progress = random_state, progress

    def fit(self, X: Sets, y: Any) -> Self:
        """Maximise the marginal likelihood."""
        check_kernel_for_gp(self.kernel)
        sets = self._batch(X)
        if self.kernel.allows_padding:
            sets = sets.resized(ladder(sets.capacity))
        self.model_ = gp.fit(
            self.kernel,
            sets,
            y,
            optimizer=self.optimizer,
            steps=self.steps,
            noise=self.noise,
            key=None if self.random_state is None else _key(self.random_state),
            progress=self.progress,
        )
        self.kernel_ = self.model_.kernel
        return self

    def predict(self, X: Sets, return_std: bool = False, return_cov: bool = False) -> Any:
        """The mean; if asked, also the function's deviation or covariance, without the noise."""
        check_is_fitted(self)
        if return_std and return_cov:
            raise ValueError("Ask for return_std or for return_cov, not for both.")
        training = self._batch(self.model_.sets)
        sets = self._batch(X) if len(X) else training[:0]
        prediction = self.model_.predict(evened(sets, largest(training)))
        mean, variance = (np.array(part, np.float64)[: len(sets)] for part in prediction)
        if return_cov:
            return mean, np.array(self.model_.covariance(sets), np.float64)
        return (mean, np.sqrt(variance)) if return_std else mean

    def sample_y(self, X: Sets, n_samples: int = 1, random_state: Any = 0) -> np.ndarray:
        """Joint draws of the function, as ``[sets, n_samples]``."""
        check_is_fitted(self)
        draws = self.model_.sample(_key(random_state), self._batch(X), (n_samples,))
        return np.array(draws, np.float64).T

    def _batch(self, X: Sets) -> PointSet:
        return host_batch(X, self.kernel.domain.noun)


def _key(random_state: Any) -> jax.Array:
    return jax.random.key(check_random_state(random_state).randint(2**31 - 1))
