"""`PointModel`: the posterior of each point's value, and of their total."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxsets.core.numerics import Values, broadcasting, is_traced, namespace, product
from jaxsets.core.sets import PointSet, Sets
from jaxsets.core.sets.batches import gathered
from jaxsets.core.sets.domains import WHOLE_POINTS
from jaxsets.core.sets.rows import Rows
from jaxsets.gp.points.kinds import check_kinds
from jaxsets.gp.points.slopes import slopes
from jaxsets.gp.points.tally import Surface
from jaxsets.gp.posterior import Prediction
from jaxsets.ops.batching import over_batches


class Part(NamedTuple):
    """The posterior of one fit. A total is ``offset + shift * n + spread * f``."""

    mean: Surface
    #: Times its transpose, the covariance of the weights.
    root: Float[Values, "weights weights"]
    #: In the units of f: the variance that no term explains between the points of a run, in its
    #: total for each point, and in each process over layouts.
    unexplained: Float[Values, "2+scales"]
    units: Float[Values, "3"]

    def of_points(self, layout: PointSet) -> Prediction:
        _, shift, spread = self.units
        count = namespace(layout).maximum(layout.weights.sum(), 1)
        values, rows, rest = self._linear(layout)
        variance = (
            (product(rows, self.root) ** 2).sum(-1)
            + self.unexplained[0] * (1 - 1 / count)
            + rest / count**2
        )
        mean = self.units[0] / count + shift + spread * values
        return Prediction(layout.weights * mean, layout.weights * spread * (spread * variance))

    def of_total(self, layout: PointSet) -> Prediction:
        (offset, shift, spread), count = self.units, layout.weights.sum()
        values, rows, rest = self._linear(layout)
        variance = (product(rows.sum(0), self.root) ** 2).sum() + rest
        return Prediction(
            offset + shift * count + spread * values.sum(), spread * (spread * variance)
        )

    def _linear(self, layout: PointSet) -> tuple[Values, Values, Values]:
        values, rows, unanchored = slopes(
            self.mean.basis, self.mean.weights, self.mean.basis.local(layout)
        )
        return (
            values,
            rows,
            layout.weights.sum() * self.unexplained[1] + product(unanchored, self.unexplained[2:]),
        )


class PointModel(NamedTuple):
    """What `fit_points` returns: a pytree, so it can be an argument of ``jit``.

    Its predictions are differentiable in the points. On concrete layouts they are float64 NumPy
    arrays. Their variance includes what no term explains, which the model cannot tell from noise.

    >>> import jaxsets as js
    >>> model = js.gp.fit_points([[[0.2], [0.9]]], [[1.0, 2.0]], js.sites.Box([0], [1]))
    >>> model.predict([[[0.3], [0.8]], [[0.5]]]).mean.shape
    (2,)
    """

    #: The site's centre, from which the parts measure.
    origin: Float[Values, "d"]
    #: The first is of the points' values.
    parts: list[Part]
    #: The total is the sum of the parts times these.
    factors: Float[Values, "parts"]

    def predict(self, layouts: Sets) -> Prediction:
        """The mean and variance of each layout's total; scalars for a single one."""
        return self._each(PointModel._total, layouts, 0)

    def predict_points(self, layouts: Sets) -> Prediction:
        """The mean and variance of each point's value, as ``[*batch, n]``. Padding has zeros."""
        return self._each(lambda model, layout: model.parts[0].of_points(layout), layouts, 1)

    def _total(self, layout: PointSet) -> Prediction:
        found = [part.of_total(layout) for part in self.parts]
        means, variances = (namespace(found).stack(each) for each in zip(*found, strict=True))
        return Prediction((self.factors * means).sum(), (self.factors**2 * variances).sum())

    @broadcasting
    def _each(
        self, one: Callable[[PointModel, PointSet], Prediction], layouts: Sets, axes: int
    ) -> Prediction:
        batch = in_float64(layouts, len(self.origin))
        if is_traced((self, batch)):
            batch = batch.with_points(batch.points - self.origin)
            return over_batches(lambda layout: one(self, WHOLE_POINTS.admit(layout)), [batch])
        host = jax.tree.map(np.asarray, self)
        if kinds := len(self.parts[0].mean.weights.kinds):
            check_kinds(batch.points[batch.weights != 0], kinds)
        shape, dtype = batch.batch_shape, self.parts[0].root.dtype
        points = np.where(batch.weights[..., None] != 0, batch.points - host.origin, 0)
        found = np.zeros((2, *shape, *[batch.capacity] * axes))
        for at in np.ndindex(shape):
            layout = PointSet.unchecked(points[at], batch.weights[at].astype(dtype))
            with np.errstate(over="ignore"):
                found[:, *at] = one(host, layout)
        return Prediction(*found)

    def __repr__(self) -> str:
        return f"PointModel(in {len(self.origin)} dimensions)"


def in_float64(layouts: Sets, dimension: int) -> PointSet:
    """Checked layouts, with all the digits of map coordinates unless they are traced."""
    batch = gathered(layouts, "layout")
    if isinstance(batch, Rows):
        points = batch.points if batch.points.size else np.zeros((0, dimension))
        batch = PointSet.unchecked(*batch._replace(points=points).padded(np.dtype(float)))
    if batch.dimension != dimension:
        raise ValueError(
            f"Layouts on this site are [..., n, {dimension}], not {batch.points.shape}."
        )
    WHOLE_POINTS.check(batch, "layouts")
    return batch if is_traced(batch) else jax.tree.map(lambda part: np.asarray(part, float), batch)
