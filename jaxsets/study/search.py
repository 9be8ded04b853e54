"""Layouts that score well on a goal: annealed or laid on grids, and then polished by gradient."""

from typing import NamedTuple

import jax
import numpy as np

from jaxsets.core.numerics import floating_type, jit, on_cpu
from jaxsets.core.sets import PointSet
from jaxsets.layout import maximize
from jaxsets.layout.annealing import Annealer
from jaxsets.layout.grids import MOST_AXES, grids
from jaxsets.sites import Site, repair
from jaxsets.sites.frame import Frame
from jaxsets.sites.spots import spots
from jaxsets.study.goal import Goal, score_of
from jaxsets.study.trials import padded

SPOTS = 8192
#: Temperatures, as shares of what a point's jump typically changes.
HOT, COLD = 0.06, 0.005
#: The longest step, in pitches. Short ones would mostly offer a point its old place again.
STEP = 2.4
#: The share of the moves that come last, with no heat and with steps that shrink through these.
QUENCH, QUENCH_STEPS = 0.15, (0.5, 0.02)
#: The share of asks that melt their start. The others warm it by a random amount.
MELTS = 0.5
#: A polish's typical first step in pitches, and how many grids it takes.
POLISH_STEP, POLISHED_GRIDS = 0.05, 2
#: Its number of steps. A layout too large for the least gets none.
LEAST_POLISH, MOST_POLISH = 10, 30

MOVES_PER_PAIR, FEWEST_MOVES, FEWEST_PER_POINT = 4, 16, 10
#: The most pairs of points that one ask may visit, in its moves, its grids and each polish.
PAIRS_IN_MOVES, PAIRS_IN_GRIDS, PAIRS_IN_POLISH = 2_000_000, 500_000, 1_000_000
FEWEST_GRIDS, MOST_GRIDS = 4, 64
#: Compiling takes seconds. XLA makes the moves once there are so many in an ask, or so many runs.
MOVES_TO_COMPILE, RUNS_TO_COMPILE = 100, 16
#: Likewise, polishing waits for so many runs, or for so many points in all of them.
RUNS_TO_POLISH, POINTS_TO_POLISH = 32, 512
#: It starts sooner for a model that so many runs with so many numbers have made sharp.
SHARP_RUNS, SHARP_NUMBERS = 10, 100

#: A score and its layout.
type Found = tuple[float, np.ndarray]


class Effort(NamedTuple):
    """How hard one ask searches."""

    moves: int
    grids: int
    compiled: bool
    #: The number of steps by gradient, which may be 0.
    polish: int

    @staticmethod
    def of(n: int, fixed: int, runs: int, numbers: int, traced: bool) -> Effort:
        """For n points, after runs that gave so many numbers. ``traced`` goals need XLA."""
        most = PAIRS_IN_MOVES / (n + fixed)
        # A vague model deserves little. A long history means a cheap simulator, and good starts.
        share = min((numbers / (16 * n)) ** 0.5, 1, 20 * n / numbers) * min(1, 50 / runs)
        fewest = min(FEWEST_MOVES + FEWEST_PER_POINT * n, most / 8)
        moves = round(max(share * min(MOVES_PER_PAIR * n * n, most), fewest))
        pairs = n * (n + fixed)
        sharp = runs >= SHARP_RUNS and numbers >= SHARP_NUMBERS
        due = traced or sharp or runs >= RUNS_TO_POLISH or runs * n >= POINTS_TO_POLISH
        compiled = due or moves > MOVES_TO_COMPILE or runs >= RUNS_TO_COMPILE or not on_cpu()
        count = int(np.clip(PAIRS_IN_GRIDS // pairs, FEWEST_GRIDS, MOST_GRIDS))
        steps = min(PAIRS_IN_POLISH // pairs, MOST_POLISH)
        if due and steps >= LEAST_POLISH:
            return Effort(moves, count, compiled, steps)
        return Effort(moves, count // 4, compiled, 0)


class Search:
    """On a centred site."""

    def __init__(self, site: Site, counts: tuple[int, int]) -> None:
        self.site, self.counts, self.pitch = site, counts, site.pitch(counts[1])
        frame = site.frame(floating_type(), host=True)
        self.spots = frame.to_world(spots(frame, np.random.default_rng(0), SPOTS))
        self.frame = jax.device_get(site.frame(floating_type()))

    def candidates(
        self, goal: Goal, start: np.ndarray, rng: np.random.Generator, effort: Effort
    ) -> list[np.ndarray]:
        """From a start that is feasible or nearly so, the best first."""
        # A layout that came back rounded oversteps its limits, and no move would give that up.
        if not self.site.feasible(start.astype(floating_type()), tolerance=0):
            start = _separated(self.frame, self._padded(start)).unpad()
        found = [self._annealed(goal, start, rng, effort, min(rng.random() / (1 - MELTS), 1))]
        laid = self._best_grids(goal, rng, effort)
        if effort.polish:
            others = [*laid, *[start] * POLISHED_GRIDS][:POLISHED_GRIDS]
            found += self._polished(goal, [found[0][1], start, *others], rng, effort.polish)
        else:
            brief = effort._replace(moves=effort.moves // 3)
            found += [self._annealed(goal, x, rng, brief, None) for x in (start, *laid[:1])]
        return [layout for _, layout in sorted(found, key=lambda pair: -pair[0])]

    def _annealed(
        self,
        goal: Goal,
        start: np.ndarray,
        rng: np.random.Generator,
        effort: Effort,
        heat: float | None,
    ) -> Found:
        """A ``heat`` of 1 melts the start, and None only improves it."""
        annealer = Annealer(self.frame, self.spots, self.counts, effort.compiled)
        layout, temperatures = self._padded(start), np.zeros(0)
        if heat is not None:
            cooling = np.linspace(heat, 0, round((1 - QUENCH) * effort.moves))
            temperatures = annealer.jump_size(goal, layout, rng) * COLD * (HOT / COLD) ** cooling
        quench = np.geomspace(*QUENCH_STEPS, effort.moves - len(temperatures))
        steps = self.pitch * np.r_[np.full(len(temperatures), STEP), quench]
        layout, score = annealer.anneal(goal, layout, rng, np.r_[temperatures, 0 * quench], steps)
        return score, layout.unpad()

    def _best_grids(self, goal: Goal, rng: np.random.Generator, effort: Effort) -> list[np.ndarray]:
        if self.site.dimension > MOST_AXES:
            return []
        n = int(rng.integers(*self.counts, endpoint=True))
        if not (laid := list(grids(self.site, self.spots, n, effort.grids, rng))):
            return []
        if effort.polish:
            filled = padded((laid * effort.grids)[: effort.grids], self.counts[1])
            scores = np.asarray(_scores(filled, goal))[: len(laid)]
        else:
            scores = np.array([score_of(self._padded(layout), goal) for layout in laid])
        return [laid[i] for i in np.argsort(-scores)]

    def _polished(
        self, goal: Goal, starts: list[np.ndarray], rng: np.random.Generator, steps: int
    ) -> list[Found]:
        batch, step = padded(starts, self.counts[1]), POLISH_STEP * np.exp(0.7 * rng.normal())
        size = float(step * self.pitch)
        result = maximize(score_of, batch, self.site, args=(goal,), steps=steps, step_size=size)
        found = zip(np.asarray(result.values).tolist(), result.layouts.unpad(), strict=True)
        return [(score, layout) for score, layout in found if not np.isnan(score)]

    def _padded(self, layout: np.ndarray) -> PointSet:
        return jax.tree.map(lambda part: part[0], padded([layout], self.counts[1]))


@jit
def _scores(layouts: PointSet, goal: Goal) -> jax.Array:
    return jax.lax.map(lambda layout: score_of(layout, goal), layouts)


@jit
def _separated(frame: Frame, layout: PointSet) -> PointSet:
    local, _ = repair.separate(
        frame, frame.to_local(layout.points), layout.mask, repair.PUSHES_PER_ROUND
    )
    return layout.with_points(frame.to_world(local))
