"""Which bars, points or pixels drove a prediction."""

from typing import Any

import numpy as np

from jaxsets.core.sets import PointSet, as_sets
from jaxsets.plot.canvas import Axes, axes, colour_bar, dots, legend, points_of
from jaxsets.plot.diagrams import MARKERS, draw_frame
from jaxsets.plot.layouts import in_plane


def explanation(model: Any, x: Any, label: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a diagram or a cloud, with each point coloured by what it adds to a prediction.

    Red raises the prediction, and blue lowers it. Each channel has a marker of its own. Of a cloud
    in more than two dimensions, the first two coordinates are drawn.

    Args:
        model: A Gaussian process or a classifier.
        x: One set, as the model takes it.
        label: For a classifier, the class whose score is explained. By default the predicted one.
        ax: The Matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.

    >>> import jaxsets as js
    >>> model = js.gp.condition(js.kernels.ScaleSpace(1.0), [[[0.0, 4.0]]], [1.0], noise=0.1)
    >>> explanation(model, [[0, 3], [1, 2]]).get_xlabel()
    'birth'
    """
    if not hasattr(model, "explain"):
        raise TypeError(f"Expected a Gaussian process or a classifier, not {type(model).__name__}.")
    points, scores, name = points_of(x, "set"), np.asarray(model.explain(x)), "the mean"
    if classes := list(getattr(model, "classes", ())):
        label = model.predict(x).item() if label is None else label
        if label not in classes:
            raise ValueError(f"label must be one of {classes}, not {label!r}.")
        scores, name = scores[:, classes.index(label)], f"the score of {label}"
    sets: PointSet = as_sets(x)
    scores, domain = scores[: sets.capacity][np.asarray(sets.mask)], model.kernel.domain
    are_bars = domain.bars or any(inner.bars for _, inner in domain.channels)
    labelled = bool(domain.channels) or (are_bars and points.shape[1] == 3)
    channels = points[:, -1].round().astype(int) if labelled else np.zeros(len(points), int)
    places, ax = in_plane(points[:, : min(points.shape[1] - labelled, 2)]), axes(ax)
    if are_bars:
        places = np.minimum(places, draw_frame(ax, [places]))
    else:
        ax.set(xlabel="x", ylabel="y", aspect="equal")
    most, entries = np.abs(scores).max(initial=0) or 1, []
    for k, channel in enumerate(np.unique(channels).tolist() or [0]):
        own = np.flatnonzero(channels == channel)
        own = own[np.argsort(np.abs(scores[own]))]
        marker, sizes = MARKERS[k % len(MARKERS)], 15 + 60 * np.abs(scores[own]) / most
        style = {"cmap": "RdBu_r", "vmin": -most, "vmax": most, "edgecolors": "0.3", "zorder": 3}
        picture = dots(
            ax, places[own], c=scores[own], s=sizes, marker=marker, linewidths=0.4, **style
        )
        key = ax.plot([], [], marker, color="0.5")[0]
        entries.append((key, f"H{channel}" if are_bars else f"kind {channel}"))
    colour_bar(ax, picture, f"adds to {name}")
    if labelled:
        legend(ax, entries, loc="lower right")
    return ax
