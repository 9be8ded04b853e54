"""Gram and distance matrices."""

from typing import Any

import numpy as np
from jaxtyping import ArrayLike

from jaxsets.plot.canvas import Axes, axes, colour_bar, plain

MAX_NAMED_CLASSES = 30


def gram(matrix: ArrayLike, labels: Any = None, *, name: str = "", ax: Axes | None = None) -> Axes:
    """Draw a Gram or distance matrix, with NaN and infinite entries in red.

    Args:
        matrix: An ``[n, m]`` array.
        labels: For a square matrix, the ``[n]`` classes by which to group rows and columns. Up to
            30 classes are named on the axes. By default the order is kept.
        name: The label of the colour bar, by default empty.
        ax: The Matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.

    >>> [tick.get_text() for tick in gram(np.eye(3), ["b", "a", "b"]).get_yticklabels()]
    ['a', 'b']
    """
    values = np.asarray(matrix, np.float64)
    if values.ndim != 2 or not values.size:
        raise ValueError(f"Expected a matrix with at least one entry, not shape {values.shape}.")
    if labels is not None:
        if values.shape != 2 * np.shape(labels):
            raise ValueError(
                f"labels have shape {np.shape(labels)}, but the matrix {values.shape}."
            )
        order = np.argsort(np.asarray(labels), kind="stable")
        values = values[np.ix_(order, order)]
    ax = axes(ax)
    image = ax.imshow(values, aspect="equal" if len(values) == values.shape[1] else "auto")
    image.set_cmap(image.get_cmap().with_extremes(bad="red"))
    colour_bar(ax, image, name)
    ax.locator_params(integer=True)
    if labels is not None:
        _mark_classes(ax, *np.unique(np.asarray(labels), return_counts=True))
    return ax


def _mark_classes(ax: Axes, classes: np.ndarray, counts: np.ndarray) -> None:
    if len(classes) > MAX_NAMED_CLASSES:
        return
    ends, names = counts.cumsum() - 0.5, [plain(label) for label in classes]
    ax.set_xticks(ends - counts / 2, names, rotation=90 if max(map(len, names)) > 2 else 0)
    ax.set_yticks(ends - counts / 2, names)
    for end in ends[:-1]:
        ax.axhline(end, color="white", linewidth=0.5)
        ax.axvline(end, color="white", linewidth=0.5)
