"""Layouts that score well on a goal: annealed or laid on grids, and then polished by gradient."""

from typing import NamedTuple

import jax
import numpy as np

from jaxsets.core.numerics import Values, floating_type, jit, namespace, on_cpu
from jaxsets.core.sets import PointSet
from jaxsets.layout import maximize
from jaxsets.layout.annealing import Annealer
from jaxsets.layout.grids import MOST_AXES, grids
from jaxsets.layout.tether import Tether
from jaxsets.sites import repair
from jaxsets.sites.frame import Frame
from jaxsets.sites.framing import TOLERANCE
from jaxsets.sites.spots import spots
from jaxsets.study.goal import Goal, score_of
from jaxsets.study.space import Space
from jaxsets.study.trials import padded, padded_one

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
    """In a centred space."""

    def __init__(self, space: Space) -> None:
        (site, counts), tether, dtype = (space.site, space.counts), space.tether, floating_type()
        self.space, self.site, self.counts = space, site, counts
        self.pitch = min(site.pitch(counts[1]), np.inf if tether is None else space.size)
        frame = site.frame(dtype, host=True)
        self.spots = frame.to_world(spots(frame, np.random.default_rng(0), SPOTS))
        self.frame = jax.device_get(site.frame(dtype))
        if tether is not None:
            # Room for rounding, and for the annealer's tolerance.
            radii = np.maximum(tether.radii - 2 * TOLERANCE * site.size, 0)
            tether = Tether(tether.anchors.astype(dtype), radii.astype(dtype))
        self.annealer = Annealer(self.frame, self.spots, counts, False, space.kinds, tether)

    def candidates(
        self, goal: Goal, start: np.ndarray, rng: np.random.Generator, effort: Effort
    ) -> list[np.ndarray]:
        """From a start that is feasible or nearly so, the best first."""
        start = self._within_limits(start)
        found = [self._annealed(goal, start, rng, effort, min(rng.random() / (1 - MELTS), 1))]
        laid = self._best_grids(goal, rng, effort)
        # The gradient's projection knows of the site alone.
        if effort.polish and self.space.tether is None:
            others = [*laid, *[start] * POLISHED_GRIDS][:POLISHED_GRIDS]
            found += self._polished(goal, [found[0][1], start, *others], rng, effort.polish)
        else:
            brief = effort._replace(moves=effort.moves // 3)
            found += [self._annealed(goal, x, rng, brief, None) for x in (start, *laid[:1])]
        return [layout for _, layout in sorted(found, key=lambda pair: -pair[0])]

    def walked(
        self, goal: Goal, start: np.ndarray, rng: np.random.Generator, temperatures: np.ndarray
    ) -> np.ndarray:
        """After a move at each temperature, with nothing to compile."""
        layout, steps = (
            self._padded(self._within_limits(start)),
            np.full(len(temperatures), self.pitch),
        )
        return self.annealer.anneal(goal, layout, rng, temperatures, steps)[0].unpad()

    def _within_limits(self, layout: np.ndarray) -> np.ndarray:
        """A layout that came back rounded oversteps them, and no move would give that up."""
        layout, tether = self.space.aligned(layout).astype(floating_type()), self.annealer.tether
        positions = self.space.positions(layout)
        if not self.site.feasible(positions, tolerance=0):
            positions[:] = _separated(self.frame, self._padded(positions)).unpad()
        if tether is not None:
            positions[:] = tether.pulled(positions)
        return layout

    def _annealed(
        self,
        goal: Goal,
        start: np.ndarray,
        rng: np.random.Generator,
        effort: Effort,
        heat: float | None,
    ) -> Found:
        """A ``heat`` of 1 melts the start, and None only improves it."""
        annealer = self.annealer._replace(compiled=effort.compiled)
        layout, temperatures = self._padded(start), np.zeros(0)
        if heat is not None:
            cooling = np.linspace(heat, 0, round((1 - QUENCH) * effort.moves))
            jump = annealer.jump_size(goal.unlimited(), layout, rng)
            temperatures = jump * COLD * (HOT / COLD) ** cooling
        quench = np.geomspace(*QUENCH_STEPS, effort.moves - len(temperatures))
        steps = self.pitch * np.r_[np.full(len(temperatures), STEP), quench]
        layout, score = annealer.anneal(goal, layout, rng, np.r_[temperatures, 0 * quench], steps)
        return score, layout.unpad()

    def _best_grids(self, goal: Goal, rng: np.random.Generator, effort: Effort) -> list[np.ndarray]:
        if self.site.dimension > MOST_AXES or self.space.tether is not None:
            return []
        n = int(rng.integers(*self.counts, endpoint=True))
        nodes = grids(self.site, self.spots, n, effort.grids, rng)
        if not (laid := [self.space.with_kinds(positions, rng) for positions in nodes]):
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
        if self.space.kinds:
            # Kinds do not move, so they travel in the weights.
            positions, kinds = batch.points[..., :-1], batch.points[..., -1]
            batch = PointSet.unchecked(positions, batch.weights * (1 + kinds))
        score = _score_with_kinds if self.space.kinds else score_of
        result = maximize(score, batch, self.site, args=(goal,), steps=steps, step_size=size)
        layouts = jax.device_get(result.layouts)
        layouts = _with_kinds(layouts) if self.space.kinds else layouts
        found = zip(np.asarray(result.values).tolist(), layouts.unpad(), strict=True)
        return [(score, layout) for score, layout in found if not np.isnan(score)]

    def _padded(self, layout: np.ndarray) -> PointSet:
        return padded_one(layout, self.counts[1])


def _with_kinds(layouts: PointSet) -> PointSet:
    xp, present = namespace(layouts), layouts.mask.astype(layouts.dtype)
    kinds = (layouts.weights - present)[..., None]
    return PointSet.unchecked(xp.concatenate([layouts.points, kinds], -1), present)


def _score_with_kinds(layout: PointSet, goal: Goal) -> Values:
    return score_of(_with_kinds(layout), goal)


@jit
def _scores(layouts: PointSet, goal: Goal) -> jax.Array:
    return jax.lax.map(lambda layout: score_of(layout, goal), layouts)


@jit
def _separated(frame: Frame, layout: PointSet) -> PointSet:
    local, _ = repair.separate(
        frame, frame.to_local(layout.points), layout.mask, repair.PUSHES_PER_ROUND
    )
    return layout.with_points(frame.to_world(local))
