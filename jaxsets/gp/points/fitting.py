"""Fit the weights of the model of points, by Gauss-Newton steps between steps on the evidence."""

import functools
from collections.abc import Sequence

import jax
import numpy as np

from jaxsets.core.numerics import floating_type
from jaxsets.core.sets import PointSet
from jaxsets.gp.points import terms
from jaxsets.gp.points.basis import ANCHORS, Basis, basis_for
from jaxsets.gp.points.evidence import Guide, Regression, Rows, condensed
from jaxsets.gp.points.model import Part
from jaxsets.gp.points.priors import prior_for
from jaxsets.gp.points.runs import Run, Units, thinned
from jaxsets.gp.points.slopes import Slopes, slopes
from jaxsets.gp.points.tally import Surface
from jaxsets.gp.points.terms import SHAPES, Weights
from jaxsets.sites import Site

FIRST_STEPS, LATER_STEPS = 12, 3
# A fit ends when a step gains less than this in the log posterior, for each row or in all.
GAIN_PER_ROW, GAIN = 1e-3, 0.1
# Between those steps the variances take a few, and with few rows more, until they move this little.
TUNED_ROWS, SETTLED = 400, 0.05
# The longest step of a shadow's shape, whose weights are mostly logarithms.
LONGEST_STEP = 0.6
# The rounding of a point's value in float32, in units of the values' spread.
LEAST_NOISE = 2e-5
ANCHOR_JITTER = 1e-4
# Shapes and variances are fitted to the runs that have so many pairs of points, within limits.
PAIRS_TO_FIT, FEWEST_RUNS, MOST_RUNS = 500_000, 8, 128
#: The posterior holds so many totals, and so many values of points.
MOST_TOTALS, MOST_POINTS = 384, 4096
#: The terms of a guide that are trusted or doubted together, and the deviation of their factor.
GUIDED, DISTRUST = (("field", "local", "kinds"), ("pairs", "rose")), 0.5


class Learner:
    """What all fits share that are for one site and about one number of points."""

    def __init__(self, site: Site, n: int, kinds: int = 0) -> None:
        self.origin, pairs = np.r_[site.centre, [0] * bool(kinds)], n * (n + len(site.fixed))
        self.most_runs = int(np.clip(PAIRS_TO_FIT // pairs, FEWEST_RUNS, MOST_RUNS))
        self.dtype, basis = floating_type(), basis_for(site, n)
        self.prior, self._zeros = prior_for(basis, n, kinds)
        self.basis: Basis = self.stored(basis)
        sizes = [part.size for part in self._zeros]
        self._ends = np.cumsum(sizes)
        self._names = np.repeat(Weights._fields, sizes)
        self.is_shape = np.isin(self._names, SHAPES)

    def stored[Tree](self, tree: Tree) -> Tree:
        """In NumPy, with JAX's floating type."""
        return jax.tree.map(lambda leaf: np.asarray(leaf, self.dtype), tree)

    def named(self, weights: np.ndarray) -> Weights:
        parts = zip(np.split(weights, self._ends), self._zeros, strict=False)
        return Weights(*(part.reshape(zero.shape) for part, zero in parts))

    def local(self, layout: np.ndarray) -> PointSet:
        """In the basis's coordinates."""
        present = np.ones(len(layout), self.dtype)
        return self.basis.local(PointSet.unchecked(layout - self.origin, present))

    def fit(self, runs: Sequence[Run], last: Fit | None = None, like: Surface | None = None) -> Fit:
        """The most probable weights and variances, starting from an earlier fit's.

        The prior is centred on ``like``, which a rougher simulator may have taught.
        """
        runs = _thinned(runs, self.most_runs)
        units, basis = Units.of(runs), self._anchored(runs)
        guide = Guide.none(len(self.is_shape)) if like is None else self._guide(like, runs)
        weights, tuning = guide.mean, np.zeros(self.prior.effects.shape[1])
        if last is not None:
            ratio = np.clip(last.units.spread / units.spread, 0.1, 10)
            weights, tuning = last.weights * np.where(self.is_shape, 1, ratio), last.tuning
        fit = Fit(self, basis, units, guide, weights, tuning)
        rows = fit.rows(runs)
        stalls = 0
        for step in range(FIRST_STEPS if last is None else LATER_STEPS):
            fit.tune(rows)
            (here, misfit), aim = fit.held(rows), fit.regression(rows).mean
            share = LONGEST_STEP / max(np.abs(aim - here)[self.is_shape].max(), LONGEST_STEP)
            # The slopes in the shapes depend on the other weights, so even no step renews them.
            for length in (share, share / 4, 0) if step else (0,):
                fit = Fit(self, basis, units, guide, here + length * (aim - here), fit.tuning)
                if (gain := misfit - fit.held(rows := fit.rows(runs))[1]) > 0:
                    break
            small = gain < GAIN + GAIN_PER_ROW * (len(rows.targets) + rows.blank)
            if (stalls := stalls + 1 if small else 0) == 2:
                break
        fit.tune(rows)
        return fit

    def _guide(self, like: Surface, runs: Sequence[Run]) -> Guide:
        """Scaled to vary over these runs as much as their values do, whatever the units."""

        def foreseen(run: Run) -> Run:
            values = np.array(slopes(like.basis, like.weights, self.local(run.layout))[0], float)
            return Run(run.layout, values.sum(), None if run.per_point is None else values)

        spread = max(Units.of(list(map(foreseen, runs))).spread, 1e-2)
        weights = np.concatenate(like.weights, None) * np.where(self.is_shape, 1, 1 / spread)
        # Those belong to other anchors.
        weights[self._names == "whole"] = 0
        groups = np.transpose([np.isin(self._names, group) for group in GUIDED])
        return Guide(weights, DISTRUST * weights[:, None] * groups)

    def _anchored(self, runs: Sequence[Run]) -> Basis:
        """With the last runs as anchors. In a search, those are where precision matters."""
        features = (
            terms.field_features(self.basis, self.local(r.layout).points) for r in runs[-ANCHORS:]
        )
        found = np.array([terms.density_of(self.basis, part).sum(0) for part in features], float)
        count, jitter = len(found), ANCHOR_JITTER * np.eye(len(found))
        correlations = np.array(terms.likeness(found, found))
        anchors, whitening = (
            np.zeros(self.basis.anchors.shape),
            np.zeros(self.basis.whitening.shape),
        )
        anchors[:count] = found
        whitening[:, :count, :count] = np.linalg.inv(np.linalg.cholesky(correlations + jitter)).mT
        return self.basis._replace(anchors=self.stored(anchors), whitening=self.stored(whitening))


class Fit:
    """The model, made linear about some weights. Runs that came later can join at little cost."""

    def __init__(
        self,
        learner: Learner,
        basis: Basis,
        units: Units,
        guide: Guide,
        weights: np.ndarray,
        tuning: np.ndarray,
    ) -> None:
        self.learner, self.basis, self.units, self.tuning = learner, basis, units, tuning
        self.guide, self.weights = guide, weights.astype(learner.dtype).astype(float)
        self._known: dict[tuple[bytes, bool], Slopes] = {}

    def rows(self, runs: Sequence[Run]) -> Rows:
        """A row for each run's total, and rows for how its points differ from their mean."""
        runs = _within_limits(runs)
        found = [self._slopes(run.layout, run.per_point is not None) for run in runs]
        offset, shift, spread = self.units
        counts = np.array([len(run.layout) for run in runs])
        totals = _standard([run.total for run in runs], offset + shift * counts, spread)
        design = np.array([part.slopes.sum(0) for part in found])
        targets = totals - [part.values.sum() for part in found]
        # What fits the usual runs may miss an odd one by a share of its oddness.
        oddness = (totals - np.median(totals)) ** 2
        unanchored = [part.unanchored for part in found]
        sources = np.column_stack([0 * counts, counts, oddness, unanchored])
        floor, blank = LEAST_NOISE**2 * np.maximum(counts, 1), 0
        detailed = [
            np.column_stack([part.slopes, _standard(run.per_point, shift, spread) - part.values])
            for run, part in zip(runs, found, strict=True)
            if run.per_point is not None and len(run.layout) > 1
        ]
        targets += design @ self.weights
        if detailed:
            contrasts = np.vstack([_contrasts(rows) for rows in detailed])
            more, wanted = contrasts[:, :-1], contrasts[:, -1] + contrasts[:, :-1] @ self.weights
            more, wanted = condensed(more, wanted)
            design, targets = np.vstack([design, more]), np.r_[targets, wanted]
            sources = np.vstack([sources, np.eye(sources.shape[1])[np.zeros(len(more), int)]])
            floor = np.r_[floor, np.full(len(more), LEAST_NOISE**2)]
            blank = len(contrasts) - len(more)
        return Rows(design, targets, sources, floor, blank)

    def tune(self, rows: Rows) -> None:
        """Move the variances towards the greatest evidence."""
        for _ in range(np.clip(TUNED_ROWS // len(rows.targets), 2, 10)):
            before = self.tuning
            self.tuning = self.regression(rows).tuned(self.learner.prior, before)
            if np.abs(self.tuning - before).max() < SETTLED:
                break

    def regression(self, rows: Rows) -> Regression:
        """The posterior of all the weights, in Laplace's approximation."""
        return Regression(rows, self.learner.prior.variances(self.tuning), self.guide)

    def given_shapes(self, rows: Rows) -> Regression:
        """The posterior of the other weights with the shapes held, which has zeros for those."""
        variances, is_shape = self.learner.prior.variances(self.tuning), self.learner.is_shape
        variances[np.flatnonzero(is_shape)] = 0
        rows = rows._replace(targets=rows.targets - rows.design @ self.shapes)
        return Regression(rows, variances, self.guide._replace(mean=self.guide.mean * ~is_shape))

    def held(self, rows: Rows) -> tuple[np.ndarray, float]:
        """The best weights with these shapes, and minus the log of their posterior."""
        variances = self.learner.prior.variances(self.tuning)[: len(self.weights)]
        regression = self.given_shapes(rows)
        penalty = (
            (self.shapes - self.guide.mean * self.learner.is_shape) ** 2 / variances
        ).sum() / 2
        return regression.mean + self.shapes, regression.misfit + penalty

    @property
    def shapes(self) -> np.ndarray:
        """The weights in which the values are far from linear, and zeros for the others."""
        return self.weights * self.learner.is_shape

    def surface(self, weights: np.ndarray) -> Surface:
        """The function that these weights make."""
        named = self.learner.stored(self.learner.named(weights))
        return Surface(self.basis, named, terms.rose_of(self.basis, named))

    def mean(self, rows: Rows) -> Surface:
        """The most probable function."""
        return self.surface(self.held(rows)[0])

    def part(self, runs: Sequence[Run]) -> Part:
        """The posterior given these runs."""
        rows = self.rows(runs)
        regression, stored = self.regression(rows), self.learner.stored
        # The noise of odd runs belongs to values that are known.
        unexplained = np.delete(regression.sources, 2) + LEAST_NOISE**2
        return Part(
            self.mean(rows), stored(regression.root()), stored(unexplained), np.array(self.units)
        )

    def forget(self) -> None:
        """Free what was kept of each run."""
        self._known.clear()

    @functools.cached_property
    def _stored(self) -> Weights:
        return self.learner.stored(self.learner.named(self.weights))

    def _slopes(self, layout: np.ndarray, each_point: bool) -> Slopes:
        if (key := (layout.tobytes(), each_point)) not in self._known:
            found = slopes(self.basis, self._stored, self.learner.local(layout))
            values, rows, *others = (np.asarray(part, float) for part in found)
            kept = [a if each_point else a.sum(0)[None] for a in (values, rows)]
            self._known[key] = Slopes(*kept, *others)
        return self._known[key]


def _thinned(runs: Sequence[Run], most: int) -> list[Run]:
    return [runs[i] for i in thinned(np.array([run.total for run in runs]), most)]


def _within_limits(runs: Sequence[Run]) -> list[Run]:
    """Of a long history some runs, and of those some with their points."""
    runs = _thinned(runs, MOST_TOTALS)
    detailed = [run for run in runs if run.per_point is not None]
    most = max(MOST_POINTS // max([1, *(len(run.layout) for run in detailed)]), FEWEST_RUNS)
    kept = set(map(id, _thinned(detailed, most)))
    return [run if id(run) in kept else run._replace(per_point=None) for run in runs]


def _standard(values: object, shift: float | np.ndarray, spread: float) -> np.ndarray:
    # A value told since the last fit may be anything.
    with np.errstate(over="ignore"):
        return np.clip((np.asarray(values) - shift) / spread, -1e8, 1e8)


def _contrasts(rows: np.ndarray) -> np.ndarray:
    """All but the first of an orthogonal mix of the rows, whose first is their scaled sum."""
    root = len(rows) ** 0.5
    return rows[1:] - (rows.sum(0) + root * rows[0]) / (root * (root + 1))
