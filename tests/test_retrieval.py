import numpy as np
import pytest

import jaxsets as js
from jaxsets.kernels import Count
from jaxsets.matrix import retrieval


@pytest.mark.parametrize("block", [256, 3])
def test_neighbours_are_those_of_a_stable_sort(rng, monkeypatch, block):
    monkeypatch.setattr(retrieval, "ENTRIES_PER_BLOCK", 1)
    monkeypatch.setattr(retrieval, "MIN_QUERIES_PER_BLOCK", block)
    sizes = rng.integers(1, 6, 8)
    sets, gaps = [np.zeros((n, 2)) for n in sizes], abs(sizes[:, None] - sizes)
    found = js.nearest(Count(), sets, sets[:5], k=8)
    np.testing.assert_array_equal(found.indices, gaps[:5].argsort(kind="stable"))
    np.testing.assert_allclose(found.distances, np.sort(gaps[:5]), atol=1e-6)
    others = (gaps + 99 * np.eye(8)).argsort(kind="stable")[:, :3]
    np.testing.assert_array_equal(js.nearest(Count(), sets, k=3).indices, others)


def test_a_set_is_never_its_own_neighbour_even_if_the_rest_are_infinitely_far():
    found = js.nearest(js.distances.Bottleneck(), [[[0, np.inf]], [[0, 1]]])
    assert found.indices.tolist() == [[1], [0]] and np.isinf(found.distances).all()
    with pytest.raises(ValueError, match="k is 2, but there are 1"):
        js.nearest(Count(), np.zeros((2, 1, 2)), k=2)


def test_shrec_retrieval_matches_the_reference(shared, x64):
    data = dict(np.load(shared / "data/shrec14/shrec14_synthetic_hks.npz"))
    chosen = np.flatnonzero((data["frequency"] == 5) & (data["dimension"] == 1))
    rows = [slice(*data["offsets"][i : i + 2]) for i in chosen]
    diagrams = [data["points"][at][~data["essential"][at]] for at in rows]
    labels = data["labels"][chosen]
    found = js.nearest(js.kernels.ScaleSpace(1.0), diagrams)
    assert (labels[found.indices[:, 0]] == labels).sum() == 270


def test_a_plain_function_must_be_a_distance():
    sets = [np.zeros((n, 2)) for n in (3, 1, 2)]
    found = js.nearest(lambda x, y: abs(x.weights.sum() - y.weights.sum()), sets)
    assert found.indices.tolist() == [[2], [2], [0]]
    with pytest.raises(ValueError, match="from_function"):
        js.nearest(lambda x, y: x.weights.sum() * y.weights.sum(), sets)
