"""The next layout to try, from the history. It works on the site moved to the origin."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from jaxsets.core.blas import threads_for
from jaxsets.core.numerics import floating_type
from jaxsets.gp.observations import check_kernel_for_gp
from jaxsets.pairwise import Kernel
from jaxsets.sites import Site
from jaxsets.study.history import History
from jaxsets.study.matching import separation
from jaxsets.study.observations import Observations
from jaxsets.study.opening import Opening
from jaxsets.study.search import Effort, Search
from jaxsets.study.surrogates import Surrogates
from jaxsets.study.trials import Trial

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


class Advisor:
    """Its answers are functions of their arguments. It holds nothing but caches."""

    def __init__(
        self,
        site: Site,
        counts: tuple[int, int],
        kernel: Kernel | None,
        seed: int,
        signs: np.ndarray,
    ) -> None:
        self.given, self.site, self.centre = site, site.translated(-site.centre), site.centre
        self.counts, self.kernel, self.seed, self.signs = counts, kernel, seed, signs
        if kernel is not None:
            check_kernel_for_gp(kernel)
            site.frame(floating_type())  # Refuses coordinates that the type is too coarse for.
        self._opening = Opening(self.site, counts, seed)
        self._surrogates = Surrogates(kernel, self._opening, self.centre)

    def propose(self, history: History) -> np.ndarray:
        """The layout for the next ask."""
        tried = [*(trial.layout for trial in history.trials), *history.pending.values()]
        with threads_for(len(tried) if self.kernel is not None else 0):
            for candidate in self._candidates(history):
                layout = candidate.astype(np.float64) + self.centre
                if self.given.feasible(layout, 0) and not self._repeats(layout, tried):
                    return layout
        return self._opening.random(history.next_ask) + self.centre

    def predict(self, trials: Sequence[Trial], layouts: list[np.ndarray]) -> tuple[np.ndarray, ...]:
        """Means and variances as ``[layouts, objectives]``, in the user's units."""
        if not layouts:
            return (np.zeros((0, len(self.signs))),) * 2
        seen, centred = self._seen(trials), [layout - self.centre for layout in layouts]
        found = [self._surrogates.predict(seen, k, centred) for k in range(len(self.signs))]
        means, variances = np.stack(found, -1)
        return self.signs * means, variances

    def recommend(self, trials: Sequence[Trial], rows: list[int]) -> Trial:
        """The trial in these rows that is rated best in the first objective."""
        seen = self._seen(trials)
        predicted = self.predict(trials, [trials[row].layout for row in rows])[0][:, 0]
        told = [np.ravel(trials[row].value)[0] for row in rows]
        # Noise cannot explain an outlier, so it is taken at its word.
        ratings = self.signs[0] * np.where(np.isnan(seen.values[rows, 0]), told, predicted)
        return trials[rows[np.lexsort((-ratings, ~seen.worked[rows]))[0]]]

    def _candidates(self, history: History) -> Iterator[np.ndarray]:
        """The most promising first."""
        seen, number = self._seen(history.trials), history.next_ask
        runs, has_kernel = len(seen.modelled), self.kernel is not None
        first = FIRST_WITH_KERNEL if has_kernel else FIRST_RUNS + (self.counts[0] < self.counts[1])
        if runs >= first and seen.numbers >= FIRST_NUMBERS:
            rng = np.random.default_rng([self.seed, number])
            effort = Effort.of(self.counts[1], len(self.site.fixed), runs, seen.numbers, has_kernel)
            # If the surrogates find only what was tried, they get a second and bolder chance.
            for daring in (float(rng.choice(DARING)), BOLD):
                goal, ranks = self._surrogates.goal(history, seen, rng, daring)
                best = [
                    row for row in seen.modelled[np.argsort(-ranks)] if history.trials[row].feasible
                ]
                parent = best[min(rng.geometric(BEST_PARENT), len(best)) - 1] if best else None
                start = self._opening.random(number) if parent is None else seen.layouts[parent]
                found = self._search.candidates(goal, start, rng, effort)
                avoided = [layout - self.centre for layout in history.pending.values()]
                if runs >= RUNS_TO_ROAM and rng.random() < ROAMING:
                    avoided.append(start)
                near = NEAR * self._search.pitch
                yield from sorted(
                    found, key=lambda x: any(separation(x, y) < near for y in avoided)
                )
        yield self._opening.layout(number)

    def _seen(self, trials: Sequence[Trial]) -> Observations:
        return Observations.of(trials, self.centre, self.signs)

    def _repeats(self, layout: np.ndarray, earlier: list[np.ndarray]) -> bool:
        limit = REPEAT * self.site.size
        alike = [other for other in earlier if other.shape == layout.shape]
        # Only layouts with nearly the same mean can be near.
        shifts = np.abs(np.reshape(alike, (-1, *layout.shape)).mean(1) - layout.mean(0)).max(1)
        return any(separation(layout, alike[i]) < limit for i in np.flatnonzero(shifts < limit))

    @functools.cached_property
    def _search(self) -> Search:
        return Search(self.site, self.counts)
