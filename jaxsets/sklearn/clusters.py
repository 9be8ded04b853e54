"""k-means on persistence diagrams."""

import functools
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from jaxsets.core.arguments import whole
from jaxsets.core.sets import PointSet, Sets, checked_batches
from jaxsets.core.sets.domains import WHOLE_GRADED_DIAGRAM
from jaxsets.distances import DiagramWasserstein
from jaxsets.matrix import distance_matrix
from jaxsets.persistence import barycentre
from jaxsets.sklearn.base import SetEstimator, host_batch

DISTANCE = DiagramWasserstein(p=2, ground=2)


class Centre(NamedTuple):
    """A diagram, and its squared distance to each training diagram."""

    diagram: PointSet
    squares: np.ndarray


class DiagramKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, SetEstimator):
    """k-means under the 2-Wasserstein distance, with each `persistence.barycentre` as a centre.

    It starts as greedy k-means++ does. ``transform`` gives the distances to the centres.

    Args:
        n_clusters: The number of clusters, by default 8.
        n_init: The number of starts, of which the one with the least inertia is kept. By default 3.
        max_iter: The most iterations from one start, by default 50.
        random_state: A seed or a ``RandomState`` for the starts. By default 0.

    Attributes:
        cluster_centers_: The centres, as a batch.
        labels_: The nearest centre of each training diagram.
        inertia_: The sum of their squared distances to it.
        n_iter_: The number of iterations from the start that was kept.

    >>> labels = DiagramKMeans(2).fit_predict([[[0, 1]], [[0, 9]], [[0, 2]]])
    >>> bool(labels[0] == labels[2] != labels[1])
    True
    """

    def __init__(
        self, n_clusters: int = 8, *, n_init: int = 3, max_iter: int = 50, random_state: Any = 0
    ) -> None:
        self.n_clusters, self.n_init = n_clusters, n_init
        self.max_iter, self.random_state = max_iter, random_state

    def fit(self, X: Sets, y: Any = None) -> Self:
        """Find the centres."""
        sets, rng = _checked(X), check_random_state(self.random_state)
        for name in ("n_clusters", "n_init", "max_iter"):
            if not whole(name, getattr(self, name)):
                raise ValueError(f"{name} must be at least 1.")
        if len(sets) < self.n_clusters:
            raise ValueError(f"There are {len(sets)} diagrams, but n_clusters={self.n_clusters}.")

        # Starts and iterations meet the same clusters again and again.
        @functools.cache
        def centre_of(members: tuple[int, ...]) -> Centre:
            mean = barycentre(jax.tree.map(lambda leaf: leaf[list(members)], sets))
            return Centre(mean, _distances(sets, [mean])[:, 0] ** 2)

        runs = [
            self._settled(self._seeds(centre_of, len(sets), rng), centre_of)
            for _ in range(self.n_init)
        ]
        centres, self.n_iter_ = min(runs, key=lambda run: _squares(run[0]).min(0).sum())
        self.cluster_centers_ = host_batch([centre.diagram for centre in centres], "diagram")
        self.labels_, self.inertia_ = (
            _squares(centres).argmin(0),
            float(_squares(centres).min(0).sum()),
        )
        self._n_features_out = self.n_clusters
        return self

    def fit_predict(self, X: Sets, y: object = None, **kwargs: object) -> np.ndarray:
        """The cluster of each training diagram."""
        return self.fit(X).labels_

    def transform(self, X: Sets) -> np.ndarray:
        """The distance from each diagram to each centre."""
        check_is_fitted(self)
        return _distances(_checked(X), self.cluster_centers_)

    def predict(self, X: Sets) -> np.ndarray:
        """The nearest centre of each diagram."""
        return np.asarray(self.transform(X)).argmin(1)

    def score(self, X: Sets, y: Any = None) -> float:
        """Minus the inertia of these diagrams."""
        return -float((np.asarray(self.transform(X)).min(1) ** 2).sum())

    def _seeds(self, centre_of: Any, count: int, rng: np.random.RandomState) -> list[Centre]:
        centres, tries = [centre_of((rng.randint(count),))], 2 + int(np.log(self.n_clusters))
        while len(centres) < self.n_clusters:
            nearest = _squares(centres).min(0)
            odds = nearest / nearest.sum() if nearest.any() else None
            drawn = [centre_of((i,)) for i in rng.choice(count, tries, p=odds).tolist()]
            centres.append(min(drawn, key=lambda new: np.minimum(nearest, new.squares).sum()))
        return centres

    def _settled(self, centres: list[Centre], centre_of: Any) -> tuple[list[Centre], int]:
        iterations, moved = 0, True
        while moved and iterations < self.max_iter:
            labels, iterations, moved = _squares(centres).argmin(0), iterations + 1, False
            for k, old in enumerate(centres):
                if not len(members := np.flatnonzero(labels == k)):
                    members = _squares(centres).min(0).argmax(keepdims=True)
                # A mean is only a local minimum, so the last one may be better.
                new = centre_of(tuple(members.tolist()))
                if new.squares[members].sum() < old.squares[members].sum():
                    centres[k], moved = new, True
        return centres, iterations


def _checked(X: Sets) -> PointSet:
    return jax.tree.map(np.asarray, checked_batches(WHOLE_GRADED_DIAGRAM, X=X)[0])


def _distances(sets: PointSet, centres: Sets) -> np.ndarray:
    return np.array(distance_matrix(DISTANCE, sets, centres, progress=False), np.float64)


def _squares(centres: list[Centre]) -> np.ndarray:
    return np.array([centre.squares for centre in centres])
