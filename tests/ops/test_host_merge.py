import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import jaxsets as js
from jaxsets.ops.sorting_networks import merge_on_host
from tests.persistence.references import random_bars


@given(st.integers(0, 70), st.integers(0, 70), st.integers(0, 99))
def test_valleys_of_any_length_come_out_sorted(n, m, seed):
    rng = np.random.default_rng(seed)
    down, up = (np.sort(rng.integers(40, size=(size, 3)), 0).astype(float) for size in (n, m))
    valleys = np.concatenate([down[::-1], up])
    np.testing.assert_array_equal(merge_on_host(valleys.copy()), np.sort(valleys, 0))


def test_merged_pairs_agree_with_pairs_that_are_sorted_alone(rng):
    diagrams = [random_bars(rng, n) for n in (0, 0, 300, *rng.integers(1, 40, 20))]
    diagrams.append(diagrams[2] + 1e-4)
    matrix = js.distance_matrix(js.distances.DiagramSlicedWasserstein(), diagrams)
    alone = [[js.persistence.sliced_wasserstein(f, g) for g in diagrams] for f in diagrams]
    np.testing.assert_allclose(matrix, alone, rtol=1e-5)
