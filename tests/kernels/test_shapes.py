import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import ortho_group

import jaxsets as js

DEPTHS = np.array([[1.0, 0.6, 1.4], [0.6, 0.8, 1.1], [1.4, 1.1, 0.5]])


def molecule(rng):
    n = rng.integers(5, 13)
    return np.c_[rng.uniform(0, 3, (n, 3)), rng.integers(3, size=n)]


def morse(x):
    a, b = x[np.triu_indices(len(x), 1), 3].astype(int)
    return (DEPTHS[a, b] * ((1 - np.exp(1 + 0.1 * (a + b) - pdist(x[:, :3]))) ** 2 - 1)).sum()


def test_150_sets_teach_a_pair_potential_however_they_are_turned(rng):
    sets = [molecule(rng) for _ in range(250)]
    energies = np.array([morse(x) for x in sets])
    model = js.gp.fit(js.kernels.PairDistances(3), sets[:150], energies[:150])
    moved = [
        np.c_[x[:, :3] @ ortho_group.rvs(3, random_state=rng) + 7, x[:, 3]][::-1]
        for x in sets[150:]
    ]
    means = model.predict(moved).mean
    assert js.gp.q2(energies[150:], means) > 0.999
    np.testing.assert_allclose(means, model.predict(sets[150:]).mean, atol=0.02)
    with pytest.raises(ValueError, match="kind that is not from 0 to 2"):
        model.predict([[0, 0, 0, 3]])


@pytest.mark.usefixtures("unoptimized")
def test_conformance(rng):
    sets = [rng.random((n, 2)) for n in (1, 3, 5, 6)]
    js.testing.check_kernel(js.kernels.PairDistances().initialize(sets), sets)
