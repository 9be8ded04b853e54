"""A study's models of its objectives, constraints and failures, and the goal that they set."""

import functools
from collections.abc import Sequence

import numpy as np

from jaxsets.gp.points.fitting import Learner
from jaxsets.gp.points.tally import Surface
from jaxsets.study.aims import aim
from jaxsets.study.goal import Draw, Goal
from jaxsets.study.kernel_surrogate import KernelSurrogate, LayoutCache
from jaxsets.study.margins import General, Margins
from jaxsets.study.model import Surrogate
from jaxsets.study.observations import Observations
from jaxsets.study.opening import BATCH
from jaxsets.study.permits import Permits
from jaxsets.study.point_surrogate import PointSurrogate
from jaxsets.study.settings import Settings
from jaxsets.study.trials import padded_one

# A run should work with this chance. A shortfall of the second counts as one unit of a limit.
WANTED_CHANCE, CHANCE_UNIT = 0.75, 0.25
RECENT = 8


class Surrogates:
    """One for each quantity, made when it is first needed. They take centred layouts."""

    def __init__(
        self, settings: Settings, permits: Permits, cheap: Observations | None = None
    ) -> None:
        self.settings, self.permits, self.cheap = settings, permits, cheap
        #: The models of the cheap simulator, which guide those of the costly one.
        self.of_cheap = None if cheap is None else Surrogates(settings, permits)
        self._objectives: dict[int, General] = {}

    def model(self, seen: Observations) -> Surrogate:
        """Of the objectives."""
        signs, origin = self.settings.signs, self.settings.space.origin
        found = [self._objective(k).model(seen.runs(k), origin) for k in range(len(signs))]
        models, shifts, scales = zip(*found, strict=True)
        known = self.settings.formulas.known
        return Surrogate(list(models), signs * shifts, signs * scales, known, len(origin))

    def goal(
        self, seen: Observations, pending: list[np.ndarray], rng: np.random.Generator, daring: float
    ) -> tuple[Goal, np.ndarray]:
        """What to maximise, and how well each modelled trial does by it."""
        values = seen.values[seen.modelled]
        draws = [
            self._objective(k).draw(seen.runs(k), pending, rng, daring)
            for k in range(values.shape[1])
        ]
        draws[0] = draws[0].plus(self.permits.known, self.settings.signs[0])
        corner, sides = values.max(0), [draws[0].unit]
        if len(draws) > 1:
            feasible = seen.feasible[seen.modelled]
            corner, sides = aim(values[feasible] if feasible.any() else values, rng)
        limits = self._margins.limits(seen, rng, daring) + self.permits.limits
        if seen.worked.any() and not seen.worked.all():
            limits.append(self._risk(seen, rng))
        gains = list(map(Draw.above, draws, corner, sides))
        return Goal.of(gains, limits, self._usual), ((values - corner) / sides).min(1)

    def _risk(self, seen: Observations, rng: np.random.Generator) -> Draw:
        """By how much a layout's chance to work falls short of the least that will do."""
        runs = seen.successes()
        chance = self._success.draw(runs, [], rng, 0)
        worked = [run.layout for run in runs if run.total][-64:]
        chances = [chance.at(padded_one(layout, len(layout))) for layout in worked]
        # Where runs fail at random, no layout is much safer than those that worked. A search
        # presses on the limit and finds the model's errors, so recent failures raise the limit.
        failing = 1 - seen.worked[-RECENT:].mean()
        wanted = min(max(WANTED_CHANCE, failing), np.quantile(chances, max(failing, 0.25)))
        return chance.above(wanted, -CHANCE_UNIT)

    @property
    def _usual(self) -> int:
        return self.settings.space.counts[1]

    @functools.cached_property
    def _learner(self) -> Learner:
        space = self.permits.opening.space
        return Learner(space.site, self._usual, space.kind_count)

    @functools.cached_property
    def _success(self) -> PointSurrogate:
        """Never the user's kernel, which was chosen for the values, and may swing about a step."""
        return PointSurrogate(self._learner)

    @functools.cached_property
    def _layouts(self) -> LayoutCache:
        kernel, origin = self.settings.kernel, self.settings.space.origin
        assert kernel is not None
        # Scales come from random layouts, which unlike the trials are always spread out. The
        # kernel may hold positions, so it sees the user's coordinates.
        kernel = kernel.initialize([self.permits.opening.random(i) + origin for i in range(BATCH)])
        return LayoutCache(kernel, origin, self._usual)

    @functools.cached_property
    def _margins(self) -> Margins:
        cheap = (self.of_cheap._margins, self.cheap) if self.of_cheap and self.cheap else None
        return Margins(self.permits.opening.space, self._new_surrogate, cheap)

    def _objective(self, k: int) -> General:
        if k not in self._objectives:
            guides = []
            if self.of_cheap and self.cheap:
                rough = self.of_cheap._objective(k)
                assert isinstance(rough, PointSurrogate)
                guides = rough.means(self.cheap.runs(k))
            self._objectives[k] = self._new_surrogate(guides)
        return self._objectives[k]

    def _new_surrogate(self, guides: Sequence[Surface]) -> General:
        if self.settings.kernel is None:
            return PointSurrogate(self._learner, guides)
        return KernelSurrogate(self._layouts)
