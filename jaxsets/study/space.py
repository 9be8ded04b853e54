"""The layouts that a study may ask for: their site, their counts, their kinds and their moves."""

import copy
import dataclasses
from typing import Any

import numpy as np
import scipy

from jaxsets.core import arguments
from jaxsets.core.sets import PointSet
from jaxsets.gp.points.kinds import check_kinds, checked_kind_count
from jaxsets.layout.tether import Tether
from jaxsets.sites import Site
from jaxsets.sites.framing import TOLERANCE
from jaxsets.sites.room import MAX_POINTS
from jaxsets.study import matching
from jaxsets.study.trials import Layout


@dataclasses.dataclass(frozen=True, eq=False)
class Space:
    """With ``kinds``, a layout has one more column than the site has dimensions."""

    site: Site
    counts: tuple[int, int]
    #: How many kinds there are to choose from, or how many points there are of each.
    kinds: int | tuple[int, ...] | None = None
    start: Layout | None = None
    tether: Tether | None = None

    @classmethod
    def of(
        cls, site: Site, n: Any, kinds: Any = None, start: Any = None, max_move: Any = None
    ) -> Space:
        """From a user's arguments, or an error that names the wrong one."""
        if not isinstance(site, Site):
            raise TypeError(f"site must be a Box, a Disc or Polygons, not {site!r}.")
        space = cls(site, counts := _checked_counts(n), _checked_kinds(kinds, counts))
        if start is None:
            if max_move is not None:
                raise ValueError("max_move needs a start, from which the moves are measured.")
            return space
        start = space.checked(start, "start")
        if fault := space.fault(start):
            raise ValueError(f"start {fault}.")
        if max_move is None:
            return copy.replace(space, start=start)
        radii = arguments.coordinates("max_move", max_move)
        if radii.shape not in ((), (len(start),)) or radii.min() < 0 or not radii.any():
            raise ValueError(
                f"max_move must be a positive length, or one for each of the start's {len(start)} "
                f"rows, not {max_move!r:.200}."
            )
        if counts[0] < counts[1]:
            raise ValueError(f"With max_move no point comes or goes, so n must be {len(start)}.")
        tether = Tether(space.positions(start), np.broadcast_to(radii, len(start)))
        return copy.replace(space, start=start, tether=tether)

    def describe(self) -> dict[str, Any]:
        """The arguments of `of`, as plain data."""
        return {
            "site": self.site.describe(),
            "n": self.counts,
            "kinds": self.kinds,
            "start": None if self.start is None else self.start.tolist(),
            "max_move": None if self.tether is None else self.tether.radii.tolist(),
        }

    @property
    def kind_count(self) -> int:
        """0 where all points are alike."""
        return len(self.kinds) if isinstance(self.kinds, tuple) else self.kinds or 0

    @property
    def origin(self) -> np.ndarray:
        """What to subtract from a layout to centre it."""
        return np.r_[self.site.centre, [0] * bool(self.kinds)]

    @property
    def size(self) -> float:
        """A length that spans the choices of a point."""
        return (
            self.site.size
            if self.tether is None
            else min(self.site.size, float(self.tether.radii.max()))
        )

    def centred(self) -> Space:
        """The same about the origin, where float32 keeps its digits."""
        centre, tether = self.site.centre, self.tether
        return copy.replace(
            self,
            site=self.site.translated(-centre),
            start=None if self.start is None else self.start - self.origin,
            tether=tether and tether._replace(anchors=tether.anchors - centre),
        )

    def positions(self, layout: np.ndarray) -> np.ndarray:
        """Without the kinds."""
        return layout[..., : self.site.dimension]

    def with_kinds(self, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A layout of these positions, whose kinds are random."""
        if self.kinds is None:
            return positions
        if isinstance(self.kinds, tuple):
            labels = rng.permutation(np.repeat(np.arange(len(self.kinds)), self.kinds))
        else:
            labels = rng.integers(self.kinds, size=len(positions))
        return np.column_stack([positions, labels])

    def checked(self, layout: Any, name: str = "layout") -> Layout:
        """A float64 copy that cannot be changed. It need not be feasible."""
        columns = self.site.dimension + bool(self.kinds)
        points = np.array(layout.unpad() if isinstance(layout, PointSet) else layout, np.float64)
        points = points.reshape(0, columns) if points.shape == (0,) else points
        if points.ndim != 2 or points.shape[1] != columns or len(points) > MAX_POINTS:
            raise ValueError(
                f"A {name} on this site is [n, {columns}]{', the kind last,' * bool(self.kinds)} "
                f"with n up to {MAX_POINTS}, not {points.shape}."
            )
        if not (finite := np.isfinite(points).all(1)).all():
            row = int(np.argmin(finite))
            raise ValueError(f"Row {row} of the {name} is not finite: {points[row]}.")
        if self.kinds:
            check_kinds(points, self.kind_count)
        points.flags.writeable = False
        return points

    def fault(self, layout: Layout, tolerance: float | None = None) -> str | None:
        """Why this layout is not allowed, if it breaks a limit by more than this length."""
        (low, high), positions = self.counts, self.positions(layout)
        tolerance = TOLERANCE * self.site.size if tolerance is None else tolerance
        if not low <= len(layout) <= high:
            return f"has {len(layout)} points, but n is {low if low == high else self.counts}"
        if isinstance(self.kinds, tuple):
            found = np.bincount(layout[:, -1].astype(int), minlength=len(self.kinds)).tolist()
            if found != list(self.kinds):
                return f"has {found} points of each kind, but kinds is {list(self.kinds)}"
        if not self.site.feasible(positions, tolerance):
            return "leaves the site or breaks its spacing, which site.project can repair"
        if (
            self.tether
            and self.tether.slack(self.positions(self.aligned(layout))).min() < -tolerance
        ):
            return "moves a point further than max_move"
        return None

    def aligned(self, layout: np.ndarray) -> np.ndarray:
        """With its rows in the order of the start's, which a simulator may not have kept."""
        if self.tether is None or self.tether.slack(self.positions(layout)).min() >= 0:
            return layout
        distances = scipy.spatial.distance.cdist(self.tether.anchors, self.positions(layout))
        beyond = np.maximum(distances - self.tether.radii[:, None], 0)
        return layout[scipy.optimize.linear_sum_assignment(beyond + 1e-9 * distances)[1]]

    def separation(self, first: Layout, second: Layout) -> float:
        """As in `matching`, with points of different kinds far apart."""
        stretch = np.r_[np.ones(self.site.dimension), [self.site.size] * bool(self.kinds)]
        return matching.separation(first * stretch, second * stretch)

    def match_tolerance(self, told: Layout) -> float:
        """The `separation` up to which this is a copy of another layout."""
        return matching.match_tolerance(self.positions(told), self.site.size)


def _checked_counts(n: Any) -> tuple[int, int]:
    ends = [arguments.whole("n", end) for end in (n if np.ndim(n) else (n, n))]
    if len(ends) != 2 or not 1 <= ends[0] <= ends[1] <= MAX_POINTS:
        raise ValueError(f"n must be a number or (low, high), from 1 to {MAX_POINTS}, not {n}.")
    return ends[0], ends[1]


def _checked_kinds(kinds: Any, counts: tuple[int, int]) -> int | tuple[int, ...] | None:
    if not np.ndim(kinds):
        return None if kinds is None else checked_kind_count(kinds)
    checked_kind_count(len(kinds))
    each = tuple(arguments.whole("kinds", count) for count in kinds)
    if counts != (sum(each),) * 2:
        raise ValueError(
            f"kinds={list(each)} makes {sum(each)} points, so n must be {sum(each)}. "
            f"For any mix of them, pass kinds={len(each)}."
        )
    return each
