"""The next layout to try, from the history. It works on the site moved to the origin."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from jaxsets.core.blas import threads_for
from jaxsets.core.numerics import floating_type
from jaxsets.sites.framing import TOLERANCE
from jaxsets.study.history import History
from jaxsets.study.model import Surrogate
from jaxsets.study.observations import Observations
from jaxsets.study.opening import Opening
from jaxsets.study.permits import Permits
from jaxsets.study.search import Effort
from jaxsets.study.settings import Settings
from jaxsets.study.surrogates import Surrogates
from jaxsets.study.trials import Layout, Trial

# The surrogate takes over once it has so many runs, and so many numbers from them. A range of
# counts needs one more run.
FIRST_RUNS, FIRST_NUMBERS, FIRST_WITH_KERNEL = 2, 4, 8
#: Each ask draws one of these factors on the surrogates' deviations.
DARING, BOLD = (1.0, 0.5, 0.2), 2.0
#: The chance that a search starts from the best trial, and else from the next best, and so on.
BEST_PARENT = 0.6
# A layout this near to an earlier one, as a share of the site's size, would only repeat it.
REPEAT = 2e-3
# After many runs about one optimum, a model knows little else. So this share of the later asks
# prefers a layout unlike its start, as every ask prefers one unlike those that are pending. That
# is a layout with a point that is so many pitches from all of theirs.
RUNS_TO_ROAM, ROAMING, NEAR = 40, 0.4, 0.3
#: The cheap simulator runs until each of its quantities has given so many numbers, within limits.
CHEAP_NUMBERS, FEWEST_CHEAP_RUNS, MOST_CHEAP_RUNS = 600, 10, 200
#: Its layouts are numbered from here. The first so many are those of an opening, the rest random.
FIRST_CHEAP, OPENING_CHEAP = 2**31, 32


class Advisor:
    """Its answers are functions of their arguments. It holds nothing but caches."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.space, self.origin = settings, settings.space, settings.space.origin
        if settings.kernel is not None:
            self.space.site.frame(floating_type())  # Refuses coordinates too coarse for the type.
        self._opening = Opening(self.space.centred(), settings.seed)
        self._permits = Permits(settings.formulas, self._opening, self.space)
        # With the number of cheap runs that guide them.
        self._surrogates = 0, Surrogates(settings, self._permits)

    def propose(self, history: History, salt: int = 0) -> Layout:
        """The layout for the next ask. Each ``salt`` gives another."""
        tried = [*(trial.layout for trial in history.trials), *history.pending.values()]
        number, start, repeat = history.next_ask + salt, self.space.start, None
        # A start may touch the limits, and rows that stay where they are go on touching them.
        tolerance = 0 if start is None or not self.space.fault(start, 0) else None
        with threads_for(len(tried) if self.settings.kernel is not None else 0):
            for layout in map(self._in_place, self._candidates(history, tried, number)):
                if not self.space.fault(layout, tolerance) and self._permits.allow(layout):
                    if not self.repeats(layout, tried):
                        return layout
                    repeat = layout
        if self.settings.formulas.limits and repeat is not None:
            return repeat
        rng = np.random.default_rng([self.settings.seed, number, 3])
        others = map(self._in_place, self._permits.near(self._opening.random(number), rng))
        return next(filter(self._permits.allow, others))

    def for_cheap(self, history: History) -> Layout | None:
        """The next layout for the cheap simulator, unless it has run enough."""
        if self.settings.cheap is None or (done := len(history.cheap)) >= MOST_CHEAP_RUNS:
            return None
        worked = [trial for trial in history.cheap if not trial.failed]
        by_points = [t for t in worked if t.per_point is not None and t.constraints is None]
        numbers = sum(len(t.layout) for t in by_points) if len(self.settings.signs) == 1 else 0
        if len(worked) >= FEWEST_CHEAP_RUNS and numbers >= CHEAP_NUMBERS:
            return None
        is_opening = done < OPENING_CHEAP and (self.space.start is None or done % 2 == 0)
        draw = self._opening.layout if is_opening else self._opening.random
        return self._in_place(draw(FIRST_CHEAP + done))

    def model(self, history: History) -> Surrogate:
        """Of the objectives, as the user has them."""
        return self._guided(history).model(Observations.of(history.trials, self.settings))

    def recommend(self, history: History, rows: list[int]) -> Trial:
        """The trial in these rows that is rated best in the first objective."""
        seen, trials = Observations.of(history.trials, self.settings), history.trials
        means = self._guided(history).model(seen).predict([trials[row].layout for row in rows]).mean
        predicted = np.reshape(means, (len(rows), -1))[:, 0]
        told = [np.ravel(trials[row].value)[0] for row in rows]
        # Noise cannot explain an outlier, so it is taken at its word.
        ratings = self.settings.signs[0] * np.where(np.isnan(seen.values[rows, 0]), told, predicted)
        return trials[rows[np.lexsort((-ratings, ~seen.worked[rows]))[0]]]

    def repeats(self, layout: Layout, earlier: Sequence[Layout]) -> bool:
        """Whether a run of this layout would teach nothing new."""
        limit = REPEAT * self.space.size
        alike = [other for other in earlier if other.shape == layout.shape]
        means = self.space.positions(np.reshape(alike, (-1, *layout.shape))).mean(1)
        # Only layouts with nearly the same mean can be near.
        shifts = np.abs(means - self.space.positions(layout).mean(0)).max(1)
        near = np.flatnonzero(shifts < limit)
        return any(self.space.separation(layout, alike[i]) < limit for i in near)

    def _candidates(
        self, history: History, tried: list[Layout], number: int
    ) -> Iterator[np.ndarray]:
        """Centred, and the most promising first."""
        seen, (low, high) = Observations.of(history.trials, self.settings), self.space.counts
        rng, surrogates = np.random.default_rng([self.settings.seed, number]), self._guided(history)
        if (start := self.space.start) is not None:
            if not history.asked and not self._permits.allow(start):
                yield next(self._permits.near(start - self.origin, rng))
            if all(self.space.separation(x, start) > self.space.match_tolerance(x) for x in tried):
                yield start - self.origin
        first = FIRST_RUNS + (low < high) if self.settings.kernel is None else FIRST_WITH_KERNEL
        pending = [layout - self.origin for layout in history.pending.values()]
        if len(seen.modelled) >= first and seen.numbers >= FIRST_NUMBERS:
            yield from self._searched(surrogates, seen, pending, number, rng)
        # Every other layout of an opening is the cheap simulator's choice. The rest test it.
        elif surrogates.of_cheap and surrogates.cheap and number % 2 == (start is not None):
            yield from self._searched(surrogates.of_cheap, surrogates.cheap, pending, number, rng)
        yield from self._permits.near(self._opening.layout(number), rng)

    def _searched(
        self,
        surrogates: Surrogates,
        seen: Observations,
        pending: list[np.ndarray],
        number: int,
        rng: np.random.Generator,
    ) -> Iterator[np.ndarray]:
        search, runs = self._opening.search, len(seen.modelled)
        numbers = max(seen.numbers, surrogates.cheap.numbers if surrogates.cheap else 0)
        sizes = self.space.counts[1], len(self.space.site.fixed), runs, numbers
        effort = Effort.of(*sizes, traced=self.settings.kernel is not None)
        # If the surrogates find only what was tried, they get a second and bolder chance.
        for daring in (float(rng.choice(DARING)), BOLD):
            goal, ranks = surrogates.goal(seen, pending, rng, daring)
            start = self._parent(seen, ranks, number, rng)
            found = search.candidates(goal, start, rng, effort)
            avoided = pending + [start] * (runs >= RUNS_TO_ROAM and rng.random() < ROAMING)
            near = NEAR * search.pitch
            yield from sorted(
                found, key=lambda x: any(self.space.separation(x, y) < near for y in avoided)
            )

    def _parent(
        self, seen: Observations, ranks: np.ndarray, number: int, rng: np.random.Generator
    ) -> np.ndarray:
        """One of the best feasible trials, or else of those that are nearest to being so."""
        space, rows = self._opening.space, seen.modelled[np.lexsort((-ranks, seen.excesses()))]
        ranked = (seen.layouts[row] for row in rows if seen.feasible[row])
        if not seen.feasible[rows].any():
            ranked = (seen.layouts[row] for row in rows if not space.fault(seen.layouts[row]))
        best = list(itertools.islice(ranked, rng.geometric(BEST_PARENT)))
        return best[-1] if best else self._opening.random(number)

    def _guided(self, history: History) -> Surrogates:
        if self._surrogates[0] != len(history.cheap):
            cheap = Observations.of(history.cheap, self.settings)
            guide = cheap if len(cheap.modelled) >= FEWEST_CHEAP_RUNS else None
            self._surrogates = len(history.cheap), Surrogates(self.settings, self._permits, guide)
        return self._surrogates[1]

    def _in_place(self, centred: np.ndarray) -> Layout:
        """In the user's coordinates. Rows of the start that have not moved get all their digits."""
        layout, start = centred.astype(np.float64) + self.origin, self.space.start
        if start is not None and start.shape == layout.shape:
            here, there = self.space.positions(layout), self.space.positions(start)
            still = np.linalg.norm(here - there, axis=1) < 2 * TOLERANCE * self.space.site.size
            here[still] = there[still]
        return layout
