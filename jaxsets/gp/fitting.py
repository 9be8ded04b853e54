"""Fit a kernel's hyperparameters, a mean and the noise by marginal likelihood."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import jax
import numpy as np
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from jaxsets.core.blas import threads_for
from jaxsets.core.numerics import is_traced
from jaxsets.core.sets import Sets, checked_batches
from jaxsets.gp import observations
from jaxsets.gp.likelihood import check_factorized
from jaxsets.gp.model import Model
from jaxsets.gp.objective import Likelihood
from jaxsets.gp.observations import Observations
from jaxsets.gp.search import Problem, Raw, minimize
from jaxsets.pairwise import Kernel

if TYPE_CHECKING:
    import optax

LBFGS_STEPS = 100
OPTAX_STEPS = 300
RESTARTS = 3
# A little below the loss of standardised values that are all noise.
PURE_NOISE_LOSS = math.log(2 * math.pi * math.e) / 2 - 0.1
RESCALING = 8


def fit(
    kernel: Kernel,
    sets: Sets,
    y: Float[ArrayLike, "n"],
    *,
    optimizer: optax.GradientTransformation | None = None,
    steps: int | None = None,
    noise: ArrayLike | None = None,
    key: PRNGKeyArray | None = None,
    progress: bool | None = None,
) -> Model:
    """Fit a Gaussian process by maximising the marginal likelihood.

    The kernel's hyperparameters, a constant mean and the noise are fitted to standardised ``y``.

    Args:
        kernel: A positive definite kernel. Its values are where the fit starts, unless they are
            `fixed`, and unset ones come from ``initialize``.
        sets: A batch of n sets.
        y: ``[n]`` or ``[n, 1]`` values.
        noise: A known variance in the units of y, or ``[n]`` of them. An infinite one leaves its
            observation out. By default one variance is fitted.
        optimizer: Any optax optimiser. By default SciPy's L-BFGS-B is used.
        steps: The most steps: by default 100 of L-BFGS-B, or 300 of an optax optimiser.
        key: A JAX random key. With one, three random starts are tried as well.
        progress: Whether to show a progress bar. By default, long calls on a terminal do.

    Returns:
        A `Model`.

    >>> import jaxsets as js
    >>> sets = [np.zeros((n, 2)) for n in (1, 2, 3, 5)]
    >>> model = fit(js.kernels.Count(), sets, [10.0, 20.0, 30.0, 50.0])
    >>> round(float(model.predict(np.zeros((4, 2))).mean))
    40
    """
    observations.check_kernel_for_gp(kernel)
    if hasattr(sets, "__len__"):
        observations.check_count(len(sets))
    [batch] = checked_batches(kernel.domain, sets=sets)
    if is_traced((kernel, batch, y, noise)):
        raise ValueError("gp.fit needs concrete values. Under jit, grad or vmap use gp.condition.")
    y = observations.checked_values(y, len(batch))
    variances = observations.checked_noise(0.0 if noise is None else noise, len(batch))
    kernel = kernel.initialize(batch)
    observations.check_count(int((present := np.isfinite(variances)).sum()))
    if noise is not None:
        observations.check_consistent(kernel, batch, y, variances)
    shift, spread = standard_units(y[present])
    standard = Observations(
        batch, np.where(present, (y - shift) / spread, 0), variances / spread**2
    )

    likelihood = Likelihood(kernel, standard.padded(kernel))
    needs_float64 = observations.needs_float64(y, variances, batch.dtype)
    # Constant values have no most likely model: the variance would shrink for ever.
    steps = steps if standard.y.any() else 0
    with threads_for(len(y)):
        problem = likelihood.problem(likelihood.start(fit_noise=noise is None))
        best = best_values(problem, optimizer, steps, key, progress, hopeless=PURE_NOISE_LOSS)
        model = likelihood.model(best, shift, spread, needs_float64)
    check_factorized(model.solution.alpha, kernel)
    return model.replace(count=len(y))


def best_values(
    problem: Problem,
    optimizer: optax.GradientTransformation | None,
    steps: int | None,
    key: PRNGKeyArray | None,
    progress: bool | None,
    hopeless: float = np.inf,
) -> Raw:
    """Where the loss is lowest, from the problem's start and with a ``key`` from random ones.

    If that loss is above ``hopeless``, a start at another scale is tried too.
    """
    if steps is None:
        steps = LBFGS_STEPS if optimizer is None else OPTAX_STEPS
    if not steps:
        return problem.start
    starts = [problem.start, *([] if key is None else _scattered(key, problem.start))]
    results = [minimize(problem._replace(start=s), optimizer, steps, progress) for s in starts]
    if min(loss for loss, _ in results) > hopeless:
        start = _rescaled(problem)
        results.append(minimize(problem._replace(start=start), optimizer, steps, progress))
    return min(results, key=lambda result: result[0])[1]


def standard_units(y: np.ndarray) -> tuple[float, float]:
    """The mean and the deviation; for constant values, exactly that value and 1."""
    return (float(y[0]), 1.0) if y.min() == y.max() else (float(y.mean()), float(y.std()))


def _rescaled(problem: Problem) -> Raw:
    """The best of the starts with one positive hyperparameter much larger or smaller."""
    own = problem.start["kernel"]
    starts = [
        problem.start | {"kernel": own | {name: np.asarray(log + shift)}}
        for name, log in own.items()
        if np.isfinite(problem.lower["kernel"][name]).all()
        for shift in (-math.log(RESCALING), math.log(RESCALING))
    ]

    def loss(start: Raw) -> float:
        return float(np.nan_to_num(problem.value_and_grad(start)[0], nan=np.inf))

    return min(starts, key=loss, default=problem.start)


def _scattered(key: PRNGKeyArray, start: Raw) -> list[Raw]:
    rng = np.random.default_rng(np.asarray(jax.random.bits(key, (4,), "uint32")))

    def shake(leaf: np.ndarray) -> np.ndarray:
        return np.asarray(leaf + rng.normal(size=leaf.shape), leaf.dtype)

    return [jax.tree.map(shake, start) for _ in range(RESTARTS)]
