"""`Surrogate`: a study's models of its objectives, as the user sees them."""

import dataclasses

import jax
import numpy as np
from jaxtyping import Float

from jaxsets.core.numerics import Values, broadcasting, floating_type, is_traced, namespace
from jaxsets.core.sets import PointSet, Sets
from jaxsets.gp import Model, PointModel, Prediction
from jaxsets.gp.points.model import in_float64
from jaxsets.study.formulas import Formula


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Surrogate:
    """What `Study.model` is: a pytree, so it can be an argument of ``jit`` or `layout.maximize`.

    It has your coordinates, units and sign, and includes the study's ``known`` term.

    >>> import jaxsets as js
    >>> study = js.optimize(lambda x: js.Outcome(per_point=x[:, 0]), js.sites.Box([0], [1]), 4, 2)
    >>> round(float(study.model.predict([[0.1], [0.4], [0.6], [0.9]]).mean), 1)
    2.0
    """

    #: For each objective. Its value is ``shift + scale * prediction``.
    models: list[PointModel | Model]
    shifts: Float[Values, " objectives"]
    scales: Float[Values, " objectives"]
    known: Formula | None
    columns: int = dataclasses.field(metadata={"static": True})

    @broadcasting
    def predict(self, layouts: Sets) -> Prediction:
        """The posterior for the value of a run that works. It is differentiable in the points.

        Args:
            layouts: One ``[n, d]`` layout, a list of them, or a batch.

        Returns:
            The ``mean`` and the ``variance``, as ``[*batch]``, with a last axis for several
            objectives. On concrete layouts they are float64 NumPy arrays.
        """
        batch = in_float64(layouts, self.columns)
        xp, found = namespace((self, batch)), [_predicted(model, batch) for model in self.models]
        dtype = float if xp is np else floating_type(batch.dtype)
        mean, variance = (
            xp.stack([xp.asarray(p, dtype) for p in parts], -1)
            for parts in zip(*found, strict=True)
        )
        shifts, scales = xp.asarray(self.shifts), xp.asarray(self.scales)
        with np.errstate(over="ignore"):
            mean, variance = shifts + scales * mean, scales * (scales * variance)
        if self.known is not None:
            mean += xp.where(np.arange(len(self.models)) == 0, _term(self.known, batch), 0)
        if len(self.models) > 1:
            return Prediction(mean, variance)
        return Prediction(mean[..., 0], variance[..., 0])

    def __repr__(self) -> str:
        return f"Surrogate(of {len(self.models)} objective(s))"


def _predicted(model: PointModel | Model, batch: PointSet) -> Prediction:
    if isinstance(model, Model) and not is_traced(batch):
        batch = jax.tree.map(lambda part: part.astype(floating_type()), batch)
    return model.predict(batch)


def _term(known: Formula, batch: PointSet) -> Float[Values, "*batch 1"]:
    if is_traced(batch):
        return known(batch)
    values = np.zeros((*batch.batch_shape, 1))
    for at in np.ndindex(batch.batch_shape):
        values[at] = known.at(np.asarray(batch.points[at][batch.weights[at] != 0]))
    return values
