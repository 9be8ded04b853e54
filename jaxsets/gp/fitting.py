"""Fit a kernel's hyperparameters, a mean and the noise by marginal likelihood."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxsets.core.numerics import Values, cast, is_traced, jit
from jaxsets.core.parameters import constrain, free_values, hyperparameters, penalty
from jaxsets.core.sets import Sets, checked_batches
from jaxsets.gp import observations
from jaxsets.gp.likelihood import check_factorized, log_likelihood
from jaxsets.gp.model import Model, solved
from jaxsets.gp.observations import Observations
from jaxsets.gp.search import Problem, Raw, minimize
from jaxsets.matrix import Prepared, prepare
from jaxsets.matrix.planning import Purpose
from jaxsets.pairwise import Kernel, precomputing

if TYPE_CHECKING:
    import optax

LBFGS_STEPS = 100
OPTAX_STEPS = 300
RESTARTS = 3
FIRST_NOISE = 0.1
# A positive hyperparameter stays within this many e-folds of its start, or it might overflow.
REACH = 14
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
    problem = likelihood.problem(likelihood.start(fit_noise=noise is None))
    # Constant values have no most likely model: the variance would shrink for ever.
    steps = steps if standard.y.any() else 0
    best = best_values(problem, optimizer, steps, key, progress, hopeless=PURE_NOISE_LOSS)
    needs_float64 = observations.needs_float64(y, variances, batch.dtype)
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


class Likelihood:
    """The negative log likelihood for each observation, as a function of unconstrained values.

    It is planned again at each evaluation, because a grid must follow the bandwidth.
    """

    def __init__(
        self, kernel: Kernel, data: Observations, precomputed: list[np.ndarray] | None = None
    ) -> None:
        self.kernel, self.data = kernel, data
        self.precomputed = (
            precomputing.precomputed(kernel, data.sets) if precomputed is None else precomputed
        )
        self.prepared = prepare(kernel, data.sets, "fit", precomputed=self.precomputed)

    @staticmethod
    def misfit(values: Raw, gram: Array, noise: Array, y: Array) -> Array:
        """The loss, summed over the observations. A subclass may put another in its place."""
        return -log_likelihood(gram, y - values["mean"], noise)

    def start(self, *, fit_noise: bool) -> Raw:
        """The kernel as it is, scaled to the variance of y if it cannot scale itself."""
        values: Raw = {"kernel": free_values(self.kernel), "mean": 0.0}
        if fit_noise:
            values["noise"] = np.log(FIRST_NOISE)
        if not self.kernel.has_variance:
            size = float(_typical_variance(self.prepared, self.data.noise))
            values["amplitude"] = -np.log(size) if 0 < size < np.inf else 0.0
        return jax.tree.map(lambda leaf: np.asarray(leaf, self.data.sets.dtype), values)

    def problem(self, start: Raw) -> Problem:
        real = {path for path, _, tag in hyperparameters(self.kernel) if tag.kind == "real"}
        reach = jax.tree.map(lambda _: REACH, start)
        reach["kernel"].update(dict.fromkeys(real & reach["kernel"].keys(), np.inf))
        reach["mean"] = np.inf
        lower, upper = (jax.tree.map(fn, start, reach) for fn in (np.subtract, np.add))
        return Problem(self._value_and_grad, self._value, start, lower, upper)

    def model(self, values: Raw, shift: float, spread: float, needs_float64: bool = False) -> Model:
        """The posterior at these values, in the units that y had."""
        values = jax.device_get(values)
        root = np.exp(values.get("amplitude", 0.0) / 2)
        residuals = (self.data.y - values["mean"]) / root
        noise = (self.data.noise + np.exp(values.get("noise", -np.inf))) / root**2
        model = solved(self._prepared_for(values, "predict"), residuals, noise)
        units = shift + spread * float(values["mean"]), spread * float(root)
        return model.in_units(*units, needs_float64)

    def _value_and_grad(self, values: Raw) -> tuple[Array, Raw]:
        self.prepared = self._prepared_for(jax.device_get(values), "fit")
        return _loss_and_gradient(values, self.prepared, self.data.y, self.data.noise, self.misfit)

    def _value(self, values: Raw) -> Array:
        return _loss(
            values, self._prepared_for(values, "fit"), self.data.y, self.data.noise, self.misfit
        )

    def _prepared_for(self, values: Raw, purpose: Purpose) -> Prepared:
        kernel = constrain(self.kernel, values["kernel"])
        return self.prepared.replanned(kernel, purpose, self.precomputed)


def _loss(
    values: Raw, prepared: Prepared, y: Values, known_noise: Values, misfit: Callable[..., Array]
) -> Array:
    kernel = cast(constrain(prepared.kernel, values["kernel"]), prepared.sets.dtype)
    gram = prepared.replace(kernel=kernel).gram() * jnp.exp(values.get("amplitude", 0.0))
    noise = known_noise + jnp.exp(values.get("noise", -jnp.inf))
    count = (known_noise != jnp.inf).sum().astype(gram.dtype)
    return (penalty(kernel) + misfit(values, gram, noise, y)) / count


_loss_and_gradient = jit(jax.value_and_grad(_loss), static_argnums=4)


@jit
def _typical_variance(prepared: Prepared, noise: Values) -> Array:
    """How much the function varies between the sets, under the prior."""
    gram, present = prepared.gram(), noise != jnp.inf
    own = gram.diagonal().mean(where=present)
    return jnp.maximum(own - gram.mean(where=present[:, None] & present), 1e-3 * own)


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
