"""`gp.fit` as a regressor, and `classify.fit` as a classifier."""

from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np
import optax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from jaxsets import classify, gp
from jaxsets.core.sets import PointSet, Sets
from jaxsets.gp.observations import check_kernel_for_gp
from jaxsets.pairwise import Kernel
from jaxsets.sklearn.base import SetEstimator, evened, host_batch, largest

type Seed = int | np.random.RandomState | None


class GaussianProcess(SetEstimator):
    """``model_`` is the fitted model, and ``kernel_`` its kernel."""

    kernel: Kernel
    optimizer: optax.GradientTransformation | None
    steps: int | None
    random_state: Seed
    progress: bool | None

    def _fit(self, fit: Callable[..., Any], X: Sets, y: Any, **options: Any) -> Self:
        check_kernel_for_gp(self.kernel)
        sets = host_batch(X, self.kernel.domain.noun)
        key = None if self.random_state is None else _key(self.random_state)
        options |= {"optimizer": self.optimizer, "steps": self.steps, "progress": self.progress}
        self.model_ = fit(self.kernel, sets, y, key=key, **options)
        self.kernel_, self._largest = self.model_.kernel, largest(sets)
        return self

    def _batch(self, X: Sets) -> PointSet:
        check_is_fitted(self)
        return host_batch(X if len(X) else self._largest[:0], self.kernel_.domain.noun)

    def _rows(self, method: str, X: Sets) -> Any:
        """A method of the model, as float64 arrays."""
        sets = self._batch(X)
        result = getattr(self.model_, method)(evened(sets, self._largest))
        return jax.tree.map(lambda part: np.array(part, np.float64)[: len(sets)], result)


class GaussianProcessRegressor(RegressorMixin, GaussianProcess):
    """Gaussian process regression on sets, by `gp.fit`.

    Args:
        kernel: A positive definite `Kernel`. Its values are where the fit starts, unless they are
            `fixed`.
        noise: A known noise variance, in the units of y. By default it is fitted.
        optimizer: An optax optimiser. By default L-BFGS-B.
        steps: The most steps to take. By default 100, or 300 with an optax optimiser.
        random_state: A seed or a ``RandomState``, which adds three random starts. By default there
            are none.
        progress: Whether to show a progress bar. By default a long call shows one on a terminal.

    Attributes:
        model_: The fitted `gp.Model`.
        kernel_: The kernel with its fitted values.

    >>> import jaxsets as js
    >>> sets = [np.zeros((n, 2)) for n in (1, 2, 3, 5)]
    >>> regressor = GaussianProcessRegressor(js.kernels.Count()).fit(sets, [10, 20, 30, 50])
    >>> regressor.predict([np.zeros((4, 2))]).round().tolist()
    [40.0]
    """

    def __init__(
        self,
        kernel: Kernel,
        *,
        noise: float | None = None,
        optimizer: optax.GradientTransformation | None = None,
        steps: int | None = None,
        random_state: Seed = None,
        progress: bool | None = None,
    ) -> None:
        self.kernel, self.noise, self.optimizer, self.steps = kernel, noise, optimizer, steps
        self.random_state, self.progress = random_state, progress

    def fit(self, X: Sets, y: Any) -> Self:
        """Maximise the marginal likelihood of ``y``, which has one number for each set."""
        return self._fit(gp.fit, X, y, noise=self.noise)

    def predict(self, X: Sets, return_std: bool = False, return_cov: bool = False) -> Any:
        """The posterior of the function at each set, without the observations' noise.

        Args:
            X: n sets.
            return_std: Whether to add the ``[n]`` standard deviations.
            return_cov: Whether to add the ``[n, n]`` covariance instead.

        Returns:
            The ``[n]`` means, or a pair of those and what was asked for.
        """
        if return_std and return_cov:
            raise ValueError("Ask for return_std or for return_cov, not for both.")
        mean, variance = self._rows("predict", X)
        if return_cov:
            return mean, np.array(self.model_.covariance(self._batch(X)), np.float64)
        return (mean, np.sqrt(variance)) if return_std else mean

    def sample_y(self, X: Sets, n_samples: int = 1, random_state: Seed = 0) -> np.ndarray:
        """Joint draws of the function, as ``[sets, n_samples]``."""
        sets = self._batch(X)
        return np.array(self.model_.sample(_key(random_state), sets, (n_samples,)), np.float64).T


class GaussianProcessClassifier(ClassifierMixin, GaussianProcess):
    """Classification of sets by `classify.fit`, which fits the hyperparameters to the labels.

    Args:
        kernel: A positive definite `Kernel`. Its values are where the fit starts, unless they are
            `fixed`.
        loss: ``"leave_one_out"``, the default, is the log loss of each label as predicted from the
            others. ``"likelihood"`` maximises the marginal likelihood of the class indicators.
        optimizer: An optax optimiser. By default L-BFGS-B.
        steps: The most steps to take. By default 100, or 300 with an optax optimiser.
        random_state: A seed or a ``RandomState``, which adds three random starts. By default there
            are none.
        progress: Whether to show a progress bar. By default a long call shows one on a terminal.

    Attributes:
        classes_: The distinct labels, in the order of the columns of `predict_proba`.
        model_: The fitted `classify.Classifier`.
        kernel_: The kernel with its fitted values.

    >>> from jaxsets.kernels import Count
    >>> sets = [np.zeros((n, 1)) for n in (1, 1, 5, 5)]
    >>> GaussianProcessClassifier(Count(), steps=1).fit(sets, list("aabb")).classes_.tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        kernel: Kernel,
        *,
        loss: str = "leave_one_out",
        optimizer: optax.GradientTransformation | None = None,
        steps: int | None = None,
        random_state: Seed = None,
        progress: bool | None = None,
    ) -> None:
        self.kernel, self.loss, self.optimizer, self.steps = kernel, loss, optimizer, steps
        self.random_state, self.progress = random_state, progress

    def fit(self, X: Sets, y: Any) -> Self:
        """Minimise the ``loss``. ``y`` has one label for each set, a string or a whole number."""
        self.classes_ = np.array(self._fit(classify.fit, X, y, loss=self.loss).model_.classes)
        return self

    def predict_proba(self, X: Sets) -> np.ndarray:
        """A row for each set, and a column for each of ``classes_``."""
        shares = self._rows("probabilities", X)
        # scikit-learn's metrics want rows that sum to 1 in float64.
        return shares / shares.sum(1, keepdims=True)

    def predict(self, X: Sets) -> np.ndarray:
        """The label with each set's largest score."""
        sets = self._batch(X)
        return self.model_.predict(evened(sets, self._largest))[: len(sets)]


def _key(random_state: Seed) -> jax.Array:
    return jax.random.key(check_random_state(random_state).randint(2**31 - 1))
