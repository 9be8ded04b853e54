"""Data frames, masked arrays and other libraries' results give the sets that they show."""

import numpy as np
import pandas as pd
import pytest
from gudhi.sklearn import RipsPersistence

import jaxsets as js
from jaxsets import persistence

POINTS = np.array([[0.0, 1.0], [2.0, 5.0], [9.0, 9.5]])
MASKED = np.ma.array(POINTS, mask=[[0, 0], [0, 0], [0, 1]])
GRADED = pd.DataFrame([(0, 1, 4), (0, 2, 4), (1, 3, 5)], columns=["dimension", "birth", "death"])


@pytest.mark.parametrize("frame", [GRADED, GRADED.convert_dtypes(), GRADED.iloc[:, ::-1]])
def test_a_diagram_s_columns_count_by_name(frame):
    assert js.diagrams([frame], dimension=1).unpad()[0].tolist() == [[3, 5]]
    assert js.diagrams(frame, dimension=0).unpad()[0].tolist() == [[1, 4], [2, 4]]
    assert persistence.bottleneck(frame[["death", "birth"]], []) == 1.5
    with pytest.raises(ValueError, match=r"dimensions \[0, 1\]"):
        js.diagrams([frame])


def test_a_cloud_s_columns_count_by_name():
    frame = pd.DataFrame(POINTS, columns=["x", "y"])
    swapped = frame[["y", "x"]].convert_dtypes()
    assert js.clouds.mmd(swapped, frame, 1.0) == 0
    assert not js.distance_matrix(js.distances.MMD(1.0), [swapped, frame, POINTS]).any()
    np.testing.assert_array_equal(js.PointSet(swapped).points, POINTS)
    site = js.sites.Box([0, 0], [9, 99], fixed=swapped)
    assert site.feasible(swapped) and site.fixed.tolist() == POINTS.tolist()


def test_masked_rows_are_absent():
    for sets in js.pad([MASKED]), js.diagrams([MASKED]), js.PointSet(MASKED[None]):
        assert sets.unpad()[0].tolist() == POINTS[:2].tolist()
    assert js.pad([MASKED], [[2, 3, 4]]).weights.tolist() == [[2, 3, 0]]
    assert js.diagrams([[POINTS, MASKED]], dimension=1).count.tolist() == [2]
    assert js.clouds.mmd(MASKED, POINTS[:2], 1.0) == 0
    assert js.sites.Box([0, 0], [6, 6]).feasible(MASKED)


@pytest.mark.parametrize(
    "call",
    [
        lambda y: js.gp.fit(js.kernels.Count(), [POINTS] * 3, y),
        lambda y: js.gp.condition(js.kernels.Count(), [POINTS] * 3, [1, 2, 3], noise=y),
        lambda y: js.classify.fit(js.kernels.Count(), [POINTS] * 3, y),
        lambda y: js.gram_product(js.kernels.Count(), [POINTS] * 3, y),
        lambda y: js.gp.q2(y, [1, 2, 3]),
        lambda y: persistence.betti_curve(POINTS, y),
    ],
)
def test_a_masked_number_is_named(call):
    with pytest.raises(ValueError, match="masked in row 1"):
        call(np.ma.array([1, 9, 1], mask=[0, 1, 0]))


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_a_few_diagrams_are_not_taken_for_the_dimensions_of_one(count, rng):
    loops = RipsPersistence(homology_dimensions=1).fit_transform(rng.random((count, 30, 2)))
    with pytest.raises(ValueError, match="leave dimension= out"):
        js.diagrams(loops, dimension=1)
    assert len(js.diagrams(loops)) == count


def test_gudhi_s_empty_diagram():
    assert persistence.bottleneck(np.array([[]]), [[1, 4]]) == 1.5
    assert js.diagrams([np.array([[]]), [[1, 4]]]).count.tolist() == [0, 1]


def test_a_superlevel_diagram_is_to_be_negated():
    for call in js.diagrams, persistence.entropy:
        with pytest.raises(ValueError, match=r"diagram 1, row 0 .* negate it"):
            call([[[0, 1]], [[5, 2], [4, 3]]])
    with pytest.raises(ValueError, match=r"must be \(birth, death\)\.$"):
        js.diagrams([[[5, 2], [3, 4]]])


def test_a_set_converts_to_its_points():
    sets = js.pad([POINTS, POINTS[:2]])
    np.testing.assert_array_equal(np.asarray(sets[0]), POINTS)
    np.testing.assert_array_equal(np.asarray(sets[1]), POINTS[:2])
    with pytest.raises(ValueError, match=r"unpad\(\)"):
        np.asarray(sets)
