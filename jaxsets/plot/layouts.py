"""Layouts on their sites."""

from typing import Any

import numpy as np

from jaxsets.gp.points.kinds import MAX_KINDS
from jaxsets.plot.canvas import MAIN, MUTED, Axes, axes, dots, points_of
from jaxsets.sites import Site


def layout(layout: Any, site: Site | None = None, *, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw one layout in 1 or 2 dimensions.

    Args:
        layout: An ``[n, d]`` array, a `PointSet`, a trial or an optimiser's result.
        site: A site, which adds its outline, its fixed points, and a disc of half the minimum
            spacing in radius around each point. In a feasible layout no two overlap. A column
            beyond the site's dimensions is the kind, and gives the colour.
        ax: The Matplotlib axes to draw on. By default those of a new figure.
        **style: Options for Matplotlib's ``scatter``.

    Returns:
        The axes.

    >>> from jaxsets.sites import Disc
    >>> layout([[0, 0], [3, 1]], Disc((0, 0), 5, min_spacing=2)).get_xlabel()
    'x'
    """
    points = points_of(getattr(layout, "layout", layout), "layout")
    if site is not None and points.shape[1] == site.dimension + 1 and has_kinds(points):
        style = (
            {"c": [f"C{int(kind)}" for kind in points[:, -1]]} | style
            if "color" not in style
            else style
        )
        points = points[:, :-1]
    check_drawable(points, site)
    ax = axes(ax)
    if site is not None:
        draw_site(ax, site, points)
    dots(ax, in_plane(points), **{"s": 18, "zorder": 3} | style)
    ax.autoscale_view()
    ax.set(xlabel="x", aspect="equal")
    ax.ticklabel_format(useOffset=False, scilimits=(-4, 8))
    ax.locator_params(nbins=5)
    if points.shape[1] == 2:
        ax.set_ylabel("y")
    else:
        ax.set(yticks=[], adjustable="datalim", box_aspect=0.2)
    return ax


def has_kinds(points: np.ndarray) -> bool:
    """Whether the last column could be the points' kinds."""
    return bool(np.isin(points[:, -1], range(MAX_KINDS)).all())


def check_drawable(points: np.ndarray, site: Site | None) -> None:
    """Refuse a layout of more than two dimensions, or of another dimension than its site."""
    if points.shape[1] > 2:
        raise ValueError(
            f"This layout is {points.shape[1]}-D. Draw two of its coordinates, as layout[:, :2]."
        )
    if site is not None and site.dimension != points.shape[1]:
        raise ValueError(f"The layout is {points.shape[1]}-D, but the site is {site.dimension}-D.")


def in_plane(points: np.ndarray) -> np.ndarray:
    """Points on a line get a second coordinate of 0."""
    return np.pad(points, ((0, 0), (0, 2 - points.shape[1])))


def draw_site(ax: Axes, site: Site, points: np.ndarray) -> None:
    """The region, the fixed points, and the room that each point takes."""
    if site.dimension == 1:
        ax.plot(np.concatenate(site.bounds), [0, 0], "|-", color=MUTED, markersize=14)
    else:
        draw_outline(ax, site, "0.95")
    if len(site.fixed):
        dots(ax, in_plane(site.fixed), s=18, marker="s", color=MUTED, zorder=3)
    for centres, colour in ((in_plane(points), MAIN), (in_plane(site.fixed), MUTED)):
        if site.min_spacing and len(centres):
            draw_discs(ax, centres, site.min_spacing, color=colour, alpha=0.2)
            ax.update_datalim([*centres - site.min_spacing / 2, *centres + site.min_spacing / 2])


def draw_outline(ax: Axes, site: Site, fill: str) -> Any:
    """A 2-D region with its holes, as one patch."""
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    path = Path.make_compound_path(*(Path(ring, closed=True) for ring in site.outline()))
    return ax.add_patch(PathPatch(path, facecolor=fill, edgecolor="0.3"))


def draw_discs(ax: Axes, centres: np.ndarray, diameter: float, **style: Any) -> Any:
    """Discs whose size is in the data's units."""
    from matplotlib.collections import EllipseCollection

    style |= {"units": "xy", "offsets": centres, "offset_transform": ax.transData, "linewidth": 0}
    return ax.add_collection(EllipseCollection(diameter, diameter, 0, **style), autolim=False)
