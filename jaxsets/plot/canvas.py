"""What all pictures share: axes, colours, plain text, and sets as NumPy arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsets.core.extras import require
from jaxsets.core.sets.batches import live_points
from jaxsets.core.sets.domains import ANYTHING
from jaxsets.core.sets.rows import Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    type Axes = Any

MAIN, ACCENT, MUTED = "C0", "C1", "0.55"


def axes(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new figure."""
    return (
        require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1] if ax is None else ax
    )


def plain(text: Any) -> str:
    """Text with its dollar signs escaped, which Matplotlib would read as a formula."""
    return str(text).replace("$", r"\$")


def dots(ax: Axes, points: np.ndarray, **style: Any) -> Any:
    """``scatter`` of an ``[n, 2]`` array."""
    return ax.scatter(points[:, 0], points[:, 1], **style)


def legend(ax: Axes, entries: list[tuple[Any, Any]], **options: Any) -> None:
    """A legend of (artist, name) pairs. Explicit labels may start with an underscore."""
    ax.legend([artist for artist, _ in entries], [plain(name) for _, name in entries], **options)


def colour_bar(ax: Axes, picture: Any, label: str) -> None:
    """A colour bar as tall as the axes, whatever their aspect."""
    ax.figure.colorbar(picture, cax=ax.inset_axes((1.04, 0, 0.04, 1)), label=plain(label))


def check_index(name: str, index: Any, count: int) -> None:
    """Refuse an index that is not one of ``count``."""
    if not isinstance(index, int | np.integer) or not -count <= index < count:
        raise ValueError(f"{name} must be an index from 0 to {count - 1}, not {index!r}.")


def points_of(one: Any, noun: str) -> np.ndarray:
    """One set without its padding, in float64, so that map coordinates keep their digits."""
    points = live_points(one, noun)
    ANYTHING.check_rows(Rows.of_array(points, noun=noun))
    return points
