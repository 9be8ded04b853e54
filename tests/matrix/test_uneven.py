"""One huge set among many small ones."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import jaxsets as js


@pytest.fixture
def sets(rng, monkeypatch):
    monkeypatch.setattr("jaxsets.matrix.uneven.WORTH_SEPARATING", (4, 100))
    return [rng.random((n, 2)) for n in (3, 2, 60, 4, 1, 3, 2, 2, 3, 4)]


@pytest.mark.parametrize("form", [list, js.pad])
def test_its_blocks_return_to_their_places(sets, form):
    expected = np.array([[np.exp(-(cdist(x, y) ** 2) / 2).mean() for y in sets] for x in sets])
    kernel = js.kernels.MeanMap(1.0)
    whole = js.gram(kernel, form(sets))
    np.testing.assert_array_equal(whole, whole.T)
    np.testing.assert_allclose(whole, expected, rtol=1e-5)
    np.testing.assert_allclose(js.gram(kernel, sets[3:], form(sets)), expected[3:], rtol=1e-5)
    np.testing.assert_allclose(js.gram(kernel, form(sets), sets[3:]), expected[:, 3:], rtol=1e-5)


def test_an_error_names_the_set_by_its_own_index(sets):
    sets[7][0, 0] = np.nan
    with pytest.raises(ValueError, match="set 7"):
        js.gram(js.kernels.MeanMap(1.0), sets)


def test_the_other_batch_may_be_any_iterable(sets):
    kernel = js.kernels.Count()
    expected = np.outer([len(x) for x in sets], [len(x) for x in sets[:2]])
    np.testing.assert_array_equal(js.gram(kernel, sets, iter(sets[:2])), expected)
