"""A Gaussian process for many sets: Bayesian linear regression on a `FeatureMap`."""

from __future__ import annotations

import typing
from collections.abc import Sized
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, ScalarLike

from jaxsets.core.numerics import cast, cropped, dot, is_traced, jit
from jaxsets.core.parameters import static
from jaxsets.core.progress import progress_bar
from jaxsets.core.sets import PointSet, Sets, as_batch
from jaxsets.core.sets.point_set import stored
from jaxsets.gp import observations
from jaxsets.gp.fitting import fit
from jaxsets.gp.posterior import Posterior, Prediction
from jaxsets.matrix import gram
from jaxsets.matrix.blocks import SETS_PER_BLOCK, blocks_of
from jaxsets.matrix.feature_maps import FeatureMap, check_basis, check_count, feature_map
from jaxsets.matrix.interface import rounded
from jaxsets.pairwise import Kernel

if TYPE_CHECKING:
    import optax

SUBSET = 2000
NOISE_CANDIDATES = 1000


class SparseModel(Posterior):
    """What `fit_sparse` returns. It predicts as a `Model` does, and holds no observations.

    The function is ``prior_mean + scale * f``. The part of f that the features span has Gaussian
    coefficients, and the rest keeps its prior variance.
    """

    features: FeatureMap
    prior_mean: ScalarLike
    scale: ScalarLike
    #: The observations' mean noise variance, in the units of f.
    relative_noise: Float[Array, ""]
    #: The coefficients' posterior mean, and a root of their covariance.
    coefficients: Float[Array, "f"]
    root: Float[Array, "f f"]
    needs_float64: bool = static(False)

    @property
    def kernel(self) -> Kernel:
        return self.features.kernel

    @property
    def sets(self) -> PointSet:
        """The inducing sets; for exact features, one example."""
        return self.features.sets

    _held_sets = sets

    def _predict_block(self, batch: PointSet) -> Prediction:
        padded = self.features.checked(batch)
        padded = padded if is_traced(self) or len(batch) == 1 else rounded(self.kernel, padded)
        rows = self.features.rows(padded)
        parts = _predict(self, rows, self.features.missed(padded, rows))
        return Prediction(*(cropped(part, (len(batch),)) for part in parts))

    def _covariance(self, batch: PointSet) -> Float[Array, "m m"]:
        batch = self.features.checked(batch)
        return _covariance(self.root, gram(self.kernel, batch), self.features(batch))

    def __repr__(self) -> str:
        return f"SparseModel({self.features!r})"


def fit_sparse(
    kernel: Kernel,
    sets: Sets,
    y: Float[ArrayLike, "n"],
    *,
    inducing: int | Sets | None = None,
    subset: int = SUBSET,
    seed: int = 0,
    optimizer: optax.GradientTransformation | None = None,
    steps: int | None = None,
    noise: ArrayLike | None = None,
    key: PRNGKeyArray | None = None,
    progress: bool | None = None,
) -> SparseModel:
    """`fit` in time linear in the number of sets, and with no matrix of that size.

    The hyperparameters and the mean are those of an exact fit to a subset. The posterior and the
    noise then come from all the sets, through a `feature_map`. With exact features that posterior
    is exact.

    Args:
        kernel, sets, y, noise, optimizer, steps, key, progress: As for `fit`.
        inducing: The most features, as ``size`` in `feature_map`; or a batch of inducing sets.
        subset: The number of sets in the exact fit.
        seed: For drawing the subset and the inducing sets.

    Returns:
        A `SparseModel`.

    >>> import jaxsets as js
    >>> sets = [np.zeros((n, 2)) for n in (1, 2, 3, 5)]
    >>> model = fit_sparse(js.kernels.Count(), sets, [10.0, 20.0, 30.0, 50.0])
    >>> round(float(model.predict(np.zeros((4, 2))).mean))
    40
    """
    observations.check_kernel_for_gp(kernel)
    batch = as_batch(sets, kernel.domain.noun)
    if is_traced((kernel, batch, y, noise, inducing)):
        raise ValueError("gp.fit_sparse needs concrete values. Its model works under a trace.")
    y = observations.checked_values(y, len(batch))
    known = observations.checked_noise(0.0 if noise is None else noise, len(batch))
    if not (present := np.isfinite(known)).all():
        batch, y, known = batch[present], y[present], known[present]
    basis: dict[str, Any] = {}
    if isinstance(inducing, Sized) and not isinstance(inducing, int):
        check_basis(len(inducing))
        basis["landmarks"] = as_batch(inducing, kernel.domain.noun)
    elif inducing is not None:
        check_count("inducing", inducing)
        check_basis(min(inducing, len(batch)))
        basis["size"] = inducing
    check_count("subset", subset)
    observations.check_count(min(subset, len(batch)))

    some = np.random.default_rng(seed).permutation(len(batch))[:subset]
    options: dict[str, Any] = {
        "optimizer": optimizer,
        "steps": steps,
        "key": key,
        "progress": progress,
    }
    given = None if noise is None else known[some]
    kernel = kernel.initialize(batch)
    if given is not None:
        rows = np.flatnonzero(present)[some]
        observations.check_consistent(kernel, batch[some], y[some], given, rows)
    exact = fit(kernel, batch[some], y[some], noise=given, **options)
    mean, scale = float(exact.prior_mean), float(exact.scale)
    features = feature_map(typing.cast(Kernel, exact.kernel), batch, seed=seed, **basis)
    del exact

    sample = batch[np.random.default_rng([seed, 1]).permutation(len(batch))[:SETS_PER_BLOCK]]
    size = float(np.asarray(features.kernel(sample, sample)).mean()) or 1.0
    floor = 8 * float(np.finfo(batch.dtype).eps) * size
    # What the features miss is noise to them, or exact observations would be trusted too far.
    missed = float(np.asarray(features.shortfall(sample)).mean())
    relative = np.maximum(known / scale**2 + missed, floor)
    shares = np.ones(len(batch)) if noise is None else relative / relative.mean()
    sums = _sums(features, batch, (y - mean) / scale, shares, progress)

    spectrum, vectors = np.linalg.eigh(sums[:-1, :-1])
    spectrum, pulls = np.maximum(spectrum, 0), vectors.T @ sums[:-1, -1]
    level = float(relative.mean())
    if noise is None:
        level = _likeliest_noise(spectrum, pulls, sums[-1, -1], len(batch), floor)
    own_noise = max(level - missed, floor)
    posterior = vectors @ (pulls / (spectrum + level)), vectors / np.sqrt(1 + spectrum / level)
    variance, coefficients, root = (stored(a, batch.dtype) for a in (own_noise, *posterior))
    model = SparseModel(features, 0.0, 1.0, variance, coefficients, root)
    return model.in_units(mean, scale, observations.needs_float64(y, known, batch.dtype))


def _sums(
    features: FeatureMap, sets: PointSet, y: np.ndarray, shares: np.ndarray, progress: bool | None
) -> np.ndarray:
    """``A^T A`` for the rows ``(features, y) / sqrt(share)``, in float64: it squares the error."""
    check_basis(features.size)
    sums = np.zeros((features.size + 1,) * 2)
    for span, block in progress_bar("blocks", progress, iterable=blocks_of(sets)):
        rows = np.column_stack([features.rows(block), y[span]]) / np.sqrt(shares[span, None])
        sums += rows.T @ rows
    if not np.isfinite(sums).all():
        raise ValueError(f"{features.kernel!r} is not finite on all of these sets.")
    return sums


def _likeliest_noise(
    spectrum: np.ndarray, pulls: np.ndarray, squares: float, count: int, floor: float
) -> float:
    """The noise variance that maximises the marginal likelihood of all the observations."""
    levels = np.geomspace(floor, max(2 * squares / count, floor), NOISE_CANDIDATES)
    misfit = np.maximum(squares - (pulls**2 / (spectrum + levels[:, None])).sum(1), 0) / levels
    volume = count * np.log(levels) + np.log1p(spectrum / levels[:, None]).sum(1)
    return float(levels[np.argmin(misfit + volume)])


@jit
def _predict(model: SparseModel, rows: Array, missed: Array) -> Prediction:
    model = cast(model, rows.dtype)
    variance = (dot(rows, model.root) ** 2).sum(1) + missed
    return model._in_units_of_y(dot(rows, model.coefficients), variance)


@jit
def _covariance(root: Array, prior: Array, rows: Array) -> Array:
    spread = dot(rows, root.astype(rows.dtype))
    return prior - dot(rows, rows.T) + dot(spread, spread.T)
