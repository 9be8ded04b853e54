"""Exact nearest neighbours among sets."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxsets.core.arguments import whole
from jaxsets.core.progress import progress_bar
from jaxsets.core.sets import PointSet, Sets, checked_batches
from jaxsets.distances import Induced
from jaxsets.matrix.interface import as_pairwise, distance_matrix
from jaxsets.pairwise import Kernel

ENTRIES_PER_BLOCK = 2**25
# Each block embeds all the sets again, which this many queries make up for.
MIN_QUERIES_PER_BLOCK = 256


class Neighbours(NamedTuple):
    """For each query, the rows of its nearest sets and the distances to them, nearest first."""

    indices: Int[np.ndarray, "queries k"]
    distances: Float[np.ndarray, "queries k"]


def nearest(
    distance: Any,
    sets: Sets,
    queries: Sets | None = None,
    *,
    k: int = 1,
    progress: bool | None = None,
) -> Neighbours:
    """The exact nearest neighbours of each query among a batch of sets.

    Of equally near sets the earlier comes first. Memory is bounded by a block of queries.

    Args:
        distance: A distance, a plain function that is one, or a kernel, which stands for its
            `Induced` distance. Unset hyperparameters are chosen from ``sets``.
        sets: The batch to search.
        queries: A second batch. By default each set is a query, and is not its own neighbour.
        k: The number of neighbours.
        progress: Whether to show a progress bar. By default, long calls on a terminal do.

    Returns:
        ``indices`` and ``distances``, each a ``[queries, k]`` NumPy array, nearest first.

    >>> from jaxsets.kernels import Count
    >>> nearest(Count(), [np.zeros((n, 2)) for n in (1, 2, 5)]).indices.tolist()
    [[1], [0], [1]]
    """
    measure = Induced(distance) if isinstance(distance, Kernel) else as_pairwise(distance)
    sets, *given = checked_batches(measure.domain, sets=sets, queries=queries)
    asked = given[0] if given else sets
    if not 1 <= whole("k", k) <= (available := len(sets) - (queries is None)):
        raise ValueError(f"k is {k}, but there are {max(available, 0)} sets to choose from.")
    if not len(asked):
        return Neighbours(np.zeros((0, k), int), np.zeros((0, k), sets.dtype))
    measure = measure.initialize(sets)
    measure.domain.check(asked, "queries")
    plain = isinstance(measure, Kernel)
    matrix = partial(distance_matrix, distance if plain else measure)

    size = max(ENTRIES_PER_BLOCK // len(sets), MIN_QUERIES_PER_BLOCK)
    starts, found = range(0, len(asked), size), []
    in_blocks = len(starts) > 1
    for start in progress_bar("queries", in_blocks and progress, iterable=starts, unit=" blocks"):
        sides = [sets] if asked is sets and not in_blocks else [asked[start : start + size], sets]
        values = np.array(matrix(*sides, progress=not in_blocks and progress))
        if (missing := np.isnan(values)).any():
            row, column = np.argwhere(missing)[0]
            raise ValueError(f"The distance from query {start + row} to set {column} is NaN.")
        if plain and not start:
            _check_is_distance(measure, asked[0], values[0])
        if queries is None:
            # NaN sorts behind even an infinite distance.
            np.fill_diagonal(values[:, start:], np.nan)
        found.append(_smallest(values, k))
    return Neighbours(*map(np.concatenate, zip(*found, strict=True)))


def _check_is_distance(function: Any, query: PointSet, to_sets: np.ndarray) -> None:
    """A kernel passed as a plain function would give the least similar sets."""
    if function(query, query) > np.median(to_sets):
        raise ValueError(
            "A plain function must be a distance, but this one puts a set further from itself "
            "than from most others. Wrap a kernel with kernels.from_function."
        )


def _smallest(values: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's k smallest. Only those, and their ties, are sorted."""
    rows, columns = np.nonzero(values <= np.partition(values, k - 1)[:, k - 1, None])
    ranked = columns[np.lexsort((values[rows, columns], rows))]
    best = ranked[np.searchsorted(rows, np.arange(len(values)))[:, None] + np.arange(k)]
    return best, np.take_along_axis(values, best, 1)
