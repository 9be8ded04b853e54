"""Simulated annealing on an objective that can follow the move of one point.

A move lifts a point, scores a few places for it, its old one among them, and draws one of those
with Boltzmann's probabilities. A further column of a layout is each point's kind.
"""

from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxsets.core.numerics import Values, jit, namespace, with_entries
from jaxsets.core.sets import PointSet
from jaxsets.layout.tether import Tether
from jaxsets.sites.frame import Frame

# XLA cannot be interrupted, and a tally gathers rounding errors. So moves come in stages.
STAGE = 1024
# Of a move's places the first is the old one, the last few are anywhere, and the rest are near.
PLACES, JUMPS = 8, 2
# Each place is the first of so many that keeps the spacing.
TRIES = 3
#: The share of moves that try to add a point, where the count is free.
BIRTHS = 0.1
#: The lengths of steps span this factor.
STEP_RANGE = 12
# Where any mix of kinds will do, these places come with a random one. The first is the old place.
NEW_KINDS = [2, 3, PLACES - 1]


class Objective(Protocol):
    """A pytree that scores layouts, from a tally of what their points do to each other."""

    def tally(self, layout: PointSet) -> Any: ...

    def moved(self, tally: Any, layout: PointSet, row: Values, options: PointSet) -> Any:
        """A batch of tallies, one for each option for that row. The first leaves it as it is."""

    def score(self, tallies: Any, layouts: PointSet) -> Values: ...


#: A layout, its tally, and the scores of each move's places, with -inf for a forbidden one.
type State = tuple[PointSet, Any, Float[Values, "moves places"]]


class Moves(NamedTuple):
    """Random numbers come from the host, where they take no time to compile."""

    #: Whether a row of padding is filled, if there is one.
    birth: Bool[Values, "moves"]
    #: Which row moves, as a share of those that may.
    choice: Float[Values, "moves"]
    #: Steps, and then spots.
    targets: Float[Values, "moves places tries d"]
    #: Gumbel noise times the temperature. The best score with this added is a Boltzmann draw.
    luck: Float[Values, "moves places"]
    #: Where the mix of kinds is free: each place's, or -1 to keep the point's.
    kinds: Float[Values, "moves places"] | None
    #: Where it is fixed: which row offers to swap kinds, and the luck of that offer.
    swap: Float[Values, "moves 2"] | None


class Limits(NamedTuple):
    frame: Frame
    #: The least number of points, where that is free.
    fewest: Values | None
    tether: Tether | None


class Annealer(NamedTuple):
    """Where points may go. The site should be centred, or the floating type loses digits."""

    frame: Frame
    spots: np.ndarray
    counts: tuple[int, int]
    #: Whether XLA makes the moves. NumPy is a little slower, and has nothing to compile.
    compiled: bool
    #: The number of kinds that a point may take, or how many there must be of each.
    kinds: int | tuple[int, ...] | None = None
    tether: Tether | None = None

    def jump_size(self, objective: Objective, start: PointSet, rng: np.random.Generator) -> float:
        """By how much a point's jump typically changes the score: a scale for the temperature."""
        moves = self._moves(rng, np.zeros(32), np.ones(32))
        moves.luck[:, 1:] = -np.inf
        if moves.swap is not None:
            moves.swap[:, 1] = -np.inf
        scores = np.asarray(self._stage(objective, start, moves, 32)[1])[:32]
        changes = np.abs(scores[:, 1:] - scores[:, :1])
        found = [part[np.isfinite(part) & (part > 0)] for part in (changes[:, -JUMPS:], changes)]
        return next((float(np.median(part)) for part in found if part.size), 0.0)

    def anneal(
        self,
        objective: Objective,
        start: PointSet,
        rng: np.random.Generator,
        temperatures: np.ndarray,
        steps: np.ndarray,
    ) -> tuple[PointSet, float]:
        """The layout and its score, after a move at each temperature and longest step."""
        layout, score = start, -np.inf
        for first in range(0, len(temperatures), STAGE):
            stage = slice(first, first + STAGE)
            moves, length = self._moves(rng, temperatures[stage], steps[stage]), len(steps[stage])
            layout, scores = self._stage(objective, layout, moves, length)
            last = np.asarray(scores)[length - 1]
            score = last[np.argmax(last + moves.luck[length - 1])]
        return layout, float(score)

    def _stage(
        self, objective: Objective, layout: PointSet, moves: Moves, length: int
    ) -> tuple[PointSet, Values]:
        fewest = np.array(self.counts[0], np.int32) if self.counts[0] < self.counts[1] else None
        state = layout, objective.tally(layout), np.zeros_like(moves.luck)
        arguments = objective, Limits(self.frame, fewest, self.tether), moves
        if self.compiled:
            # Unlike a transfer, the wait ends on Ctrl-C.
            state = jax.device_get(jax.block_until_ready(_steps(*arguments, length, state)))
        else:
            for number in range(length):
                state = _step(*arguments, number, state)
        return state[0], state[2]

    def _moves(
        self, rng: np.random.Generator, temperatures: np.ndarray, steps: np.ndarray
    ) -> Moves:
        count, dtype = len(steps), self.frame.origin.dtype
        shape = count, PLACES, TRIES, self.spots.shape[1]
        lengths = steps[:, None] * STEP_RANGE ** -rng.random(shape[:2])
        targets = lengths[..., None, None] * rng.normal(size=shape)
        targets[:, -JUMPS:] = self.spots[rng.integers(len(self.spots), size=(count, JUMPS, TRIES))]
        luck = temperatures[:, None] * rng.gumbel(size=shape[:2])
        choice, birth, kinds, swap = rng.random(count), rng.random(count) < BIRTHS, None, None
        if isinstance(self.kinds, int):
            kinds, targets[:, NEW_KINDS[0]] = np.full(luck.shape, -1), 0
            kinds[:, NEW_KINDS] = rng.integers(self.kinds, size=(count, len(NEW_KINDS)))
        elif self.kinds is not None:
            swap = np.column_stack([rng.random(count), temperatures * rng.logistic(size=count)])
        numbers = jax.tree.map(lambda x: x.astype(dtype), (choice, targets, luck, kinds, swap))
        rows = STAGE if self.compiled else count
        return jax.tree.map(lambda x: np.resize(x, (rows, *x.shape[1:])), Moves(birth, *numbers))


def _step(
    objective: Objective,
    limits: Limits,
    moves: Moves,
    number: Values | int,
    state: State,
) -> State:
    (layout, tally, record), xp, fewest = state, namespace(number), limits.fewest
    move, slots = jax.tree.map(lambda part: part[number], moves), np.arange(PLACES)
    row = _mover(layout, move, fewest)
    if move.swap is not None:
        layout, tally = _swapped(objective, layout, tally, row, *move.swap)
    places, allowed = _places(limits, layout, row, move)
    weights = xp.where(slots == 0, layout.weights[row], 1)
    if fewest is not None:
        # The second place is none at all.
        weights *= slots != 1
        allowed = xp.where(slots == 1, layout.weights.sum() > fewest, allowed)
    layouts, tallies = _options(objective, layout, tally, row, PointSet.unchecked(places, weights))
    scores = objective.score(tallies, layouts)
    scores = xp.where((allowed | (slots == 0)) & ~xp.isnan(scores), scores, -np.inf)
    chosen = xp.argmax(scores + move.luck)
    layout, tally = jax.tree.map(lambda part: part[chosen], (layouts, tallies))
    return layout, tally, with_entries(record, number, scores)


@jit
def _steps(
    objective: Objective,
    limits: Limits,
    moves: Moves,
    length: int,
    state: State,
) -> State:
    return jax.lax.fori_loop(0, length, partial(_step, objective, limits, moves), state)


def _options(
    objective: Objective, layout: PointSet, tally: Any, row: Values, options: PointSet
) -> tuple[PointSet, Any]:
    """The layout and its tally with each option in this row."""
    xp = namespace((layout, row))
    own = xp.arange(layout.capacity) == row
    layouts = PointSet.unchecked(
        xp.where(own[:, None], options.points[:, None], layout.points),
        xp.where(own, options.weights[:, None], layout.weights),
    )
    return layouts, objective.moved(tally, layout, row, options)


def _swapped(
    objective: Objective, layout: PointSet, tally: Any, row: Values, choice: Values, luck: Values
) -> tuple[PointSet, Any]:
    """After this row has perhaps swapped kinds with a row of another kind."""
    xp, labels, before = namespace((layout, row)), layout.points[:, -1], (layout, tally)
    partner, after = _drawn(labels != labels[row], choice), before
    is_label = np.arange(layout.dimension) == layout.dimension - 1
    for own, other in ((row, partner), (partner, row)):
        points = xp.stack(
            [layout.points[own], xp.where(is_label, labels[other], layout.points[own])]
        )
        options = PointSet.unchecked(points, xp.ones(2, layout.dtype))
        after = jax.tree.map(lambda part: part[1], _options(objective, *after, own, options))
    layouts, tallies = jax.tree.map(lambda *parts: xp.stack(parts), before, after)
    old, new = objective.score(tallies, layouts)
    chosen = (new + luck > old).astype(np.int32)
    return jax.tree.map(lambda part: part[chosen], (layouts, tallies))


def _drawn(among: Values, choice: Values) -> Values:
    xp = namespace((among, choice))
    return xp.argmax(among & (xp.cumsum(among) >= choice * among.sum()))


def _mover(layout: PointSet, move: Moves, fewest: Values | None) -> Values:
    xp, n = namespace(layout), layout.capacity
    if fewest is None:
        return xp.minimum((move.choice * n).astype(np.int32), n - 1)
    live = layout.weights != 0
    return _drawn(live != (move.birth & ~live.all()), move.choice)


def _places(limits: Limits, layout: PointSet, row: Values, move: Moves) -> tuple[Values, Values]:
    """Where the point in this row may go, and which of those places are free."""
    (frame, _, tether), xp, slots = limits, namespace(layout), np.arange(PLACES)
    points, kinds = xp.split(layout.points, [len(frame.origin)], -1)
    targets = move.targets + xp.where(slots[:, None, None] < PLACES - JUMPS, points[row], 0)
    targets = targets.reshape(PLACES * TRIES, -1)
    targets = targets if tether is None else tether.pulled(targets, row)
    tries = frame.inner.confine(frame.to_local(targets))
    free = xp.ones(PLACES * TRIES, bool)
    if tether is not None:
        free = tether.slack(frame.to_world(tries), row) >= -frame.tolerance * frame.unit
    if frame.spacing is not None:
        others = xp.concatenate([frame.to_local(points), frame.fixed])
        standing = (layout.weights != 0) & (xp.arange(layout.capacity) != row)
        standing = xp.concatenate([standing, xp.ones(len(frame.fixed), bool)])
        squares = sum((a - b[:, None]) ** 2 for a, b in zip(tries.T, others.T, strict=True))
        free &= ~(standing[:, None] & (squares < frame.safe_spacing**2)).any(0)
    first = TRIES * slots + free.reshape(PLACES, TRIES).argmax(1)
    places = xp.where(slots[:, None] == 0, points[row], frame.to_world(tries[first]))
    kinds = xp.broadcast_to(kinds[row], (PLACES, kinds.shape[1]))
    if move.kinds is not None:
        kinds = xp.where(move.kinds[:, None] < 0, kinds, move.kinds[:, None])
    return xp.concatenate([places, kinds], -1), free[first]
