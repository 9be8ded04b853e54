"""Every row of the shared table of values, through the functions and through the matrices."""

import json

import numpy as np
import pytest

import jaxsets as js
from jaxsets import distances, kernels
from tests.conftest import SHARED

TABLE = SHARED / "cases" / "values.json"
ROWS = json.loads(TABLE.read_text()) if TABLE.exists() else []
OBJECTS = {
    "clouds.bures_wasserstein": distances.BuresWasserstein,
    "clouds.gaussian_wasserstein": distances.GaussianWasserstein,
    "clouds.mean_map": kernels.MeanMap,
    "clouds.mmd": distances.MMD,
    "clouds.optimal_assignment": kernels.OptimalAssignment,
    "clouds.probability_product": kernels.ProbabilityProduct,
    "clouds.sliced_wasserstein": distances.SlicedWasserstein,
    "clouds.wasserstein_1d": lambda p: distances.SlicedWasserstein(1, p),
    "persistence.bottleneck": distances.Bottleneck,
    "persistence.landscape_distance": distances.LandscapeDistance,
    "persistence.landscape_product": kernels.Landscape,
    "persistence.scale_space": kernels.ScaleSpace,
    "persistence.scale_space_distance": lambda sigma: distances.Induced(kernels.ScaleSpace(sigma)),
    "persistence.sliced_wasserstein": distances.DiagramSlicedWasserstein,
    "persistence.wasserstein": distances.DiagramWasserstein,
}


def padded_with_nan(points, weights):
    rows = np.full((8, points.shape[1]), np.nan)
    masses = np.zeros(8)
    rows[1 : len(points) + 1], masses[1 : len(points) + 1] = points, weights
    return js.PointSet(rows, masses)


@pytest.mark.parametrize("row", ROWS, ids=[f"{row['call']}: {row['why']}" for row in ROWS])
def test_row(row, dtype):
    module, name = row["call"].split(".")
    fn = getattr(getattr(js, module), name)
    arguments = {key: np.inf if value == "inf" else value for key, value in row["args"].items()}
    points = [np.array(row[side] or np.zeros((0, 2)), float) for side in "xy"]
    weights = [row.get(f"{side}_weights", np.ones(len(row[side]))) for side in "xy"]
    expected = pytest.approx(
        float(row["expected"]), rel=1e-4 if dtype is np.float32 else 1e-9, abs=0
    )

    value = fn(*map(js.PointSet, points, weights), **arguments)
    assert value == expected
    assert value.dtype == dtype
    padded = list(map(padded_with_nan, points, weights))
    assert fn(*padded, **arguments) == expected

    node = OBJECTS[row["call"]](**arguments)
    matrix = js.gram if isinstance(node, kernels.Kernel) else js.distance_matrix
    assert matrix(node, padded)[0, 1] == expected


def test_the_table_is_there(shared):
    assert len(ROWS) > 30
