"""Layouts that meet the user's limits in closed form."""

import functools
from collections.abc import Iterator

import numpy as np

from jaxsets.study.formulas import Excess, Formulas
from jaxsets.study.goal import Draw, Goal
from jaxsets.study.opening import Opening
from jaxsets.study.space import Space

# The scales of the formulas come from so many random layouts.
SAMPLES = 24
#: These limits are certain, so breaking one costs this many times more than a modelled one.
STRICTNESS = 10.0
#: A repair has so many rounds of so many moves for each point, from up to so many layouts.
ROUNDS, SWEEPS, FEWEST_MOVES, MOST_MOVES, ATTEMPTS = 8, 4, 64, 512, 3


class Permits:
    """Takes centred layouts. Limits that no search can meet are refused when it is made."""

    def __init__(self, formulas: Formulas, opening: Opening, space: Space) -> None:
        self.formulas, self.opening, self.space, self.origin = (
            formulas,
            opening,
            space,
            space.origin,
        )
        self._excesses = [Excess.of_limit(f, space, self._samples) for f in formulas.limits]
        if formulas.known is not None:
            formulas.known_value(self._samples[0])
        self._legal = self._any_legal() if formulas.limits else None

    @functools.cached_property
    def limits(self) -> list[Draw]:
        """For a `Goal`."""
        return [Draw([excess], [STRICTNESS], 0, 0, 1) for excess in self._excesses]

    @functools.cached_property
    def known(self) -> Draw:
        """The known term, which may be nothing."""
        if self.formulas.known is None:
            return Draw([], [], 0, 0, 0)
        term = Excess.of_term(self.formulas.known, self.space, self._samples)
        unit, points = float(term.units[0]), self.opening.space.counts[1]
        return Draw([term], [unit], float(term.levels[0]), 0, unit / points**0.5)

    def allow(self, layout: np.ndarray) -> bool:
        """Whether a layout in the user's coordinates is legal. A start needs no clearance."""
        if self.space.start is not None and np.array_equal(layout, self.space.start):
            return not self.formulas.broken(layout)
        return all(excess.is_clear(layout) for excess in self._excesses)

    def near(self, layout: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """This layout, or a repair of it; and failing that, random walks from a legal one."""
        yield self._repaired(layout, rng)
        if self._legal is not None:
            barely_warm = np.full(self._moves // SWEEPS, 1e-2)
            for _ in range(ATTEMPTS):
                yield self.opening.search.walked(self._goal, self._legal, rng, barely_warm)
            yield self._legal

    @functools.cached_property
    def _samples(self) -> list[np.ndarray]:
        return [self.opening.random(number) + self.origin for number in range(SAMPLES)]

    @property
    def _goal(self) -> Goal:
        return Goal.flat(self.limits)

    @property
    def _moves(self) -> int:
        return min(FEWEST_MOVES + SWEEPS * self.opening.space.counts[1], MOST_MOVES)

    def _repaired(self, layout: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        # The first round is cold, and so moves no more than it must.
        for heat in (0, *np.geomspace(30, 0.1, ROUNDS - 2), 0):
            if self.allow(layout + self.origin):
                break
            temperatures = heat * np.linspace(1, -1, self._moves).clip(0)
            layout = self.opening.search.walked(self._goal, layout, rng, temperatures)
        return layout

    def _any_legal(self) -> np.ndarray:
        start, rng = self.opening.space.start, np.random.default_rng([self.opening.seed, 0, 0, 1])
        tried = [self.opening.random(number) for number in range(ATTEMPTS)]
        for layout in tried if start is None else [start, *tried[1:]]:
            if self.allow((layout := self._repaired(layout, rng)) + self.origin):
                return layout
        layout = layout + self.origin
        culprit = next(each.formula for each in self._excesses if not each.is_clear(layout))
        raise ValueError(
            f"No layout was found that meets the constraints: {culprit.name} still gives "
            f"{culprit.at(layout).max():.4g}, and must give at most 0. Loosen it, or pass a legal "
            "layout as start=."
        )
