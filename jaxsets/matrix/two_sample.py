"""A permutation test of whether two samples of sets come from one distribution."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsets.core.arguments import whole
from jaxsets.core.limits import check_memory
from jaxsets.core.sets import PointSet, Sets, checked_batches
from jaxsets.core.sets.batches import joined
from jaxsets.matrix.interface import as_pairwise, distance_matrix, gram
from jaxsets.pairwise import Distance, Pairwise

MAX_SETS = 20_000
SPLITS_PER_BLOCK = 256


class TwoSampleResult(NamedTuple):
    """The statistic, its p-value, and the statistic of each random split."""

    statistic: float
    pvalue: float
    null_distribution: Float[np.ndarray, "permutations"]


def two_sample_test(
    kernel: Any,
    xs: Sets,
    ys: Sets,
    *,
    permutations: int = 9999,
    seed: int = 0,
    progress: bool | None = None,
) -> TwoSampleResult:
    r"""Test whether two samples of sets come from one distribution (Gretton et al., 2012).

    The statistic is the unbiased squared MMD; for a distance, it is the energy statistic.

    .. math:: \operatorname{mean}_{i \ne j} k(x_i, x_j) + \operatorname{mean}_{i \ne j} k(y_i, y_j)
              - 2 \operatorname{mean}_{i, j} k(x_i, y_j)

    The test is valid for any kernel, definite or not, if the sets are independent.

    Args:
        kernel: A kernel, a distance or a plain function of two sets. Unset hyperparameters are
            chosen from both samples together.
        xs, ys: The two batches, each of at least 2 sets.
        permutations: The number of random splits.
        seed: For those splits.
        progress: Whether to show a progress bar. By default, long calls on a terminal do.

    Returns:
        The ``statistic``; the ``pvalue``, which is the share of splits, the given one included,
        that reach it; and the ``null_distribution``, with the statistic of each random split.

    >>> from jaxsets.kernels import Count
    >>> few, many = ([np.zeros((n, 2)) for n in range(k, k + 8)] for k in (1, 11))
    >>> two_sample_test(Count(), few, many).pvalue < 0.001
    True
    """
    if whole("permutations", permutations) < 1:
        raise ValueError("permutations must be 1 or more.")
    kernel, rng = as_pairwise(kernel), np.random.default_rng(whole("seed", seed))
    pooled, count = _pooled(kernel, xs, ys)
    # After a shuffle neither the hyperparameters nor the rounding can depend on the split.
    order = rng.permutation(len(pooled))
    pooled, given = pooled[order], order < count
    matrix = distance_matrix if isinstance(kernel, Distance) else gram
    values = np.array(matrix(kernel.initialize(pooled), pooled, progress=progress), np.float64)
    if not np.isfinite(values).all():
        raise ValueError(f"{kernel!r} is not finite on all of these sets. Drop any essential bars.")
    # Only a distance is 0 all along the diagonal, and so a plain function shows which it is.
    values *= 1 if values.diagonal().any() else -1
    values -= values.mean()
    np.fill_diagonal(values, 0)

    [statistic] = _statistics(values, given[None])
    sizes = np.diff([*range(0, permutations, SPLITS_PER_BLOCK), permutations])
    splits = (rng.permuted(np.tile(given, (size, 1)), axis=1) for size in sizes)
    null = np.concatenate([_statistics(values, block) for block in splits])
    # A split that ties with the given one must count, however its sums were rounded.
    reached = np.count_nonzero(null >= statistic - 1e-12 * np.ptp(values))
    return TwoSampleResult(float(statistic), int(reached + 1) / (permutations + 1), null)


def _pooled(kernel: Pairwise, xs: Sets, ys: Sets) -> tuple[PointSet, int]:
    """Both samples in one batch, and the size of the first."""
    samples = checked_batches(kernel.domain, xs=xs, ys=ys)
    for name, sets in zip(("xs", "ys"), samples, strict=True):
        if len(sets) < 2:
            raise ValueError(f"{name} holds {len(sets)} set(s), and a sample needs at least 2.")
    if (total := sum(map(len, samples))) > MAX_SETS:
        raise ValueError(
            f"A test on {total:,} sets needs {total**2 * 12e-9:,.0f} GB for its matrix, and the "
            f"limit is {MAX_SETS:,} sets. Test a random subset."
        )
    check_memory(12 * total**2, f"A test on {total:,} sets", "Test a random subset.", on_host=True)
    return joined(*samples), len(samples[0])


def _statistics(values: np.ndarray, in_first: np.ndarray) -> np.ndarray:
    """The statistic of each split, from a symmetric matrix with zeros on its diagonal."""
    m = np.count_nonzero(in_first[0])
    n = len(values) - m
    from_first = in_first @ values
    first = (from_first * in_first).sum(1)
    across = from_first.sum(1) - first
    second = values.sum() - first - 2 * across
    return first / (m * (m - 1)) + second / (n * (n - 1)) - 2 * across / (m * n)
