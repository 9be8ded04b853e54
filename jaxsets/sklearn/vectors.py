"""One vector for each set, for any estimator. Grids are fixed on the training diagrams."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import jax
import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from jaxsets import persistence
from jaxsets.core.numerics import Values, jit
from jaxsets.core.parameters import check_positive
from jaxsets.core.sets import PointSet, Sets
from jaxsets.core.sets.channels import in_channel
from jaxsets.core.sets.domains import DIAGRAM, POINTS, Domain, check_same_space
from jaxsets.core.sets.summaries import pooled_points
from jaxsets.kernels import Features, Kernel
from jaxsets.matrix.interface import rounded
from jaxsets.ops.batching import over_batches
from jaxsets.persistence import sampling
from jaxsets.persistence.arguments import check_arguments
from jaxsets.persistence.gaussians import identity
from jaxsets.sklearn.base import SetEstimator, evened, host_batch, largest

USUAL_RESOLUTION, MAX_RESOLUTION = 100, 2**13


class Vectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SetEstimator):
    """A subclass computes a batch's `_vectors`, and may fit a grid to the data in `_survey`.

    For diagrams with a column of dimensions, ``channels_`` holds a fitted copy for each dimension
    that the training diagrams have, and a row joins their vectors.
    """

    @property
    def _domain(self) -> Domain:
        return DIAGRAM

    def _survey(self, sets: PointSet) -> None:
        pass

    def _check_covered(self, sets: PointSet) -> None:
        """Refuse sets of which the fitted grid would show too little."""

    def _vectors(self, sets: PointSet) -> Any:
        raise NotImplementedError

    def _rounded(self, sets: PointSet) -> PointSet:
        return rounded(Kernel(), sets)

    def _checked(self, X: Sets) -> PointSet:
        domain = self._domain._replace(graded=True)
        domain.check(sets := host_batch(X, domain.noun))
        return sets

    def _is_graded(self, sets: PointSet) -> bool:
        return self._domain.bars and sets.dimension == 3

    def fit(self, X: Sets, y: Any = None) -> Self:
        """Choose from these sets whatever was left out."""
        if not len(sets := self._checked(X)):
            raise ValueError(f"{type(self).__name__} needs at least one training set.")
        self._largest = largest(sets)
        if self._is_graded(sets):
            present = np.unique(pooled_points(sets)[:, 2].round()).astype(int).tolist() or [0]
            self.channels_ = {k: clone(self).fit(in_channel(sets, k)) for k in present}
            count = sum(each.n_features_out_ for each in self.channels_.values())
            self.n_features_out_ = self._n_features_out = count
            return self
        self._survey(sets)
        shape = jax.eval_shape(self._vectors, self._rounded(sets)).shape
        self.n_features_out_ = self._n_features_out = int(np.prod(shape[1:]))
        return self

    def transform(self, X: Sets) -> np.ndarray:
        """A row for each set."""
        check_is_fitted(self)
        if not len(sets := self._checked(X)):
            return np.zeros((0, self.n_features_out_))
        check_same_space(self._largest, sets)
        if self._is_graded(sets):
            return np.hstack(
                [each.transform(in_channel(sets, k)) for k, each in self.channels_.items()]
            )
        self._check_covered(sets)
        vectors = self._vectors(self._rounded(evened(sets, self._largest)))
        return np.array(vectors, np.float64)[: len(sets)].reshape(len(sets), -1)


class FeatureTransformer(Vectorizer):
    """Turn each set into a row of features, by a function of jaxsets or your own in JAX.

    Args:
        function: A function from one `PointSet` to an array of a fixed shape, which is flattened.
            Bind further arguments with `functools.partial`.

    Attributes:
        n_features_out_: The length of a row.

    >>> FeatureTransformer(lambda x: x.count).fit_transform([[[0, 1]], [[0, 1], [2, 3]]]).tolist()
    [[1.0], [2.0]]
    """

    def __init__(self, function: Callable[[PointSet], Any]) -> None:
        self.function = function

    @property
    def _domain(self) -> Domain:
        return getattr(getattr(self.function, "func", self.function), "domain", POINTS)

    def _rounded(self, sets: PointSet) -> PointSet:
        return rounded(Kernel() if self._from_library else Features(self.function), sets)

    @property
    def _from_library(self) -> bool:
        return hasattr(getattr(self.function, "func", self.function), "domain")

    def _vectors(self, sets: PointSet) -> Any:
        return self.function(sets) if self._from_library else _each(self.function, sets)


class Curve(Vectorizer):
    """Samples at ``times_``: the midpoints of ``resolution`` equal steps from start to stop.

    By default there are 100, or more if a training diagram would fall between those.
    """

    resolution: int | None
    start: float | None
    stop: float | None

    def _survey(self, sets: PointSet) -> None:
        count = USUAL_RESOLUTION if self.resolution is None else self.resolution
        check_arguments(resolution=count)
        low, high = self._ends = _ends(_bars(sets), self.start, self.stop)
        if self.resolution is None and _falls_between(sets, (high - low) / count).any():
            count *= sampling.refinement(sets, (high - low) / count, sampling.TOLERANCE)
            count = min(count, MAX_RESOLUTION)
        self.times_ = _midpoints(low, high, count)
        norms = sampling.squared_norms(sets, (high - low) / count)
        self._least_norm = norms[norms > 0].min(initial=np.inf)
        self._check_covered(sets)

    def _check_covered(self, sets: PointSet) -> None:
        (low, high), advice = self._ends, "Give start= and stop= that hold every diagram."
        norms = sampling.squared_norms(sets, step := (high - low) / len(self.times_))
        window = low if self.start is None else -np.inf, high if self.stop is None else np.inf
        beyond = sampling.outside(sets, *window, step) > (1 - sampling.TOLERANCE) * norms
        _refuse(beyond, f"lies outside the fitted range, {low:g} to {high:g}. {advice}")
        # A new diagram that is far smaller than all those of the fit is rightly about 0.
        missed = _falls_between(sets, step) & (norms > sampling.TOLERANCE * self._least_norm)
        _refuse(
            missed,
            f"falls between the samples, which are {step:.3g} apart. Raise resolution=, or use "
            "KernelTransformer with the exact kernels.Landscape().",
        )


class Landscape(Curve):
    """Turn each diagram into samples of its `persistence.landscape` (Bubenik, 2015).

    A row holds ``levels * len(times_)`` numbers, one level after another. A diagram that falls
    between the samples, or almost wholly outside a range that ``fit`` chose, is refused.

    Args:
        levels: The number of levels, by default 5.
        resolution: The number of samples. By default 100, or up to 8192 if a training diagram would
            fall between those.
        start, stop: The ends of the grid. By default the least birth and the largest death of the
            training diagrams.

    Attributes:
        times_: The sample times, which are the midpoints of equal steps from start to stop.

    >>> Landscape(levels=1, resolution=4).fit_transform([[[0, 4]]]).tolist()
    [[0.5, 1.5, 1.5, 0.5]]
    """

    def __init__(
        self,
        levels: int = 5,
        resolution: int | None = None,
        start: float | None = None,
        stop: float | None = None,
    ) -> None:
        self.levels, self.resolution, self.start, self.stop = levels, resolution, start, stop

    def _vectors(self, sets: PointSet) -> Any:
        return persistence.landscape(sets, self.times_, self.levels)


class Silhouette(Curve):
    """Turn each diagram into samples of its `persistence.silhouette` (Chazal et al., 2014).

    A row holds a number for each of ``times_``. Diagrams are refused as in `Landscape`.

    Args:
        power: The power of its lifetime by which each bar is weighted, by default 1.
        resolution: The number of samples. By default 100, or up to 8192 if a training diagram would
            fall between those.
        start, stop: The ends of the grid. By default the least birth and the largest death of the
            training diagrams.

    Attributes:
        times_: The sample times, which are the midpoints of equal steps from start to stop.

    >>> Silhouette(resolution=4).fit_transform([[[0, 4]]]).tolist()
    [[0.5, 1.5, 1.5, 0.5]]
    """

    def __init__(
        self,
        power: float = 1,
        resolution: int | None = None,
        start: float | None = None,
        stop: float | None = None,
    ) -> None:
        self.power, self.resolution, self.start, self.stop = power, resolution, start, stop

    def _vectors(self, sets: PointSet) -> Any:
        return persistence.silhouette(sets, self.times_, self.power)


class BettiCurve(Curve):
    """Turn each diagram into samples of its `persistence.betti_curve`.

    A row holds a number for each of ``times_``. Diagrams are refused as in `Landscape`.

    Args:
        resolution: The number of samples. By default 100, or up to 8192 if a training diagram would
            fall between those.
        start, stop: The ends of the grid. By default the least birth and the largest death of the
            training diagrams.

    Attributes:
        times_: The sample times, which are the midpoints of equal steps from start to stop.

    >>> BettiCurve(resolution=4).fit_transform([[[0, 4], [1, 3]]]).tolist()
    [[1.0, 2.0, 2.0, 1.0]]
    """

    def __init__(
        self, resolution: int | None = None, start: float | None = None, stop: float | None = None
    ) -> None:
        self.resolution, self.start, self.stop = resolution, start, stop

    def _vectors(self, sets: PointSet) -> Any:
        return persistence.betti_curve(sets, self.times_)


class PersistenceImage(Vectorizer):
    """Turn each diagram into its `persistence.image` (Adams et al., 2017).

    A row holds ``resolution**2`` numbers, and reshapes to ``[births, lifetimes]``.

    Args:
        bandwidth: The standard deviation of each bar's Gaussian. By default it is the longer side
            of a pixel, so that no bar falls between the nodes.
        resolution: The number of pixels along each side, by default 20.
        weight: A function of ``[n]`` lifetimes, such as `weights.Arctan`, by default the identity.
            None stands for 1.
        births: The range (low, high) of births. By default that of the training diagrams.
        lifetimes: The range (low, high) of lifetimes. By default from 0 to the longest in the
            training diagrams.

    Attributes:
        births_: The births of the pixels' centres.
        lifetimes_: The lifetimes of the pixels' centres.
        bandwidth_: The bandwidth in use.
        weight_: The weight, with its unset hyperparameters chosen from the training diagrams.

    >>> PersistenceImage(resolution=2).fit_transform([[[0, 4], [1, 3]]]).shape
    (1, 4)
    """

    def __init__(
        self,
        bandwidth: float | None = None,
        resolution: int = 20,
        weight: Any = identity,
        births: tuple[float, float] | None = None,
        lifetimes: tuple[float, float] | None = None,
    ) -> None:
        self.bandwidth, self.resolution, self.weight = bandwidth, resolution, weight
        self.births, self.lifetimes = births, lifetimes

    def _survey(self, sets: PointSet) -> None:
        bars = _bars(sets)
        spans = np.r_[0, np.diff(bars)[:, 0]]
        low, high = (bars[:, 0].min(), bars[:, 0].max()) if len(bars) else (0, 0)
        # In dimension 0 all bars may be born at once.
        room = (spans.max() or 1) / 2 if low == high else 0
        births = (low - room, high + room) if self.births is None else self.births
        lifetimes = (0, None) if self.lifetimes is None else self.lifetimes
        check_arguments(resolution=self.resolution)
        self.births_ = _midpoints(*_ends(bars, *births), self.resolution)
        self.lifetimes_ = _midpoints(*_ends(spans, *lifetimes), self.resolution)
        pixel = 2 * max(self.births_[0] - births[0], self.lifetimes_[0] - lifetimes[0])
        self.bandwidth_ = float(pixel) if self.bandwidth is None else self.bandwidth
        check_positive("bandwidth", self.bandwidth_)
        tunable = hasattr(self.weight, "initialize")
        self.weight_ = self.weight.initialize(sets) if tunable else self.weight

    def _vectors(self, sets: PointSet) -> Any:
        return persistence.image(sets, self.births_, self.lifetimes_, self.bandwidth_, self.weight_)


@partial(jit, static_argnums=0)
def _each(function: Callable[[PointSet], Any], sets: PointSet) -> Any:
    return over_batches(lambda x: Features(function).embed(x.cleared()), [sets])


def _bars(sets: PointSet) -> np.ndarray:
    bars = pooled_points(sets)
    return bars[bars[:, 1] > bars[:, 0]]


def _falls_between(sets: PointSet, step: float) -> Values:
    return sampling.between_samples(sets, step) > sampling.squared_norms(sets, step)


def _refuse(bad: Values, fault: str) -> None:
    if bad.any():
        raise ValueError(f"Diagram {bad.argmax()} {fault}")


def _ends(values: np.ndarray, low: float | None, high: float | None) -> tuple[float, float]:
    """An end that is None is that of the values."""
    if low is None:
        low = values.min() if values.size else 0
    if high is None:
        high = values.max() if values.size and np.ptp(values) else low + 1
    if not -np.inf < low < high < np.inf:
        raise ValueError(f"A grid needs finite ends in order, not {low} and {high}.")
    return float(low), float(high)


def _midpoints(low: float, high: float, count: int) -> np.ndarray:
    return low + (high - low) * (np.arange(count) + 0.5) / count
