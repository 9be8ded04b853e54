"""Persistence diagrams, their heat embeddings and landscapes, and matchings between them."""

import math
from typing import Any

import numpy as np

from jaxsets import persistence
from jaxsets.core.extras import require
from jaxsets.core.parameters import check_positive
from jaxsets.core.sets import PointSet, producers
from jaxsets.core.sets.domains import ANY_DIAGRAM
from jaxsets.core.sets.rows import Rows
from jaxsets.persistence.diffusion import Weight
from jaxsets.plot.canvas import ACCENT, MUTED, Axes, axes, colour_bar, dots, legend, points_of

MARKERS = "o^sDv"


def diagram(bars: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a persistence diagram, with a colour for each homology dimension.

    Bars that never die lie on a line marked ∞.

    Args:
        bars: One diagram, in any form that `diagrams` takes, or a dict of named ``[n, 2]``
            diagrams.
        ax: The Matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.

    >>> diagram([(0, (0.0, math.inf)), (1, (1.0, 2.0))]).get_legend().texts[1].get_text()
    'H1'
    """
    if isinstance(bars, dict) and "dgms" not in bars:
        groups = {name: _bars(one) for name, one in bars.items()}
    elif graded := producers.as_graded(bars, "diagram"):
        groups = {
            f"H{k}": _bars(graded.bars[graded.dimensions == k]) for k in sorted(graded.present)
        }
    else:
        groups = {None: _bars(bars)}
    ax = axes(ax)
    _scatter(ax, groups, draw_frame(ax, list(groups.values())))
    return ax


def matching(
    f: Any,
    g: Any,
    p: float = 1,
    ground: float = math.inf,
    *,
    names: tuple[str, str] = ("f", "g"),
    ax: Axes | None = None,
) -> Axes:
    """Draw two diagrams and an optimal matching between them, with its cost as the title.

    Args:
        f, g: Diagrams of shape ``[n, 2]`` and ``[m, 2]``.
        p: The order of the Wasserstein distance, by default 1. With inf it is the bottleneck
            distance.
        ground: The order of the norm in the plane, from 1 to inf (the default).
        names: The diagrams' names in the legend, by default "f" and "g".
        ax: The Matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.

    >>> matching([[1, 2], [0, 8]], [[1, 8]]).get_title()
    '1-Wasserstein distance 1.5'
    """
    f, g = _bars(f), _bars(g)
    found = persistence.matching(f, g, p, ground)
    forward = np.asarray(found.forward)
    ax = axes(ax)
    top = draw_frame(ax, [f, g])
    from matplotlib.collections import LineCollection

    pairs = np.minimum(np.stack([f[forward >= 0], g[forward[forward >= 0]]], 1), top)
    alone = np.concatenate([f[forward < 0], g[np.asarray(found.backward) < 0]])
    alone = alone[np.isfinite(alone[:, 1])]
    drops = np.stack([alone, np.repeat(alone.mean(1, keepdims=True), 2, 1)], 1)
    ax.add_collection(LineCollection(list(pairs), color="0.2", linewidth=1))
    ax.add_collection(LineCollection(list(drops), color=MUTED, linewidth=1, linestyle=":"))
    _scatter(ax, {0: f, 1: g}, top, names)
    kind = "Bottleneck" if p == math.inf else f"{p:g}-Wasserstein"
    ax.set_title(f"{kind} distance {float(found.distance):.4g}")
    return ax


def heat(
    bars: Any,
    sigma: float,
    weight: Weight | None = None,
    *,
    resolution: int = 200,
    ax: Axes | None = None,
) -> Axes:
    """Draw `persistence.heat` above the diagonal, with the diagram's points on top.

    Args:
        bars: A diagram of shape ``[n, 2]``.
        sigma: The diffusion time, a positive number.
        weight: A function from ``[n]`` lifetimes to ``[n]`` factors on the bars' masses. By default
            there is none.
        resolution: The number of pixels along each side, by default 200.
        ax: The Matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.

    >>> heat([[0, 1]], sigma=0.01).get_ylabel()
    'death'
    """
    points = _bars(bars)
    check_positive("sigma", sigma)
    low, high = _span([points], reach=3 * math.sqrt(2 * sigma))
    centres = low + (high - low) * (np.arange(resolution) + 0.5) / resolution
    at = np.stack(np.meshgrid(centres, centres), -1)
    # The heat does not change along the diagonal, and near 0 float32 keeps the picture sharp.
    masses = np.asarray(bars.weights)[np.asarray(bars.mask)] if isinstance(bars, PointSet) else None
    values = np.asarray(persistence.heat(PointSet(points - low, masses), at - low, sigma, weight))
    ax = axes(ax)
    above = np.ma.masked_where(at[..., 1] < at[..., 0], values)
    image = ax.imshow(above, origin="lower", extent=(low, high, low, high), cmap="Blues")
    image.set_clim(0, values.max() if values.max() > 0 else 1)
    colour_bar(ax, image, "heat")
    _square(ax, low, high)
    dots(ax, points, s=8 if len(points) < 100 else 1.5, color=ACCENT, linewidths=0)
    return ax


def landscape(
    bars: Any, levels: int = 5, *, resolution: int = 1000, ax: Axes | None = None
) -> Axes:
    """Draw the first levels of `persistence.landscape`, without those that are zero.

    Args:
        bars: A diagram of shape ``[n, 2]``.
        levels: The most levels to draw, by default 5.
        resolution: The number of times at which they are sampled, by default 1000.
        ax: The Matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.

    >>> len(landscape([[0, 4], [1, 3]]).lines)
    2
    """
    points = _bars(bars)
    low, high = _span([points])
    # With the longest bars' peaks among the times, no peak that shows is cut off.
    longest = points[np.argsort(points[:, 0] - points[:, 1])[: resolution // 4]]
    corners = np.r_[longest.ravel(), longest.mean(1)]
    t = np.sort(np.r_[corners, np.linspace(low, high, resolution - len(corners))])
    values = np.asarray(persistence.landscape(points - low, t - low, levels))
    ax = axes(ax)
    values = values[values.any(1)]
    shades = require("matplotlib", "plot").colormaps["viridis"](np.linspace(0, 0.85, len(values)))
    lines = [
        (ax.plot(t, level, color=shades[k], zorder=3 - k / levels)[0], f"level {k + 1}")
        for k, level in enumerate(values)
    ]
    if 0 < len(lines) <= 10:
        legend(ax, lines, fontsize="small", handlelength=1)
    ax.set(xlabel="t", ylabel="landscape", xlim=(low, high), ylim=(0, None))
    return ax


def _bars(one: Any) -> np.ndarray:
    bars = points_of(one, "diagram")
    ANY_DIAGRAM.check_shape(bars.shape, "diagram")
    ANY_DIAGRAM.check_rows(Rows.of_array(bars, noun="diagram"))
    return bars


def _span(groups: list[np.ndarray], reach: float = 0) -> tuple[float, float]:
    """A range that holds every finite birth and death, with a margin."""
    values = np.concatenate([np.zeros(0), *(bars[np.isfinite(bars)] for bars in groups)])
    low, high = (values.min(), values.max()) if values.size else (0, 1)
    margin = max(0.05 * (high - low), reach) or 0.5
    return float(low - margin), float(high + margin)


def _square(ax: Axes, low: float, high: float) -> None:
    ax.plot([low, high], [low, high], color=MUTED, linewidth=1, zorder=1)
    ax.set(xlim=(low, high), ylim=(low, high), xlabel="birth", ylabel="death", aspect="equal")


def draw_frame(ax: Axes, groups: list[np.ndarray]) -> float:
    """Axes and diagonal for these diagrams. Returns the height at which infinite deaths go."""
    low, top = _span(groups)
    if all(np.isfinite(bars).all() for bars in groups):
        _square(ax, low, top)
        return top
    step = 0.05 * (top - low)
    _square(ax, low, top + 2 * step)
    ax.axhline(top + step, color=MUTED, linewidth=1, linestyle="--", zorder=1)
    ticks = [tick for tick in ax.get_yticks() if low <= tick <= top]
    ax.set_yticks([*ticks, top + step], [*(f"{tick:.12g}" for tick in ticks), "∞"])
    return top + step


def _scatter(
    ax: Axes, groups: dict[Any, np.ndarray], top: float, names: tuple[str, str] | None = None
) -> None:
    artists = [
        dots(
            ax,
            np.minimum(bars, top),
            s=18,
            marker=MARKERS[k % len(MARKERS)],
            color=f"C{k}",
            alpha=0.8,
            linewidths=0,
            zorder=3,
        )
        for k, bars in enumerate(groups.values())
    ]
    if groups and None not in groups:
        legend(ax, list(zip(artists, names or groups, strict=True)), loc="lower right")
