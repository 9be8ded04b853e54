"""The way back from bars to the points, pixels or vertices that made them."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float, Int

from jaxsets.core.numerics import is_traced
from jaxsets.core.sets import PointSet
from jaxsets.homology import inputs, interface
from jaxsets.homology.bars import Request
from jaxsets.ops.solvers import NOWHERE

READERS: dict[Any, Callable[..., inputs.Input]] = {
    interface.rips: inputs.for_rips,
    interface.alpha: inputs.for_alpha,
    interface.cubical: inputs.for_cubical,
    interface.lower_star: inputs.for_lower_star,
}


class Origins(NamedTuple):
    """What `origins` returns. Cells are rows of a cloud, vertices, or flat indices of pixels.

    They are filled up with -1. That is all there is for padding, for an essential bar's death, and
    for the birth of a component in a Rips diagram.
    """

    diagram: PointSet
    #: For each row of the diagram, the cell at which it is born, and that at which it dies.
    births: Int[np.ndarray, "size width"]
    deaths: Int[np.ndarray, "size width"]
    #: That of the image, or ``(n,)`` for n points or vertices.
    shape: tuple[int, ...]

    def spread(self, scores: ArrayLike) -> Float[np.ndarray, "..."]:
        """Share each bar's score equally among the points or pixels of its two cells.

        Args:
            scores: ``[size, ...]`` numbers, such as those of a model's ``explain``.

        Returns:
            An array of ``[*shape, ...]``, with the same sum.
        """
        scores, cells = np.asarray(scores, float), np.hstack([self.births, self.deaths])
        if scores.shape[:1] != cells.shape[:1]:
            raise ValueError(f"scores is {scores.shape}, but the diagram has {len(cells)} rows.")
        bars, places = np.nonzero(cells != NOWHERE)
        total = np.zeros((np.prod(self.shape), *scores.shape[1:]))
        np.add.at(total, cells[bars, places], (scores[bars].T / np.bincount(bars)[bars]).T)
        return total.reshape(*self.shape, *scores.shape[1:])


def origins(function: Callable[..., PointSet], *args: Any, **kwargs: Any) -> Origins:
    """One diagram, with the cells of the data at which its bars are born and die.

    Args:
        function: `rips`, `alpha`, `cubical` or `lower_star`.
        *args: Its data, for one concrete input.
        **kwargs: Its other arguments.

    Returns:
        An `Origins`.

    >>> from jaxsets.homology import cubical
    >>> found = origins(cubical, [0, 5, 1, 3, 2])
    >>> found.births.ravel().tolist(), found.spread([10, 2]).tolist()
    ([2, 4], [0.0, 5.0, 5.0, 1.0, 1.0])
    """
    if function not in READERS:
        raise TypeError(f"function must be rips, alpha, cubical or lower_star, not {function!r}.")
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    options = [bound.arguments.pop(name) for name in ("dimension", "essential", "size", "longest")]
    filtration, stacks, shape = READERS[function](**bound.arguments)
    if shape or is_traced(stacks):
        raise ValueError("origins takes one input, outside jit, grad and vmap.")
    diagram, item = function(*args, **kwargs), [np.asarray(part[0]) for part in stacks[0]]
    table = Request.of(filtration, *options).table(item)
    cells = np.full((diagram.capacity, 2, table.shape[1] // 2), NOWHERE)
    cells[: len(table)] = table[:, 1:].reshape(-1, *cells.shape[1:])
    is_repeat = cells == cells[..., :1]
    is_repeat[..., 0] = is_repeat.all(-1) & (function is interface.rips)
    cells[is_repeat] = NOWHERE
    return Origins(diagram, cells[:, 0], cells[:, 1], filtration.shape_of_cells(item[0]))
