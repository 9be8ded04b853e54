"""The step between a persistence library's transformer and those of jaxsets."""

from typing import Any, Self

from sklearn.base import TransformerMixin

from jaxsets.core.sets import PointSet, diagrams
from jaxsets.sklearn.base import SetEstimator


class DiagramSelector(TransformerMixin, SetEstimator):
    """`diagrams` as a step, so that a search can choose ``dimension`` and ``essential``.

    >>> DiagramSelector(dimension=1).transform([[(0, (0, 1)), (1, (2, 3))]]).unpad()[0].tolist()
    [[2.0, 3.0]]
    """

    def __init__(self, dimension: Any = None, essential: Any = None) -> None:
        self.dimension, self.essential = dimension, essential

    def fit(self, X: Any, y: Any = None) -> Self:
        """There is nothing to learn."""
        return self

    def transform(self, X: Any) -> PointSet:
        """The chosen bars of each diagram."""
        return diagrams(X, self.essential, dimension=self.dimension)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Diagrams are no table, so they stay as they are whatever the pipeline's output."""
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
