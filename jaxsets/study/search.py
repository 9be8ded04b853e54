"""Layouts that score well on a goal: annealed, and then polished by gradient."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from jaxsets.core.numerics import floating_type, jit, on_cpu
from jaxsets.core.sets import PointSet
from jaxsets.layout.grids import MOST_AXES, grid
from jaxsets.layout import maximize
from jaxsets.layout.annealing import Annealer
from jaxsets.sites import Site
from jaxsets.sites.spots import spots
from jaxsets.study.goal import Goal, score_of
from jaxsets.study.trials import padded

import os
P = lambda k, v: float(os.environ.get(k, v))
SPOTS = 8192
#: Temperatures, as shares of what a point's jump typically changes.
HOT, COLD = P("HOT", 0.06), P("COLD", 0.005)
#: The longest step, in pitches. Short ones would mostly offer a point its old place again.
STEP = 2.4
#: The share of the moves that come last, with no heat and with steps that shrink through these.
QUENCH, QUENCH_STEPS = P("QUENCH", 0.15), (0.5, 0.02)
#: The share of asks that melt their start.
MELTS, GRIDS = P("MELTS", 0.33), P("GRIDS", 0.33)
GRIDS_PER_SWEEP = P("GPS", 1)
POLISH_STEPS, POLISH_STEP = 40, 0.03

MOVES_PER_PAIR, FEWEST_MOVES = P("MPP", 4), 48
#: The most pairs of points that the moves of one ask may visit.
MOST_VISITS = 2_000_000
#: Up to so many moves in each ask, NumPy makes them sooner than XLA compiles them.
FEW_MOVES = 100
#: Polishing takes seconds to compile, so it waits until the runs have had so many points.
POINTS_TO_POLISH = 512


class Effort(NamedTuple):
    """How hard one ask searches."""

    moves: int
    compiled: bool
    polish: bool
    traced: bool

    @staticmethod
    def of(n: int, fixed: int, runs: int, numbers: int, traced: bool) -> Effort:
        """For n points, after runs that gave so many numbers. ``traced`` goals need XLA."""
        moves = min(MOVES_PER_PAIR * n * n, MOST_VISITS / (n + fixed))
        # A vague model deserves little. A long history means a cheap simulator, and good starts.
        moves *= min((numbers / (16 * n)) ** 0.5, 1, 20 * n / numbers) * min(1, 100 / runs)
        moves = round(max(moves, min(FEWEST_MOVES + 8 * n, MOST_VISITS / 8 / (n + fixed))))
        compiled = traced or moves > FEW_MOVES or not on_cpu()
        return Effort(moves, compiled, traced or runs * n >= POINTS_TO_POLISH, traced)


class Search:
    """On a centred site."""

    def __init__(self, site: Site, counts: tuple[int, int]) -> None:
        self.site, self.counts, self.pitch = site, counts, site.pitch(counts[1])
        frame = site.frame(floating_type(), host=True)
        self.spots = frame.to_world(spots(frame, np.random.default_rng(0), SPOTS))
        self.frame = jax.device_get(site.frame(floating_type()))

    def candidates(
        self, goal: Goal, start: np.ndarray, rng: np.random.Generator, effort: Effort
    ) -> Iterator[np.ndarray]:
        """From a feasible start, the best first."""
        way, brief = rng.random(), effort._replace(moves=effort.moves // 4)
        if way < GRIDS and (best := self._best_grid(goal, rng, effort)) is not None:
            found = [self._annealed(goal, best, rng, brief, None)]
        else:
            found = [self._annealed(goal, start, rng, effort, 1 if way > 1 - MELTS else rng.random())]
        if effort.polish:
            result = maximize(
                score_of,
                padded([found[0][1], start], self.counts[1]),
                self.site,
                args=(goal,),
                steps=POLISH_STEPS,
                step_size=POLISH_STEP * self.pitch * np.exp(rng.normal()),
            )
            scores = np.nan_to_num(result.values, nan=-np.inf)
            found += zip(scores.tolist(), result.layouts.unpad(), strict=True)
        else:
            found.append(self._annealed(goal, start, rng, brief, None))
        for _, layout in sorted(found, key=lambda pair: -pair[0]):
            yield layout

    def _best_grid(self, goal: Goal, rng: np.random.Generator, effort: Effort) -> np.ndarray | None:
        count = GRIDS_PER_SWEEP * effort.moves // self.counts[1] * (self.site.dimension <= MOST_AXES)
        sizes = rng.integers(*self.counts, int(count), endpoint=True)
        grids = [x for n in sizes if (x := grid(self.site, self.spots, n, rng)) is not None]
        if not grids:
            return None
        score = _compiled_score if effort.traced else score_of
        return max(grids, key=lambda layout: float(score(self._padded(layout), goal)))

    def _padded(self, layout: np.ndarray) -> PointSet:
        return jax.tree.map(lambda part: part[0], padded([layout], self.counts[1]))

    def _annealed(
        self,
        goal: Goal,
        start: np.ndarray,
        rng: np.random.Generator,
        effort: Effort,
        heat: float | None,
    ) -> tuple[float, np.ndarray]:
        """A score and its layout. A ``heat`` of 1 melts the start, and None only improves it."""
        annealer = Annealer(self.frame, self.spots, self.counts, effort.compiled)
        layout = self._padded(start)
        temperatures = np.zeros(0)
        if heat is not None:
            cooling = np.linspace(heat, 0, round((1 - QUENCH) * effort.moves))
            temperatures = annealer.jump_size(goal, layout, rng) * COLD * (HOT / COLD) ** cooling
        quench = np.geomspace(*QUENCH_STEPS, effort.moves - len(temperatures))
        steps = self.pitch * np.r_[np.full(len(temperatures), STEP), quench]
        layout, score = annealer.anneal(goal, layout, rng, np.r_[temperatures, 0 * quench], steps)
        return score, layout.unpad()


_compiled_score = jit(score_of)
