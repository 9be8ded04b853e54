"""The next layout to try, from the history. It works on the site moved to the origin."""

import functools
import itertools
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxsets.core.blas import threads_for
from jaxsets.core.numerics import floating_type
from jaxsets.core.sets import PointSet
from jaxsets.gp import Model
from jaxsets.gp.observations import check_kernel_for_gp
from jaxsets.kernels import for_layouts
from jaxsets.layout import maximize
from jaxsets.pairwise import Kernel
from jaxsets.pareto import undominated
from jaxsets.sites import Site
from jaxsets.study.criteria import Criterion, acquisition, compiled_acquisition, criterion
from jaxsets.study.history import History
from jaxsets.study.matching import separation
from jaxsets.study.mutations import Mutations
from jaxsets.study.outliers import outliers
from jaxsets.study.surrogate import LayoutCache, Surrogate, modelled_rows
from jaxsets.study.trials import Trial

# Random layouts are drawn this many at a time.
DESIGN_BATCH = 64
# The surrogate takes over once this many runs are told.
FIRST_TRIALS = 16
CANDIDATES_PER_START, LATTICES_PER_START = 12, 32
RELOCATIONS, JITTERS, LATTICES = 2, 1, 2
STEPS = 30
# Each ask draws its first step, as a share of the distance between points, and its exploration.
STEP_RANGE = (0.015, 0.3)
EXPLORATION = (1.0, 0.3, 0.1)
# A layout this near to an earlier one, as a share of the site's size, would only repeat it.
REPEAT = 2e-3
WANTED_CHANCE = 0.75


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
        self.site, self.centre = site.translated(-site.centre), site.centre
        self.counts, self.seed, self.signs = counts, seed, signs
        self.kernel = for_layouts(self.site) if kernel is None else kernel
        check_kernel_for_gp(self.kernel)
        # A kernel of the user's may hold positions, so it sees the user's coordinates.
        self.origin = np.zeros_like(self.centre) if kernel is None else self.centre
        if kernel is not None:
            site.frame(floating_type())  # Refuses coordinates that the type is too coarse for.
        self._designs: dict[int, list[np.ndarray]] = {}
        # An impossible count is refused now, and not after the first runs.
        self._design(0)

    def propose(self, history: History) -> np.ndarray:
        """The layout for the next ask."""
        number = history.next_ask
        if len(history.trials) < FIRST_TRIALS:
            return self._design(number) + self.centre
        with threads_for(len(history.trials)):
            return self._modelled(history, number)

    def _modelled(self, history: History, number: int) -> np.ndarray:
        layouts, values, worked = self._observations(history.trials)
        if np.count_nonzero(known := ~np.isnan(values[:, 0])) < 2:
            return self._design(number) + self.centre
        pending = [layout - self.centre for layout in history.pending.values()]
        rng = np.random.default_rng([self.seed, number])
        exploration = float(rng.choice(EXPLORATION))
        pairs = zip(self._surrogates, values.T, strict=False)
        models = [surrogate.model(layouts, y, pending) for surrogate, y in pairs]
        means = np.stack([_fitted_means(model) for model in models], 1)
        rows = modelled_rows(np.r_[np.where(known, 0, np.nan), np.zeros(len(pending))])
        feasible = np.r_[history.feasible, np.ones(len(pending), bool)][rows]
        if feasible.any():
            rows, means = rows[feasible], means[feasible]
        # With no feasible trial, any layout is an improvement, and the starts are repaired ones.
        incumbents = means if feasible.any() else means.min(0, keepdims=True)
        goal = criterion(models, incumbents, exploration)
        if not worked.all():
            goal = goal._replace(success=self._success(layouts, worked))
        tried = layouts + pending
        candidates = self._starts(rng, [tried[row] for row in rows], means, goal)
        starts, repaired = self.site.attempt(candidates)
        # On a site that is nearly full, only the sampler may find room.
        if not np.asarray(repaired).any():
            return self._design(number) + self.centre
        low, high = np.log(STEP_RANGE)
        step = self._mutations.pitch * np.exp(rng.uniform(low, high))
        result = maximize(
            acquisition,
            starts,
            self.site,
            args=(goal, self.origin),
            steps=STEPS,
            step_size=float(step),
        )
        reached, scores = result.layouts.unpad(), np.asarray(result.values)
        for start in np.argsort(-scores)[: np.count_nonzero(~np.isnan(scores))]:
            if not self._repeats(reached[start], tried):
                return reached[start].astype(np.float64) + self.centre
        return self._design(number) + self.centre

    def predict(self, trials: Sequence[Trial], layouts: list[np.ndarray]) -> tuple[np.ndarray, ...]:
        """Means and variances as ``[layouts, objectives]``, in the user's units."""
        if not layouts:
            return (np.zeros((0, len(self.signs))),) * 2
        tried, values, _ = self._observations(trials)
        batch, columns = self._cache.seen([layout - self.centre for layout in layouts]), []
        for surrogate, y, sign in zip(self._surrogates, values.T, self.signs, strict=False):
            mean, variance = np.array(surrogate.model(tried, y, []).predict(batch), np.float64)
            _, shift, spread = surrogate.fit(tried, y)
            with np.errstate(over="ignore"):
                columns.append([sign * (shift + spread * mean), spread * (spread * variance)])
        return tuple(np.stack(columns, -1))

    def recommend(self, trials: Sequence[Trial], rows: list[int]) -> Trial:
        """The trial in these rows that is rated best in the first objective."""
        _, values, worked = self._observations(trials)
        predicted = self.predict(trials, [trials[row].layout for row in rows])[0][:, 0]
        told = [np.ravel(trials[row].value)[0] for row in rows]
        # Noise cannot explain an outlier, so it is taken at its word.
        ratings = self.signs[0] * np.where(np.isnan(values[rows, 0]), told, predicted)
        return trials[rows[np.lexsort((-ratings, ~worked[rows]))[0]]]

    def _observations(
        self, trials: Sequence[Trial]
    ) -> tuple[list[np.ndarray], Float[np.ndarray, "n k"], Bool[np.ndarray, "n"]]:
        """Centred layouts, values to maximise, and which runs gave neither NaN nor a penalty.

        The values are NaN throughout for a failed run, and for one with an outlier.
        """
        values = self.signs * np.array([trial.value for trial in trials]).reshape(len(trials), -1)
        finite = np.isfinite(values).all(1)
        values[~finite] = np.nan
        penalized, too_good = np.any([outliers(y) for y in values.T], 0)
        # If each run has an outlier in some objective, they are all that there is to model.
        if (finite & ~penalized & ~too_good).any():
            values[penalized | too_good] = np.nan
        return [trial.layout - self.centre for trial in trials], values, finite & ~penalized

    def _success(
        self, layouts: list[np.ndarray], worked: Bool[np.ndarray, "n"]
    ) -> tuple[Model, np.ndarray]:
        """A model of the chance that a run works, and the least chance that will do."""
        _, shift, spread = self._surrogates[-1].fit(layouts, 1.0 * worked)
        model = self._surrogates[-1].model(layouts, 1.0 * worked, [])
        units = np.array(
            [shift + spread * model.prior_mean, spread * model.scale], model.sets.dtype
        )
        model = model.replace(prior_mean=units[0], scale=units[1])
        # Where runs fail at random, no layout is much safer than those that worked.
        chances = _fitted_means(model)[worked[modelled_rows(1.0 * worked)]]
        wanted = min(WANTED_CHANCE, np.quantile(chances, 0.25)) if len(chances) else WANTED_CHANCE
        return model, np.asarray(wanted, units.dtype)

    def _starts(
        self, rng: np.random.Generator, tried: list[np.ndarray], means: np.ndarray, goal: Criterion
    ) -> PointSet:
        """The most promising candidate of each group: changes to good layouts, and lattices."""
        if means.shape[1] == 1:
            ranked = np.argsort(-means[:, 0])
            ranked = ranked[np.minimum(rng.geometric(0.3, RELOCATIONS + JITTERS), len(ranked)) - 1]
        else:
            ranked = rng.choice(np.flatnonzero(undominated(means)), RELOCATIONS + JITTERS)
        mutations, size = self._mutations, CANDIDATES_PER_START
        parents = [mutations.resized(rng, tried[row]) for row in ranked]
        groups = [mutations.relocated(rng, parent, size) for parent in parents[:RELOCATIONS]]
        groups += [[mutations.jittered(rng, p) for _ in range(size)] for p in parents[RELOCATIONS:]]
        for _ in range(LATTICES):
            n = int(rng.integers(*self.counts, endpoint=True))
            groups.append(mutations.lattices(rng, n, LATTICES_PER_START))
        candidates = self._cache.batch([layout for group in groups for layout in group])
        scores = np.nan_to_num(compiled_acquisition(candidates, goal, self.origin), nan=-np.inf)
        ends = np.cumsum([0, *map(len, groups)])
        return candidates[np.array([i + scores[i:j].argmax() for i, j in itertools.pairwise(ends)])]

    def _repeats(self, layout: np.ndarray, earlier: list[np.ndarray]) -> bool:
        limit = REPEAT * self.site.size
        alike = [other for other in earlier if other.shape == layout.shape]
        # Only layouts with nearly the same mean can be near.
        shifts = np.abs(np.reshape(alike, (-1, *layout.shape)).mean(1) - layout.mean(0)).max(1)
        return any(separation(layout, alike[i]) < limit for i in np.flatnonzero(shifts < limit))

    def _design(self, number: int) -> np.ndarray:
        batch, row = divmod(number, DESIGN_BATCH)
        if batch not in self._designs:
            seed = np.random.default_rng([self.seed, 0, batch + 2]).integers(2**31)
            drawn = self.site.sample(jax.random.key(seed), DESIGN_BATCH, self.counts)
            self._designs[batch] = [layout.astype(np.float64) for layout in drawn.unpad()]
        return self._designs[batch][row]

    @functools.cached_property
    def _mutations(self) -> Mutations:
        return Mutations(self.site, self.counts)

    @functools.cached_property
    def _cache(self) -> LayoutCache:
        # Scales come from random layouts, which unlike the trials are always spread out.
        kernel = self.kernel.initialize([layout + self.origin for layout in self._designs[0]])
        return LayoutCache(kernel, self.origin, self.counts[1])

    @functools.cached_property
    def _surrogates(self) -> list[Surrogate]:
        """One for each objective, and a last for whether a run succeeds."""
        return [Surrogate(self._cache) for _ in range(len(self.signs) + 1)]


def _fitted_means(model: Model) -> np.ndarray:
    """The posterior mean at each layout that the model has a value for."""
    residuals, noise, alpha = map(np.asarray, (model.residuals, model.relative_noise, model.alpha))
    present = np.isfinite(noise)
    fitted = residuals[present] - noise[present] * alpha[present]
    return float(model.prior_mean) + float(model.scale) * fitted
