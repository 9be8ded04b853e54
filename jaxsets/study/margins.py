"""Models of the limits that only the simulator knows, as the limits of a `Goal`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsets.core.numerics import Values, floating_type, namespace
from jaxsets.core.sets import PointSet
from jaxsets.gp.points.runs import Run, Units
from jaxsets.gp.points.tally import Surface, Tally
from jaxsets.study.goal import Draw
from jaxsets.study.kernel_surrogate import KernelSurrogate
from jaxsets.study.observations import Observations
from jaxsets.study.point_surrogate import PointSurrogate, last_refit
from jaxsets.study.receptors import Found, batch_of, fit_receptors
from jaxsets.study.space import Space

#: Of many limits, one ask heeds so many of the most pressing, and fewer with a general model.
MOST_HEEDED, MOST_MODELLED = 32, 6
#: Asks aim at the limits, so the overshoots of so many last runs are the models' errors.
RECENT = 3
#: The most daring ask also keeps this far from a limit, in its units. The others go nearer.
CLEARANCE = 0.15
#: A limit for each of so many points or more is the points' own, if this share is left unexplained.
FEWEST_POINTS, UNEXPLAINED = 4, 0.5

type General = PointSurrogate | KernelSurrogate


class Shortfall(NamedTuple):
    """By how much the points' values fall below a level, in all, as a `goal.Function`."""

    surface: Surface
    level: Float[Values, ""]

    def tally(self, layout: PointSet) -> Tally:
        return self.surface.tally(layout)

    def moved(self, tally: Tally, layout: PointSet, row: Values, options: PointSet) -> Tally:
        return self.surface.moved(tally, layout, row, options)

    def total(self, tally: Tally, layouts: PointSet) -> Values:
        own, whole = self.surface.values(tally, layouts)
        values = own + (whole / layouts.weights.sum(-1))[..., None]
        return (layouts.weights * namespace(values).maximum(self.level - values, 0)).sum(-1)


class Margins:
    """In a centred space. A margin is by how much a limit is met."""

    def __init__(
        self,
        space: Space,
        new_surrogate: Callable[[Sequence[Surface]], General],
        cheap: tuple[Margins, Observations] | None,
    ) -> None:
        self.space, self.new_surrogate, self.cheap = space, new_surrogate, cheap
        self._surrogates: dict[tuple[int | None, bool], General] = {}
        self._receptors: dict[int, tuple[bytes, Found]] = {}

    def limits(self, seen: Observations, rng: np.random.Generator, daring: float) -> list[Draw]:
        """Each is at most 0 where a layout is thought to be legal."""
        if not (told := seen.margins_of_points()):
            return []
        margins = np.array([run.per_point for run in told])
        overshoots = np.maximum(-margins[-RECENT:], 0)
        if self._belong_to_points(seen, told):
            [surface], [spread], offset, shift, _ = self._surrogate(None, seen).draw(
                told, [], rng, daring
            )
            assert isinstance(surface, Surface)
            level = (np.median(overshoots.max(1)) - shift - offset / seen.limits) / spread
            level += CLEARANCE * daring
            return [Draw([Shortfall(surface, np.asarray(level, floating_type()))], [1], 0, 0, 1)]
        tightness = margins[-4 * RECENT :].min(0) / (margins.std(0) + 1e-300)
        limits = []
        for rank, k in enumerate(np.argsort(tightness)[:MOST_HEEDED].tolist()):
            margin = self._margin(seen, k, rank < MOST_MODELLED, rng, daring)
            level = np.median(overshoots[:, k]) + CLEARANCE * daring * margin.unit
            limits.append(margin.above(level, -margin.unit))
        return limits

    def _belong_to_points(self, seen: Observations, told: list[Run]) -> bool:
        """Whether there is one limit for each row, such as a load, that its place explains."""
        if seen.limits < FEWEST_POINTS or any(len(run.layout) != seen.limits for run in told):
            return False
        surrogate = self._surrogate(None, seen)
        return isinstance(surrogate, PointSurrogate) and surrogate.unexplained(told) < UNEXPLAINED

    def _margin(
        self, seen: Observations, k: int, in_full: bool, rng: np.random.Generator, daring: float
    ) -> Draw:
        """Receptors, if any explain it, and a general model of the rest."""
        runs = seen.margins(k)
        found = self._found(seen, k)
        margin = Draw([found.stored()], [found.spread], found.shift, 0, Units.of(runs).spread)
        if not in_full:
            return margin if found.spread else margin._replace(offset=1e6 * margin.unit)
        if found.spread:
            explained = found.shift + found.spread * found.receptors.total(
                None, batch_of(runs, self.space)
            )
            runs = [
                run._replace(total=run.total - float(part))
                for run, part in zip(runs, explained, strict=True)
            ]
        return margin.plus(
            self._surrogate(k, seen, bool(found.spread)).draw(runs, [], rng, daring), 1
        )

    def _found(self, seen: Observations, k: int) -> Found:
        runs = seen.margins(k)
        runs = runs[: last_refit(len(runs))]
        key = np.array([run.total for run in runs]).tobytes()
        if self._receptors.get(k, [None])[0] != key:
            like = cheap[0]._found(cheap[1], k) if (cheap := self._cheap(seen)) else None
            self._receptors[k] = key, fit_receptors(runs, self.space, like)
        return self._receptors[k][1]

    def _surrogate(self, k: int | None, seen: Observations, is_rest: bool = False) -> General:
        """Of limit k, or of what receptors leave of it. None stands for the points' own limits."""
        if (k, is_rest) not in self._surrogates:
            guides = []
            if not is_rest and (cheap := self._cheap(seen)):
                rough, told = cheap[0]._surrogate(k, cheap[1]), cheap[1]
                assert isinstance(rough, PointSurrogate)
                guides = rough.means(told.margins_of_points() if k is None else told.margins(k))
            self._surrogates[k, is_rest] = self.new_surrogate(guides)
        return self._surrogates[k, is_rest]

    def _cheap(self, seen: Observations) -> tuple[Margins, Observations] | None:
        """A cheap simulator with other limits says nothing about these."""
        return self.cheap if self.cheap and self.cheap[1].limits == seen.limits else None
