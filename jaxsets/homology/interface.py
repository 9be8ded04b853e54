"""The four filtrations, as functions from data to diagrams."""

from collections.abc import Sequence
from typing import Any, Literal

from jaxtyping import ArrayLike

from jaxsets.core.sets import PointSet, Sets
from jaxsets.homology import inputs
from jaxsets.homology.bars import Request, diagrams_of

type Dimension = int | Sequence[int]
type Essential = Literal["drop", "keep"] | float | None


def rips(
    x: Sets,
    dimension: Dimension = 1,
    *,
    precomputed: bool = False,
    threshold: float | None = None,
    essential: Essential = "drop",
    size: int | None = None,
    longest: int | None = None,
) -> PointSet:
    """The Vietoris-Rips diagram of a cloud. Its values are lengths of edges, as in ripser.

    Args:
        x: An ``[n, d]`` cloud, a list of them, or a `PointSet`, whose padding takes no part.
        dimension: The homology dimension, by default 1. With a list of them, each bar's dimension
            is a third column.
        precomputed: Whether ``x`` holds symmetric ``[n, n]`` matrices of distances, by default
            False. The diagonal is ignored, and inf is no edge.
        threshold: The longest edge, which saves time and memory. By default there is no limit.
        essential: What to do with bars that never die: ``"drop"`` them (the default), ``"keep"``
            them, or end them at this death.
        size: The number of rows. By default it holds every bar, and under a trace it is a bound on
            their number if there is a small one. Too many bars are an error, or NaN under a trace.
        longest: Keep only so many of the longest bars of each dimension. By default all.

    Returns:
        A `PointSet` of ``[*batch, size, 2]``, or with 3 columns for a list of dimensions.

    >>> rips([[0, 0], [3, 0], [3, 4], [0, 4]]).unpad().tolist()
    [[4.0, 5.0]]
    """
    return _solved(inputs.for_rips(x, precomputed, threshold), dimension, essential, size, longest)


def alpha(
    x: Sets,
    dimension: Dimension = 1,
    *,
    essential: Essential = "drop",
    size: int | None = None,
    longest: int | None = None,
) -> PointSet:
    """The diagram of the balls that grow around a cloud in 2 or 3 dimensions.

    Its values are radii, and so the roots of GUDHI's default ones. It is far quicker than `rips`.

    Args:
        x: An ``[n, 2]`` or ``[n, 3]`` cloud, a list of them, or a `PointSet`.
        dimension, essential, size, longest: As for `rips`.

    Returns:
        A `PointSet`, as from `rips`.

    >>> alpha([[0, 0], [3, 0], [3, 4], [0, 4]]).unpad().tolist()
    [[2.0, 2.5]]
    """
    return _solved(inputs.for_alpha(x), dimension, essential, size, longest)


def cubical(
    image: ArrayLike | Sequence[Any],
    dimension: Dimension = 0,
    *,
    essential: Essential = "drop",
    size: int | None = None,
    longest: int | None = None,
) -> PointSet:
    """The diagram of the sublevel sets of a series, an image or a volume.

    Pixels are the top cells, as in GUDHI's ``top_dimensional_cells``, so two that share a corner
    are connected. For bright features, pass the negative of the image.

    Args:
        image: An array of 1 to 3 axes, or a list of arrays as a batch. A pixel of inf is left out.
        dimension: The homology dimension, by default 0, or a list of them.
        essential, size, longest: As for `rips`.

    Returns:
        A `PointSet`, as from `rips`.

    >>> cubical([0, 5, 1, 3, 2]).unpad().tolist()
    [[1.0, 5.0], [2.0, 3.0]]
    """
    return _solved(inputs.for_cubical(image), dimension, essential, size, longest)


def lower_star(
    values: ArrayLike | Sequence[Any],
    simplices: ArrayLike | Sequence[Any],
    dimension: Dimension = 0,
    *,
    essential: Essential = "drop",
    size: int | None = None,
    longest: int | None = None,
) -> PointSet:
    """The diagram of a function on a graph or a mesh. A simplex enters with its highest vertex.

    Args:
        values: ``[n]`` numbers, one for each vertex. A list of those, or further leading axes,
            make a batch. A vertex of inf is left out.
        simplices: Rows of vertices' numbers, such as ``[m, 2]`` edges or ``[m, 3]`` triangles, or a
            list of mixed sizes. Their faces are implied. A batch shares them, or has a list.
        dimension: The homology dimension, by default 0, or a list of them.
        essential, size, longest: As for `rips`.

    Returns:
        A `PointSet`, as from `rips`.

    >>> lower_star([0, 5, 1], [[0, 1], [1, 2]]).unpad().tolist()
    [[1.0, 5.0]]
    """
    return _solved(inputs.for_lower_star(values, simplices), dimension, essential, size, longest)


def _solved(given: inputs.Input, *options: Any) -> PointSet:
    return diagrams_of(Request.of(given.filtration, *options), given.stacks, given.shape)
