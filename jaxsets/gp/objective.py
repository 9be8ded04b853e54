"""What a fit minimises. One compiled program gives the loss, its gradient and the posterior."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float

from jaxsets.core.numerics import Values, cast, jit
from jaxsets.core.parameters import constrain, free_values, hyperparameters, penalty
from jaxsets.core.sets.point_set import stored
from jaxsets.gp.likelihood import Covariance, factorized, log_likelihood
from jaxsets.gp.model import Model, Solution, solved
from jaxsets.gp.observations import Observations
from jaxsets.gp.search import Problem, Raw
from jaxsets.matrix import Prepared, prepare
from jaxsets.matrix.planning import Purpose
from jaxsets.matrix.prepared import PerSet
from jaxsets.pairwise import Kernel, precomputing

FIRST_NOISE = 0.1
# A positive hyperparameter stays within this many e-folds of its start, or it might overflow.
REACH = 14
# Up to here, a needless gradient costs less than compiling a program without it.
FEW_ROWS = 1000


class Byproducts(NamedTuple):
    """What the loss computes on its way."""

    per_set: PerSet | None
    solution: Solution
    #: The Gram matrix, if the kernel has no variance of its own.
    gram: Float[Array, "n n"] | None


class Likelihood:
    """The negative log likelihood for each observation, as a function of unconstrained values.

    It is planned again at each evaluation, because a grid must follow the bandwidth.
    """

    #: See `Problem`.
    negligible = 0.0

    def __init__(
        self, kernel: Kernel, data: Observations, precomputed: list[np.ndarray] | None = None
    ) -> None:
        self.kernel, self.data, self.present = kernel, data, np.asarray(data.noise) != np.inf
        self.precomputed = (
            precomputing.precomputed(kernel, data.sets) if precomputed is None else precomputed
        )
        self.prepared = prepare(kernel, data.sets, "fit", precomputed=self.precomputed)

    @staticmethod
    def misfit(values: Raw, covariance: Covariance, y: Array) -> tuple[Array, Array]:
        """The summed loss, and what the `model` is conditioned on. A subclass may have others."""
        return gaussian_misfit(values, covariance, y - values["mean"])

    def others(self) -> Raw:
        """The first values of what `misfit` needs beside the covariance."""
        return {"mean": 0.0}

    def start(self, *, fit_noise: bool) -> Raw:
        """The kernel as it is, scaled to the variance of y if it cannot scale itself."""
        values: Raw = {"kernel": free_values(self.kernel), **self.others()}
        if fit_noise:
            values["noise"] = np.log(FIRST_NOISE)
        if not self.kernel.has_variance:
            values["amplitude"] = 0.0
        values = jax.tree.map(lambda leaf: np.asarray(leaf, self.data.sets.dtype), values)
        if "amplitude" in values:
            size = _typical_variance(self._evaluate(values)[2].gram, self.present)
            values["amplitude"] -= np.log(size) if 0 < size < np.inf else 0
        return values

    def problem(self, start: Raw) -> Problem:
        real = {path for path, _, tag in hyperparameters(self.kernel) if tag.kind == "real"}
        reach = jax.tree.map(lambda _: REACH, start)
        reach["kernel"].update(dict.fromkeys(real & reach["kernel"].keys(), np.inf))
        reach.update(dict.fromkeys({"mean"} & reach.keys(), np.inf))
        lower, upper = (jax.tree.map(fn, start, reach) for fn in (np.subtract, np.add))

        def for_any_values() -> Partial:
            return Partial(_loss_alone, *self._arguments(self._prepared_for(start, "jit")))

        return Problem(
            lambda values: self._evaluate(values)[:2],
            for_any_values,
            start,
            lower,
            upper,
            self.negligible,
        )

    def model(self, values: Raw, shift: float, spread: float, needs_float64: bool = False) -> Model:
        """The posterior at these values, in the units that y had."""
        values = jax.device_get(values)
        root, mean = np.exp(values.get("amplitude", 0.0) / 2), values.get("mean", 0.0)
        if len(self.present) <= FEW_ROWS and self.prepared.plan.route.open_to_others:
            found, store = self._evaluate(values)[2], partial(stored, dtype=self.data.sets.dtype)
            kernel = jax.tree.map(store, self.prepared.kernel)
            training = self.prepared.replace(kernel=kernel, per_set=found.per_set)
            model = Model(training, found.solution, store(0), store(1))
        else:
            residuals = (self.data.y - mean) / root if "mean" in values else 0 * self.present
            noise = (self.data.noise + np.exp(values.get("noise", -np.inf))) / root**2
            model = solved(self._prepared_for(values, "predict"), residuals, noise)
        return model.in_units(shift + spread * float(mean), spread * float(root), needs_float64)

    def _evaluate(self, values: Raw) -> tuple[Array, Raw, Byproducts]:
        self.prepared = self._prepared_for(jax.device_get(values), "fit")
        (loss, found), gradient = _loss_and_gradient(*self._arguments(self.prepared), values)
        # Unlike a transfer, the wait ends on Ctrl-C.
        return *jax.block_until_ready((loss, gradient)), found

    def _arguments(self, prepared: Prepared) -> tuple[Partial, Prepared, Values, Values, Values]:
        share = np.asarray(1 / self.present.sum(), self.data.sets.dtype)
        return Partial(self.misfit), prepared, self.data.y, self.data.noise, share

    def _prepared_for(self, values: Raw, purpose: Purpose) -> Prepared:
        kernel = constrain(self.kernel, values["kernel"])
        return self.prepared.replanned(kernel, purpose, self.precomputed)


def gaussian_misfit(values: Raw, covariance: Covariance, residuals: Array) -> tuple[Array, Array]:
    """Minus the log likelihood, and the residuals in the covariance's units, without amplitude."""
    if "amplitude" not in values:
        return -log_likelihood(covariance, residuals), residuals
    count = (covariance.noise != jnp.inf).sum().astype(residuals.dtype) * residuals[0].size
    residuals *= jnp.exp(-values["amplitude"] / 2)
    return count * values["amplitude"] / 2 - log_likelihood(covariance, residuals), residuals


def _loss(
    misfit: Callable[..., tuple[Array, Array]],
    prepared: Prepared,
    y: Values,
    known_noise: Values,
    share: Values,
    values: Raw,
) -> tuple[Array, Byproducts]:
    kernel = cast(constrain(prepared.kernel, values["kernel"]), prepared.sets.dtype)
    prepared = prepared.replace(kernel=kernel).embedded()
    gram, present = prepared.gram(), known_noise != jnp.inf
    noise = jnp.where(present, known_noise, 0) + jnp.exp(values.get("noise", -jnp.inf))
    noise *= jnp.exp(-values.get("amplitude", 0.0))
    covariance = factorized(gram, jnp.where(present, noise, jnp.inf))
    loss, residuals = misfit(values, covariance, y)
    solution = Solution.of(covariance, residuals)
    found = Byproducts(prepared.per_set, solution, gram if "amplitude" in values else None)
    return (penalty(kernel) + loss) * share, found


def _loss_alone(*arguments: Any) -> Array:
    return _loss(*arguments)[0]


_loss_and_gradient = jit(jax.value_and_grad(_loss, argnums=5, has_aux=True))


def _typical_variance(gram: Array | None, present: np.ndarray) -> float:
    """How much the function varies between the sets, under the prior."""
    matrix = np.asarray(gram)
    own = matrix.diagonal().mean(dtype=float, where=present)
    return max(own - matrix.mean(dtype=float, where=present[:, None] & present), 1e-3 * own)
