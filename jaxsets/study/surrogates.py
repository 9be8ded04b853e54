"""A study's models of its objectives, constraints and failures, and the goal that they set."""

import functools
from collections.abc import Callable

import numpy as np

from jaxsets.gp import Prediction
from jaxsets.gp.points.fitting import Learner
from jaxsets.pairwise import Kernel
from jaxsets.study.aims import aim
from jaxsets.study.goal import Draw, Goal
from jaxsets.study.history import History
from jaxsets.study.kernel_surrogate import KernelSurrogate, LayoutCache
from jaxsets.study.observations import Observations
from jaxsets.study.opening import BATCH, Opening
from jaxsets.study.point_surrogate import PointSurrogate

# A run should work with this chance. A shortfall of the second counts as one unit of a limit.
WANTED_CHANCE, CHANCE_UNIT = 0.75, 0.25
RECENT = 8


class Surrogates:
    """One for each quantity, made when it is first needed. Layouts are measured from ``centre``."""

    def __init__(self, kernel: Kernel | None, opening: Opening, centre: np.ndarray) -> None:
        self.kernel, self.site, self.counts = kernel, opening.site, opening.counts
        self._opening, self.centre = opening, centre
        self._surrogates: dict[tuple, PointSurrogate | KernelSurrogate] = {}

    def predict(self, seen: Observations, objective: int, layouts: list[np.ndarray]) -> Prediction:
        """Of one objective, as it is maximised."""
        return self._surrogate("objective", objective).predict(seen.runs(objective), layouts)

    def goal(
        self, history: History, seen: Observations, rng: np.random.Generator, daring: float
    ) -> tuple[Goal, np.ndarray]:
        """What to maximise, and how well each modelled trial does by it."""
        pending = [layout - self.centre for layout in history.pending.values()]
        values = seen.values[seen.modelled]
        draws = [
            self._surrogate("objective", k).draw(seen.runs(k), pending, rng, daring)
            for k in range(values.shape[1])
        ]
        corner, sides = values.max(0), [draws[0].unit]
        if len(draws) > 1:
            feasible = np.array([history.trials[row].feasible for row in seen.modelled])
            corner, sides = aim(values[feasible] if feasible.any() else values, rng)
        margins = [
            self._surrogate("constraint", k).draw(runs, [], rng, daring)
            for k in range(history.limits)
            if (runs := seen.margins(k))
        ]
        limits = [margin.above(0, -margin.unit) for margin in margins]
        if seen.worked.any() and not seen.worked.all():
            limits.append(self._risk(seen, rng))
        gains = list(map(Draw.above, draws, corner, sides))
        return Goal.of(gains, limits, self.counts[1]), ((values - corner) / sides).min(1)

    def _risk(self, seen: Observations, rng: np.random.Generator) -> Draw:
        """By how much a layout's chance to work falls short of the least that will do."""
        runs, surrogate = seen.successes(), self._success
        chances = surrogate.predict(runs, [run.layout for run in runs if run.total][-64:]).mean
        # Where runs fail at random, no layout is much safer than those that worked. A search
        # presses on the limit and finds the model's errors, so recent failures raise the limit.
        failing = 1 - seen.worked[-RECENT:].mean()
        wanted = min(max(WANTED_CHANCE, failing), np.quantile(chances, max(failing, 0.25)))
        return surrogate.draw(runs, [], rng, 0).above(wanted, -CHANCE_UNIT)

    @functools.cached_property
    def _success(self) -> PointSurrogate:
        """Never the user's kernel, which was chosen for the values, and may swing about a step."""
        return PointSurrogate(Learner(self.site, self.counts[1]))

    def _surrogate(self, *name: str | int) -> PointSurrogate | KernelSurrogate:
        if name not in self._surrogates:
            self._surrogates[name] = self._new_surrogate()
        return self._surrogates[name]

    @functools.cached_property
    def _new_surrogate(self) -> Callable[[], PointSurrogate | KernelSurrogate]:
        if self.kernel is None:
            return functools.partial(PointSurrogate, Learner(self.site, self.counts[1]))
        # Scales come from random layouts, which unlike the trials are always spread out. The
        # kernel may hold positions, so it sees the user's coordinates.
        kernel = self.kernel.initialize(
            [self._opening.random(i) + self.centre for i in range(BATCH)]
        )
        return functools.partial(KernelSurrogate, LayoutCache(kernel, self.centre, self.counts[1]))
