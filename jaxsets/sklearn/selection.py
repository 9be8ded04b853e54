"""The step between a persistence library's transformer and those of jaxsets."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from sklearn.base import TransformerMixin

from jaxsets.core.sets import PointSet, diagrams
from jaxsets.sklearn.base import SetEstimator


class DiagramSelector(TransformerMixin, SetEstimator):
    """`diagrams` as a pipeline step, so that a search can choose its arguments.

    It turns the output of a persistence library into a `PointSet`, and needs no fit.

    Args:
        dimension: The homology dimension to keep, or a list of them for `kernels.Channel`. By
            default the diagrams must hold only one.
        essential: What to do with infinite bars, which are an error by default: ``"drop"`` them,
            ``"keep"`` them, or end them at this death.

    >>> DiagramSelector(dimension=1).transform([[(0, (0, 1)), (1, (2, 3))]]).unpad()[0].tolist()
    [[2.0, 3.0]]
    """

    def __init__(
        self,
        dimension: int | Sequence[int] | None = None,
        essential: Literal["drop", "keep"] | float | None = None,
    ) -> None:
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
