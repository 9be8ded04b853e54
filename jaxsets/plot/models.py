"""What a surrogate predicts."""

from typing import Any, Literal

import numpy as np
import scipy
from jaxtyping import ArrayLike

from jaxsets.gp import q2
from jaxsets.plot import layouts
from jaxsets.plot.canvas import (
    ACCENT,
    MAIN,
    MUTED,
    Axes,
    axes,
    check_index,
    colour_bar,
    dots,
    plain,
    points_of,
)
from jaxsets.sites import Box, Site


def predictions(y: ArrayLike, predicted: Any, *, name: str = "", ax: Axes | None = None) -> Axes:
    """Draw predicted against true values, with their `gp.q2` score.

    Args:
        y: The ``[n]`` true values.
        predicted: The ``[n]`` predictions, or a `gp.Prediction`, which adds error bars of two
            standard deviations.
        name: The quantity's name, for the axis labels. By default it is empty.
        ax: The Matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.

    >>> predictions([1, 2, 3], [1, 2, 4]).texts[0].get_text()
    'Q² = 0.500'
    """
    variance = getattr(predicted, "variance", None)
    true = np.asarray(y, np.float64)
    mean = np.asarray(predicted if variance is None else predicted.mean, np.float64)
    if true.shape != mean.shape or true.ndim != 1:
        raise ValueError(f"Expected two vectors of one length, not {true.shape} and {mean.shape}.")
    spread = None if variance is None else 2 * np.sqrt(np.asarray(variance))
    ax = axes(ax)
    ax.errorbar(true, mean, spread, fmt="o", color=MAIN, markersize=3, ecolor="0.8", elinewidth=1)
    limits = [*ax.get_xlim(), *ax.get_ylim()]
    span = min(limits), max(limits)
    ax.plot(span, span, color=MUTED, linewidth=1, zorder=0)
    labels = [f"{kind} {plain(name)}".strip() for kind in ("true", "predicted")]
    ax.set(xlim=span, ylim=span, xlabel=labels[0], ylabel=labels[1], aspect="equal")
    ax.locator_params(nbins=5)
    if (ran := np.isfinite(true)).any() and np.ptp(true[ran]) > 0:
        score = np.asarray(q2(true[ran], mean[ran]))
        ax.text(0.04, 0.96, f"Q² = {score:.3f}", transform=ax.transAxes, va="top")
    return ax


def surrogate(
    model: Any,
    layout: Any = None,
    point: int = 0,
    site: Site | None = None,
    *,
    show: Literal["mean", "deviation"] = "mean",
    objective: int = 0,
    resolution: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """Draw a model's prediction as one point of a layout moves and the rest stay.

    Places too near another point are left blank.

    Args:
        model: A `gp.Model` or a `Study`.
        layout: An ``[n, d]`` layout in 1 or 2 dimensions. For a study, by default its best one.
        point: The row of the point that moves, by default 0.
        site: Where it may move. By default the study's site, or else a box around the layout.
        show: The posterior's ``"mean"`` (the default) or standard ``"deviation"``.
        objective: Which of several objectives to show, by default 0.
        resolution: The number of places along each side, by default 40. A line has ten times as
            many.
        ax: The Matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.

    >>> import jaxsets as js
    >>> model = js.gp.condition(js.kernels.Count(), [[[0.0]]], [1.0], noise=0.1)
    >>> surrogate(model, [[0.0]], resolution=1).get_ylabel()
    'predicted mean'
    """
    if show not in ("mean", "deviation"):
        raise ValueError(f'show must be "mean" or "deviation", not {show!r}.')
    if layout is None and not hasattr(model, "trials"):
        raise ValueError("Give the layout in which a point is to move.")
    layout = model.best if layout is None else layout
    whole = points_of(getattr(layout, "layout", layout), "layout")
    points = whole[:, :-1] if getattr(model, "kinds", None) else whole
    site = site or getattr(model, "site", None)
    layouts.check_drawable(points, site)
    check_index("point", point, len(points))
    site = site or _box_around(points)

    lower, upper = site.bounds
    lines = np.linspace(lower, upper, resolution if site.dimension == 2 else 10 * resolution).T
    places = np.stack(np.meshgrid(*lines), -1).reshape(-1, site.dimension)
    moved = np.repeat(whole[None], len(places), 0)
    moved[:, point, : site.dimension] = places
    mean, variance = (np.reshape(part, (len(moved), -1)) for part in model.predict(list(moved)))
    check_index("objective", objective, mean.shape[1])
    values = (mean if show == "mean" else np.sqrt(variance))[:, objective]
    others = np.concatenate([np.delete(points, point, 0), site.fixed])
    free = site.feasible(places[:, None]) & (
        scipy.spatial.KDTree(others).query(places)[0] >= site.min_spacing
    )

    ax = axes(ax)
    if site.dimension == 1:
        ax.plot(places[:, 0], np.where(free, values, np.nan), color=MAIN)
        ax.plot(
            others[:, 0],
            np.full(len(others), 0.02),
            "|",
            color="0.2",
            transform=ax.get_xaxis_transform(),
        )
        ax.axvline(points[point, 0], color=ACCENT)
        ax.set(xlabel="x", ylabel=f"predicted {show}")
        return ax
    # The colours span what the point can reach, and no extrapolation beyond it.
    reached = values[free] if free.any() else values
    grid = values.reshape(resolution, resolution)
    mesh = ax.pcolormesh(*lines, grid, shading="gouraud", vmin=reached.min(), vmax=reached.max())
    outline = layouts.draw_outline(ax, site, "none")
    mesh.set_clip_path(outline)
    ax.use_sticky_edges = False
    layouts.draw_discs(ax, others, 2 * site.min_spacing, color="white", zorder=1.5).set_clip_path(
        outline
    )
    colour_bar(ax, mesh, f"predicted {show}")
    layouts.layout(others, ax=ax, color="0.2", edgecolors="white", linewidths=0.5)
    star = {"s": 140, "marker": "*", "color": ACCENT, "edgecolors": "white"}
    dots(ax, points[[point]], zorder=4, clip_on=False, **star)
    return ax


def _box_around(points: np.ndarray) -> Box:
    margin = 0.15 * np.ptp(points, axis=0).max() or 1
    return Box(points.min(0) - margin, points.max(0) + margin)
