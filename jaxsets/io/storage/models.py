"""What determines each kind of model, and how it is built again from that."""

from typing import Any

import jax
import numpy as np

from jaxsets import classify
from jaxsets.core.numerics import cast, floating_type
from jaxsets.core.sets import PointSet
from jaxsets.gp import Model, PointModel, SparseModel, observations
from jaxsets.gp.model import conditioned
from jaxsets.gp.points.basis import DENSITY_WAVES, Basis
from jaxsets.gp.points.model import Part
from jaxsets.gp.points.tally import Surface
from jaxsets.gp.points.terms import Weights, rose_of
from jaxsets.matrix.feature_maps import FeatureMap
from jaxsets.ops.grid import Grid

UNITS = "prior_mean", "scale", "needs_float64"
#: The name in files of each class, and its stored attributes.
KINDS: dict[type, tuple[str, tuple[str, ...]]] = {
    Model: ("model", ("kernel", "sets", "residuals", "relative_noise", *UNITS)),
    classify.Classifier: ("classifier", ("kernel", "noise")),
    SparseModel: (
        "sparse model",
        ("features", *UNITS, "relative_noise", "coefficients", "root"),
    ),
    FeatureMap: ("feature map", ("kernel", "sets", "grids", "whitening", "error", "mean_error")),
    PointModel: ("point model", ("origin", "factors")),
    Grid: ("grid", ("anchors", "offsets", "steps")),
}
PROBE_TOLERANCE = 1e-2
#: A file may lack these weights of a model whose points are all alike.
NO_KINDS = {
    "kinds": np.zeros((0, 1 + DENSITY_WAVES)),
    "response": np.zeros(0),
    "casting": np.zeros((0, 0)),
    "breadths": np.zeros(0),
}


def parts(value: Any) -> dict[str, Any]:
    """The arguments of the value's function in `BUILDERS`."""
    found = {name: getattr(value, name) for name in KINDS[type(value)][1]}
    if isinstance(value, classify.Classifier):
        # The weights solve for the class indicators, so multiplying back gives those again.
        factor = np.asarray(value.process.solution.factor, float)
        indicators = factor @ (factor.T @ np.asarray(value.weights)) + np.asarray(value.frequencies)
        found["sets"] = value.process.sets
        found["labels"] = np.array(value.classes)[indicators[: value.process.count].argmax(1)]
    if isinstance(value, PointModel):
        found["fitted"] = [
            {"basis": mean.basis._asdict(), "weights": mean.weights._asdict(), "posterior": rest}
            for mean, *rest in value.parts
        ]
    if isinstance(value, FeatureMap):
        found["probe"] = _probe(value)
    return found


def _model(
    kernel: Any,
    sets: PointSet,
    residuals: np.ndarray,
    relative_noise: np.ndarray,
    **units: Any,
) -> Model:
    observed = observations.checked(kernel, sets, residuals, relative_noise)
    return conditioned(kernel, observed).in_units(**units)


def _sparse_model(features: FeatureMap, **numbers: Any) -> SparseModel:
    shapes = np.shape(numbers["coefficients"]), np.shape(numbers["root"])
    if shapes != ((features.size,), (features.size,) * 2):
        raise ValueError(f"Its model has the shapes {shapes}, but {features.size} features.")
    units = {name: numbers.pop(name) for name in UNITS}
    return SparseModel(features, 0.0, 1.0, **cast(numbers, features.sets.dtype)).in_units(**units)


def _point_model(origin: np.ndarray, factors: np.ndarray, fitted: list[dict]) -> PointModel:
    def part(basis: dict, weights: dict, posterior: list[np.ndarray]) -> Part:
        *others, units = posterior
        named = Basis(**basis), Weights(**NO_KINDS | weights), *others
        known, learnt, root, unexplained = jax.tree.map(lambda x: np.asarray(x, dtype), named)
        if root.shape[:-1] != (sum(map(np.size, learnt)),):
            raise ValueError(f"Its model's weights do not match a covariance of {root.shape}.")
        return Part(Surface(known, learnt, rose_of(known, learnt)), root, unexplained, units)

    dtype = floating_type()
    return PointModel(origin, [part(**stored) for stored in fitted], factors)


def _feature_map(probe: np.ndarray, grids: Any, whitening: Any, **fields: Any) -> FeatureMap:
    grids, whitening = cast((grids, whitening), fields["sets"].dtype)
    features = FeatureMap(grids=grids, whitening=whitening, **fields)
    # Coefficients mean nothing on features that a later release computes in another way.
    now = _probe(features)
    if now.shape != probe.shape or not (
        np.linalg.norm(now - probe) <= PROBE_TOLERANCE * np.linalg.norm(probe)
    ):
        raise ValueError(
            "Its features come out otherwise here. Load it in the release and the floating type "
            "that saved it, or fit it again."
        )
    return features


def _probe(features: FeatureMap) -> np.ndarray:
    return np.asarray(features(features.sets[:1]))


BUILDERS: dict[str, Any] = {
    "model": _model,
    "classifier": classify.condition,
    "sparse model": _sparse_model,
    "feature map": _feature_map,
    "point model": _point_model,
    "grid": Grid,
}
