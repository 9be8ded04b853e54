from itertools import combinations

import numpy as np
import pytest

import jaxsets as js
from jaxsets.distances import Induced
from jaxsets.kernels import Count


def of_sizes(sizes):
    return [np.zeros((n, 2)) for n in sizes]


def energy(a, b):
    within = sum(np.abs(np.subtract.outer(v, v)).sum() / (len(v) * (len(v) - 1)) for v in (a, b))
    return 2 * np.abs(np.subtract.outer(a, b)).mean() - within


def test_the_p_value_is_that_of_all_splits_ties_included():
    sizes = np.array([1, 2, 2, 5, 2, 6, 7, 8])
    splits = [np.isin(np.arange(8), first) for first in combinations(range(8), 3)]
    exact = np.array([energy(sizes[first], sizes[~first]) for first in splits])
    result = js.two_sample_test(Induced(Count()), of_sizes(sizes[:3]), of_sizes(sizes[3:]))
    assert result.statistic == pytest.approx(exact[0])
    assert result.pvalue == pytest.approx(np.mean(exact >= exact[0] - 1e-9), abs=0.012)


def test_the_statistic_of_a_kernel_is_the_unbiased_squared_mmd():
    result = js.two_sample_test(Count(), of_sizes([1, 3]), of_sizes([4, 8]), permutations=9)
    assert result.statistic == pytest.approx(1 * 3 + 4 * 8 - 2 * 2 * 6)
    assert result.null_distribution.shape == (9,)


def test_a_plain_function_may_be_a_distance():
    samples = of_sizes([1, 3]), of_sizes([4, 8])
    result = js.two_sample_test(lambda x, y: abs(x.weights.sum() - y.weights.sum()), *samples)
    assert result.statistic == pytest.approx(energy([1, 3], [4, 8]))


def test_it_keeps_its_level(rng):
    def pvalue(seed):
        xs, ys = (of_sizes(rng.integers(1, 9, 4)) for _ in range(2))
        return js.two_sample_test(Count(), xs, ys, permutations=99, seed=seed).pvalue

    # 0.17 is over three standard errors above 0.1.
    assert 0.02 < np.mean([pvalue(seed) <= 0.1 for seed in range(200)]) < 0.17
    assert js.two_sample_test(Count(), of_sizes([3] * 4), of_sizes([3] * 4)).pvalue == 1


def test_samples_that_cannot_be_tested_are_refused():
    with pytest.raises(ValueError, match="ys holds 1 set"):
        js.two_sample_test(Count(), of_sizes([1, 2]), of_sizes([1]))
    with pytest.raises(ValueError, match="limit is 20,000"):
        js.two_sample_test(Count(), *np.zeros((2, 15_000, 1, 2)))
