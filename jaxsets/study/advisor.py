"""The next layout to try, from the history. It works on the site moved to the origin."""

import functools
import itertools

import jax
import numpy as np
from jaxtyping import Float

from jaxsets import layout as climbing
from jaxsets.gp import Model
from jaxsets.gp.observations import check_kernel_for_gp
from jaxsets.kernels import for_layouts
from jaxsets.numerics import floating_type
from jaxsets.pairwise import Kernel
from jaxsets.pareto import undominated
from jaxsets.sets import PointSet
from jaxsets.sites import Site
from jaxsets.study.criteria import Criterion, compiled_worth, criterion, worth
from jaxsets.study.moves import Moves
from jaxsets.study.surrogate import Archive, Surrogate
from jaxsets.study.trials import Trial, separation

# Random layouts are drawn this many at a time.
DESIGN_BATCH = 64
# The surrogate takes over once this many runs are told.
FIRST_TRIALS = 16
CANDIDATES_PER_START, LATTICES_PER_START = 12, 32
RELOCATIONS, JITTERS, LATTICES = 2, 1, 2
STEPS = 30
# Each ask draws its first step, as a share of the distance between points, and its boldness.
STEP_RANGE = (0.015, 0.3)
BOLDNESS = (1.0, 0.3, 0.1)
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

    def propose(self, trials: list[Trial], pending: list[np.ndarray], number: int) -> np.ndarray:
        """The layout for the ask of this number."""
        if sum(not trial.failed for trial in trials) < 2 or len(trials) < FIRST_TRIALS:
            return self._design(number) + self.centre
        layouts, values = self._history(trials)
        waiting = [layout - self.centre for layout in pending]
        rng = np.random.default_rng([self.seed, number])
        goal, means = self._criterion(layouts, values, waiting, float(rng.choice(BOLDNESS)))
        tried = [layouts[i] for i in np.flatnonzero(~np.isnan(values[:, 0]))] + waiting
        starts, repaired = self.site.attempt(self._starts(rng, tried, means, goal))
        # On a site that is nearly full, only the sampler may find room.
        if not np.asarray(repaired).any():
            return self._design(number) + self.centre
        step = self._moves.pitch * np.exp(rng.uniform(*np.log(STEP_RANGE)))
        result = climbing.maximize(
            worth, starts, self.site, args=(goal, self.origin), steps=STEPS, step_size=float(step)
        )
        reached, scores = result.layouts.unpad(), np.asarray(result.values)
        for start in np.argsort(-scores)[: np.count_nonzero(~np.isnan(scores))]:
            if not self._repeats(reached[start], layouts + waiting):
                return reached[start].astype(np.float64) + self.centre
        return self._design(number) + self.centre

    def predict(self, trials: list[Trial], layouts: list[np.ndarray]) -> tuple[np.ndarray, ...]:
        """Means and variances as ``[layouts, objectives]``, in the user's units."""
        if not layouts:
            return (np.zeros((0, len(self.signs))),) * 2
        tried, values = self._history(trials)
        batch, columns = self._archive.seen([layout - self.centre for layout in layouts]), []
        for surrogate, y, sign in zip(self._surrogates, values.T, self.signs, strict=False):
            mean, variance = np.array(surrogate.model(tried, y, []).predict(batch), np.float64)
            _, shift, spread = surrogate.fit(tried, y)
            columns.append([sign * (shift + spread * mean), spread**2 * variance])
        return tuple(np.stack(columns, -1))

    def _history(self, trials: list[Trial]) -> tuple[list[np.ndarray], Float[np.ndarray, "n k"]]:
        """Centred layouts, and values to maximise that are NaN throughout for a failed run."""
        values = self.signs * np.array([trial.value for trial in trials]).reshape(len(trials), -1)
        values[~np.isfinite(values).all(1)] = np.nan
        return [trial.layout - self.centre for trial in trials], values

    def _criterion(
        self,
        layouts: list[np.ndarray],
        values: np.ndarray,
        waiting: list[np.ndarray],
        boldness: float,
    ) -> tuple[Criterion, np.ndarray]:
        pairs = zip(self._surrogates, values.T, strict=False)
        models = [surrogate.model(layouts, y, waiting) for surrogate, y in pairs]
        means = np.stack([_fitted_means(model) for model in models], 1)
        goal = criterion(models, means, boldness)
        if (worked := ~np.isnan(values[:, 0])).all():
            return goal, means
        _, shift, spread = self._surrogates[-1].fit(layouts, 1.0 * worked)
        model = self._surrogates[-1].model(layouts, 1.0 * worked, [])
        units = np.array(
            [shift + spread * model.prior_mean, spread * model.scale], model.sets.dtype
        )
        model = model.replace(prior_mean=units[0], scale=units[1])
        # Where runs fail at random, no layout is much safer than those that worked.
        wanted = min(WANTED_CHANCE, np.quantile(_fitted_means(model)[worked], 0.25))
        success = model, np.asarray(wanted, units.dtype)
        return goal._replace(success=success), means

    def _starts(
        self, rng: np.random.Generator, tried: list[np.ndarray], means: np.ndarray, goal: Criterion
    ) -> PointSet:
        """The most promising candidate of each group: changes to good layouts, and lattices."""
        if means.shape[1] == 1:
            leaders = np.argsort(-means[:, 0])
            leaders = leaders[
                np.minimum(rng.geometric(0.3, RELOCATIONS + JITTERS), len(leaders)) - 1
            ]
        else:
            leaders = rng.choice(np.flatnonzero(undominated(means)), RELOCATIONS + JITTERS)
        moves, size = self._moves, CANDIDATES_PER_START
        parents = [moves.resized(rng, tried[row]) for row in leaders]
        groups = [moves.relocated(rng, parent, size) for parent in parents[:RELOCATIONS]]
        groups += [[moves.jittered(rng, p) for _ in range(size)] for p in parents[RELOCATIONS:]]
        for _ in range(LATTICES):
            n = int(rng.integers(*self.counts, endpoint=True))
            groups.append(moves.lattices(rng, n, LATTICES_PER_START))
        candidates = self._archive.batch([layout for group in groups for layout in group])
        scores = np.nan_to_num(compiled_worth(candidates, goal, self.origin), nan=-np.inf)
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
    def _moves(self) -> Moves:
        return Moves(self.site, self.counts)

    @functools.cached_property
    def _archive(self) -> Archive:
        # Scales come from random layouts, which unlike the trials are always spread out.
        kernel = self.kernel.initialize([layout + self.origin for layout in self._designs[0]])
        return Archive(kernel, self.origin, self.counts[1])

    @functools.cached_property
    def _surrogates(self) -> list[Surrogate]:
        """One for each objective, and a last for whether a run succeeds."""
        return [Surrogate(self._archive) for _ in range(len(self.signs) + 1)]


def _fitted_means(model: Model) -> np.ndarray:
    """The posterior mean at each layout that the model has a value for."""
    residuals, noise, alpha = map(np.asarray, (model.residuals, model.relative_noise, model.alpha))
    present = np.isfinite(noise)
    fitted = residuals[present] - noise[present] * alpha[present]
    return float(model.prior_mean) + float(model.scale) * fitted
