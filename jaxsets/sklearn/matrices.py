"""Gram and distance matrices against the training sets, for ``"precomputed"`` estimators."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from jaxsets.core.sets import PointSet, Sets
from jaxsets.matrix import distance_matrix, gram
from jaxsets.matrix.interface import as_pairwise
from jaxsets.sklearn.base import SetEstimator, evened, host_batch, largest


class MatrixTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SetEstimator):
    """A subclass names the parameter that holds its kernel or distance, and gives the matrix."""

    _parameter: str

    def _matrix(self, *batches: Sets) -> Any:
        raise NotImplementedError

    def fit(self, X: Sets, y: Any = None) -> Self:
        """Keep the sets, and choose from them the hyperparameters that were left out."""
        node = as_pairwise(given := getattr(self, self._parameter))
        sets = host_batch(X, node.domain.noun)
        if not len(sets):
            raise ValueError(f"{type(self).__name__} needs at least one training set.")
        setattr(self, f"{self._parameter}_", node.initialize(sets) if node is given else given)
        self.sets_: PointSet = sets
        self._n_features_out = len(sets)
        return self

    def transform(self, X: Sets) -> np.ndarray:
        """A row for each set of ``X``, and a column for each training set."""
        check_is_fitted(self)
        sets = host_batch(X, as_pairwise(getattr(self, f"{self._parameter}_")).domain.noun)
        values = self._matrix(evened(sets, largest(self.sets_)), self.sets_)
        return np.array(values, np.float64)[: len(sets)]

    def fit_transform(self, X: Sets, y: object = None, **fit_params: object) -> np.ndarray:
        """The exactly symmetric matrix of the training sets, for half the work."""
        return np.array(self.fit(X)._matrix(self.sets_), np.float64)


class KernelTransformer(MatrixTransformer):
    """Turn sets into their Gram matrix against the training sets, for ``kernel="precomputed"``.

    ``transform`` gives a float64 array of shape ``[sets, training sets]``.

    Args:
        kernel: A `Kernel`, or a function of two `PointSet` objects.
        progress: Whether to show a progress bar. By default a long call shows one on a terminal.

    Attributes:
        kernel_: The kernel, with its unset hyperparameters chosen from the training sets.
        sets_: The training sets, as a `PointSet`.

    >>> import jaxsets as js
    >>> sets = [np.zeros((n, 2)) for n in (1, 2, 3)]
    >>> KernelTransformer(js.kernels.Count()).fit(sets[:2]).transform(sets[2:]).tolist()
    [[3.0, 6.0]]
    """

    _parameter = "kernel"
    kernel_: Any

    def __init__(self, kernel: Any, *, progress: bool | None = None) -> None:
        self.kernel, self.progress = kernel, progress

    def _matrix(self, *batches: Sets) -> Any:
        return gram(self.kernel_, *batches, progress=self.progress)


class DistanceTransformer(MatrixTransformer):
    """Turn sets into their distances to the training sets, for ``metric="precomputed"``.

    ``transform`` gives a float64 array of shape ``[sets, training sets]``.

    Args:
        distance: A `Distance`, or a function of two `PointSet` objects.
        progress: Whether to show a progress bar. By default a long call shows one on a terminal.

    Attributes:
        distance_: The distance, with its unset hyperparameters chosen from the training sets.
        sets_: The training sets, as a `PointSet`.

    >>> from jaxsets.distances import Bottleneck
    >>> DistanceTransformer(Bottleneck()).fit_transform([[[0, 4]], [[0, 5]]]).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """

    _parameter = "distance"
    distance_: Any

    def __init__(self, distance: Any, *, progress: bool | None = None) -> None:
        self.distance, self.progress = distance, progress

    def _matrix(self, *batches: Sets) -> Any:
        return distance_matrix(self.distance_, *batches, progress=self.progress)
