"""The constants of the model of points, which follow from the site and the number of points."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsets.clouds.waves import circle_basis
from jaxsets.core.numerics import Values, namespace
from jaxsets.core.sets import PointSet
from jaxsets.sites import Site

#: Shadows fall both ways along so many lines. In the plane that is every 2.5 degrees.
LINES = 72
# The period of the waves of position, in extents of the site, so that opposite edges may differ.
PERIOD = 1.4
WAVES_PER_POINT, FEWEST_WAVES, MOST_WAVES, WAVES_ON_A_LINE = 16, 128, 640, 64
DENSITY_WAVES = 48
PAIR_HARMONICS = 4
CROWD_RADII = (0.5, 1.2)
LOCAL_WAVES = 32
ANCHORS = 48
# A point further away than this is nowhere, and its squares would overflow.
FAR = 1e6
#: The ranges of the process over whole layouts. Two random layouts are about 1 apart.
LAYOUT_SCALES = (1.5, 0.4)


class Basis(NamedTuple):
    """Lengths are in pitches, from the site's centre."""

    pitch: Float[Values, ""]  #: in the user's units
    half_widths: Float[Values, "d"]
    #: The longest distance between a point of the site and any other that acts on it.
    reach: Float[Values, ""]
    fixed: Float[Values, "k d"]
    #: In turns per pitch, the slowest first. The last row has the phases.
    waves: Float[Values, "d+1 waves"]
    #: The factors that make the first of those a smooth density of points.
    smoothing: Float[Values, "density"]
    #: Random waves in a point's position and crowding, with their phases.
    local_waves: Float[Values, "d+crowds+1 local"]
    lines: Float[Values, "d lines"]
    #: The tangent of the narrowest shadow that cannot slip between the lines.
    narrowest: Float[Values, ""]
    #: Functions of direction, from which the shadows' rose is made.
    harmonics: Float[Values, "2*lines harmonics"]
    #: The densities of some layouts, which hold up the process over layouts.
    anchors: Float[Values, "anchors density"]
    whitening: Float[Values, "scales anchors anchors"]

    def local(self, layouts: PointSet) -> PointSet:
        """Centred layouts in pitches, in the floating type of their weights."""
        xp, is_length = namespace((self.pitch, layouts)), np.arange(layouts.dimension) < self.axes
        points = xp.clip(layouts.points / xp.where(is_length, self.pitch, 1), -FAR, FAR)
        return PointSet.unchecked(points.astype(layouts.weights.dtype), layouts.weights)

    @property
    def axes(self) -> int:
        """How many of a point's columns are its position. One more would be its kind."""
        return len(self.half_widths)


def basis_for(site: Site, n: int) -> Basis:
    """In float64, for layouts of about n points. It has no anchors yet."""
    d, pitch, rng = site.dimension, site.pitch(n), np.random.default_rng(0)
    half_widths = (site.bounds[1] - site.bounds[0]) / (2 * pitch)
    fixed, radius = (site.fixed - site.centre) / pitch, site.size / pitch
    count = np.clip(WAVES_PER_POINT * n // FEWEST_WAVES * FEWEST_WAVES, FEWEST_WAVES, MOST_WAVES)
    slowest = _slowest_waves(2 * PERIOD * half_widths, WAVES_ON_A_LINE if d == 1 else count)
    speeds = np.linalg.norm(slowest[:-1, :DENSITY_WAVES], axis=0)
    smoothing = np.exp(-1.5 * (speeds / speeds[-1]) ** 2)
    lengths = np.r_[np.full(d, half_widths.max()), np.full(len(CROWD_RADII), 0.7)]
    local = rng.normal(size=(len(lengths), LOCAL_WAVES)) / (2 * np.pi * lengths[:, None])
    lines = _lines(d, rng)
    return Basis(
        pitch=np.asarray(pitch),
        half_widths=half_widths,
        reach=np.asarray(radius + np.linalg.norm(fixed, axis=1).max(initial=radius)),
        fixed=fixed,
        waves=slowest,
        smoothing=smoothing / np.linalg.norm(smoothing) / np.sqrt(n),
        local_waves=np.vstack([local, rng.random(LOCAL_WAVES)]),
        lines=lines,
        narrowest=np.asarray(0.5 * np.pi / LINES if d < 3 else min(0.08 * 4 ** (d - 3), 2)),
        harmonics=_harmonics(lines),
        anchors=np.zeros((ANCHORS, DENSITY_WAVES)),
        whitening=np.zeros((len(LAYOUT_SCALES), ANCHORS, ANCHORS)),
    )


def angular_terms(direction: list[Values]) -> list[tuple[int, Values]]:
    """Low harmonics of a unit vector, with their orders. Reversing it flips the odd ones."""
    terms = [(0, 1 + 0 * direction[0])]
    if len(direction) == 2:
        (east, north), (cos, sin) = direction, direction
        for order in range(1, PAIR_HARMONICS + 1):
            terms += [(order, cos), (order, sin)]
            cos, sin = cos * east - sin * north, sin * east + cos * north
    elif len(direction) <= 3:
        terms += [(1, along) for along in direction]
    if len(direction) == 3:
        terms += [(2, 1.5 * along**2 - 0.5) for along in direction]
        terms += [(2, 2 * direction[k] * direction[k - 1]) for k in range(3)]
    return terms


def angular_orders(dimension: int) -> np.ndarray:
    """The order of each of `angular_terms`."""
    return np.array([order for order, _ in angular_terms([np.zeros(())] * dimension)])


def rose_orders(dimension: int) -> np.ndarray:
    """The order of each of a basis's ``harmonics``."""
    if dimension != 2:
        return angular_orders(dimension)
    return circle_basis(2 * LINES, np.dtype(float))[1].astype(int)


def _harmonics(lines: np.ndarray) -> np.ndarray:
    count = 2 * lines.shape[1]
    if len(lines) == 2:
        return circle_basis(count, np.dtype(float))[0] / np.sqrt(count)
    return np.transpose([t for _, t in angular_terms(list(np.hstack([lines, -lines])))]) / count


def _lines(dimension: int, rng: np.random.Generator) -> np.ndarray:
    steps = np.arange(LINES)
    if dimension == 1:
        return np.ones((1, 1))
    if dimension == 2:
        return np.array([np.cos(np.pi * steps / LINES), np.sin(np.pi * steps / LINES)])
    if dimension == 3:
        # A Fibonacci spiral on half of the sphere.
        height, turn = (steps + 0.5) / LINES, np.pi * (3 - 5**0.5) * steps
        return np.vstack([np.sqrt(1 - height**2) * [np.cos(turn), np.sin(turn)], height])
    lines = rng.normal(size=(dimension, LINES))
    return lines / np.linalg.norm(lines, axis=0)


def _slowest_waves(periods: np.ndarray, count: int) -> np.ndarray:
    """A cosine and a sine for each of the lowest frequencies of a periodic box."""
    found = np.zeros((1, 0))
    for period in periods:
        along = np.arange(-count // 2, count // 2 + 1) / period
        found = np.column_stack([np.repeat(found, len(along), 0), np.tile(along, len(found))])
        found = found[np.argsort((found**2).sum(1), kind="stable")[: 2 * count]]
    # Of two opposite frequencies, one will do.
    found = found[found[np.arange(len(found)), (found != 0).argmax(1)] > 0][: count // 2]
    return np.vstack([np.repeat(found, 2, 0).T, np.tile([0, 0.25], count // 2)])
