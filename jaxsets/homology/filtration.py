"""What each kind of filtration provides: critical cells on the host, and their values anywhere."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxsets.core.numerics import Values

#: One input: its numbers first, and then perhaps a mask or a list of simplices.
type Item = tuple[Values, ...]


class Pairs(NamedTuple):
    """For each bar, its dimension and the rows of the input that make up its two cells.

    A cell with fewer vertices repeats one. An essential bar dies at a cell of `NOWHERE`.
    """

    dimensions: Int[np.ndarray, " bars"]
    births: Int[np.ndarray, "bars width"]
    deaths: Int[np.ndarray, "bars width"]


class Filtration:
    """A subclass is a frozen dataclass of its options. Methods take one item's arrays."""

    def width(self, data: Values) -> int:
        """The number of rows of the input that a cell may have."""
        return 1

    def most_bars(self, dimension: int, *item: Values) -> int:
        """A bound on the bars of this dimension, from the shapes alone."""
        raise NotImplementedError

    def check_size(self, highest: int, *item: Values) -> None:
        """Refuse shapes that the solver could not finish in memory."""

    def check(self, *item: np.ndarray) -> None:
        """Refuse numbers that have no diagram."""
        raise NotImplementedError

    def pairs(self, dimensions: tuple[int, ...], *item: np.ndarray) -> Pairs:
        """Of checked float64 input. It may hold further dimensions, and bars of no length."""
        raise NotImplementedError

    def values(self, cells: Int[Values, "bars width"], data: Values) -> Float[Values, " bars"]:
        """When each cell enters. This is NumPy on the host, and JAX under a trace."""
        return data.reshape(-1)[cells[:, 0]]

    def resolution(self, *item: np.ndarray) -> float:
        """Bars up to this long are rounding errors."""
        return 0.0

    def shape_of_cells(self, data: np.ndarray) -> tuple[int, ...]:
        """Of the array into which cells point, once that is flat."""
        return data.shape[:1]


def refuse(bad: np.ndarray, noun: str, fault: str) -> None:
    """Name the first entry that is bad."""
    if bad.any():
        place = np.argwhere(bad)[0].tolist()
        raise ValueError(f"{noun} {place[0] if len(place) == 1 else tuple(place)} {fault}")


def check_cloud(points: np.ndarray, mask: np.ndarray) -> None:
    """Padding may hold anything."""
    refuse(mask & ~np.isfinite(points).all(1), "Row", "of the cloud is not finite.")
