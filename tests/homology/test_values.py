"""Diagrams against GUDHI's, with ties, duplicates and padding."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import jaxsets as js
from jaxsets.homology import alpha, cubical, delaunay, lower_star, rips

gudhi = pytest.importorskip("gudhi")
ALL = {"dimension": [0, 1, 2], "essential": "keep"}
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def assert_same(ours, complex_, transform=lambda x: x, shortest=0, **options):
    complex_.compute_persistence(homology_coeff_field=2, **options)
    for k in range(3):
        theirs = transform(complex_.persistence_intervals_in_dimension(k).reshape(-1, 2))
        theirs = theirs[theirs[:, 1] > theirs[:, 0] + shortest]
        own = (bars := ours.unpad())[bars[:, 2] == k, :2]
        assert own.shape == theirs.shape
        assert gudhi.bottleneck_distance(own, theirs) < 1e-5


def cloud(rng, dimension, on_grid):
    shape = rng.integers(1, 25), dimension
    return rng.integers(4, size=shape).astype(float) if on_grid else rng.normal(size=shape)


def with_padding(points, rng):
    present = rng.permutation(len(points) + 3) < len(points)
    padded = np.full((len(present), points.shape[1]), np.nan)
    padded[present] = points
    return js.PointSet.unchecked(padded, present.astype(float))


@given(generators, st.integers(1, 4), st.booleans(), st.sampled_from([None, 0.1, 1.5]))
def test_rips(rng, dimension, on_grid, threshold):
    points = cloud(rng, dimension, on_grid)
    tree = gudhi.RipsComplex(
        points=points, max_edge_length=threshold or np.inf
    ).create_simplex_tree(3)
    options = ALL | {"threshold": threshold}
    for ours in (
        rips(with_padding(points, rng), **options),
        rips(cdist(points, points), precomputed=True, **options),
    ):
        assert_same(ours, tree, persistence_dim_max=True)
    alone = rips(points, 0, essential="keep", threshold=threshold).unpad()
    np.testing.assert_allclose(alone, (bars := ours.unpad())[bars[:, 2] == 0, :2], rtol=1e-6)


@pytest.mark.parametrize("has_gudhi", [True, False])
@given(generators, st.integers(2, 3), st.booleans(), st.booleans())
def test_alpha(has_gudhi, rng, dimension, on_grid, is_flat):
    points = cloud(rng, dimension, on_grid)
    points[:, -1] *= not is_flat
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delaunay, "_has_gudhi", lambda: has_gudhi)
        ours = alpha(with_padding(points, rng), **ALL)
    tree = gudhi.AlphaComplex(points=points, precision="exact").create_simplex_tree()
    assert_same(ours, tree, np.sqrt, shortest=1e-9, persistence_dim_max=True)


@given(
    generators, st.lists(st.integers(1, 7), min_size=1, max_size=3), st.booleans(), st.booleans()
)
def test_cubical(rng, shape, has_ties, has_holes):
    image = rng.integers(4, size=shape).astype(float) if has_ties else rng.normal(size=shape)
    image[has_holes * rng.random(shape) > 0.8] = np.inf
    assert_same(ours := cubical(image, **ALL), gudhi.CubicalComplex(top_dimensional_cells=image))
    for k in range(3):
        alone, bars = cubical(image, k, essential="keep").unpad(), ours.unpad()
        assert sorted(alone.tolist()) == sorted(bars[bars[:, 2] == k, :2].tolist())


@given(generators, st.integers(1, 12), st.integers(2, 4), st.booleans())
def test_lower_star(rng, n, most, has_ties):
    values = rng.integers(4, size=n).astype(float) if has_ties else rng.normal(size=n)
    simplices = [
        rng.integers(n, size=rng.integers(1, most + 1)).tolist() for _ in range(rng.integers(30))
    ]
    tree = gudhi.SimplexTree()
    for simplex in [*simplices, *([v] for v in range(n))]:
        for size in range(1, len(set(simplex)) + 1):
            for face in itertools.combinations(set(simplex), size):
                tree.insert(face, values[list(face)].max())
    assert_same(ours := lower_star(values, simplices, **ALL), tree, persistence_dim_max=True)
    for k in range(2):
        alone, bars = lower_star(values, simplices, k, essential="keep").unpad(), ours.unpad()
        assert sorted(alone.tolist()) == sorted(bars[bars[:, 2] == k, :2].tolist())


def test_lengths_that_float32_cannot_tell_apart_keep_their_own_bars(x64):
    gaps = 1 + 1e-10 * np.arange(5, 0, -1)
    points = np.r_[0, gaps.cumsum()][:, None]
    np.testing.assert_allclose(rips(points, [0, 1]).unpad()[:, 1], gaps, rtol=1e-14)


def test_a_cloud_in_map_coordinates_keeps_its_digits(rng):
    points = rng.random((30, 2))
    for function in (rips, alpha):
        np.testing.assert_allclose(function(points + 6e6).unpad(), function(points).unpad(), 1e-6)
