import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import jaxsets as js
from jaxsets.clouds import feature_names, features


def test_features_agree_with_numpy(rng, x64):
    x, w = rng.normal(size=(7, 3)), rng.random(7)
    values, vectors = np.linalg.eigh(np.cov(x.T, aweights=w, bias=True))
    vectors *= np.sign(np.exp(-np.arange(3) / 3) @ vectors)
    ends = [7, pdist(x).max(), pdist(x).min()]
    expected = np.r_[np.average(x, 0, w), values[::-1], vectors.T[::-1].ravel(), ends]
    np.testing.assert_allclose(features(js.PointSet(x, w)), expected, atol=1e-12)
    assert len(feature_names(3)) == len(expected)


@given(st.integers(3, 8), st.floats(0, 7), st.integers(0, 99))
def test_a_regular_polygon_takes_the_coordinate_axes(corners, turn, seed):
    angles = turn + 2 * np.pi * np.random.default_rng(seed).permutation(corners) / corners
    polygon = np.c_[np.cos(angles), np.sin(angles)]
    np.testing.assert_allclose(features(polygon)[2:8], [0.5, 0.5, 1, 0, 0, 1], atol=1e-5)


@pytest.mark.parametrize("along", [(1, 0), (0, 1), (1, 1), (1, -1)])
def test_the_signs_on_a_grid_line_survive_noise(along, rng):
    lines = np.arange(5.0)[:, None] * along + 1e-5 * rng.normal(size=(8, 5, 2))
    assert np.ptp(features(lines)[:, 4:8], axis=0).max() < 1e-3


def test_single_and_coincident_points():
    np.testing.assert_array_equal(features([[3, 4]]), [3, 4, 0, 0, 1, 0, 0, 1, 1, 0, 0])
    np.testing.assert_array_equal(features([[0, 0], [3, 4], [3, 4]])[-3:], [3, 5, 0])
