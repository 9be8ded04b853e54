"""Minimise a loss of a few hyperparameters within bounds, by SciPy's L-BFGS-B or by optax."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array

from jaxsets.core.numerics import Values, jit, strongly_typed
from jaxsets.core.progress import progress_bar

if TYPE_CHECKING:
    import optax

PATIENCE = 5

#: Unconstrained values by name: a dict of them for the "kernel", the "mean", and perhaps more.
type Raw = dict[str, Any]
#: The loss and its gradient, or None where either is not finite.
type Evaluate = Callable[[Raw], tuple[np.ndarray, Raw] | None]


class Problem(NamedTuple):
    """A loss of a pytree, which starts at ``start`` and stays between ``lower`` and ``upper``."""

    #: The loss and its gradient at concrete values, by the route that suits them.
    value_and_grad: Callable[[Raw], tuple[Array, Raw]]
    #: Makes the loss as a pytree that takes traced values, for line searches.
    traceable: Callable[[], Partial]
    start: Raw
    lower: Raw
    upper: Raw
    #: L-BFGS-B stops once `PATIENCE` steps have gained less than this share of the loss.
    negligible: float = 0.0


def minimize(
    problem: Problem,
    optimizer: optax.GradientTransformation | None,
    steps: int,
    progress: bool | None,
) -> tuple[float, Raw]:
    """The lowest loss that was seen, and where."""
    best = (np.inf, problem.start)
    with progress_bar("fit", progress, unit=" evaluations") as bar:

        def evaluate(values: Raw) -> tuple[np.ndarray, Raw] | None:
            nonlocal best
            loss, gradient = jax.tree.map(np.asarray, problem.value_and_grad(values))
            bar.update()
            if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((loss, gradient))):
                return None
            best = min(best, (float(loss), values), key=lambda pair: pair[0])
            return loss, gradient

        if optimizer is None:
            _by_lbfgs(problem, evaluate, steps)
        else:
            _by_optax(problem, evaluate, optimizer, steps)
    return best


def _by_lbfgs(problem: Problem, evaluate: Evaluate, steps: int) -> None:
    from scipy import optimize  # It takes longer to import than all of jaxsets.

    leaves, structure = jax.tree.flatten(problem.start)
    dtype, ends, worst = leaves[0].dtype, np.cumsum([leaf.size for leaf in leaves]), 0.0

    # JAX's ravel_pytree would compile five programs.
    def flat(tree: Raw) -> np.ndarray:
        return np.concatenate(jax.tree.leaves(tree), axis=None, dtype=float)

    def nested(vector: np.ndarray) -> Raw:
        parts = zip(np.split(vector.astype(dtype), ends), leaves, strict=False)
        return jax.tree.unflatten(structure, [part.reshape(leaf.shape) for part, leaf in parts])

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal worst
        trials.append(vector.copy())
        # A line search that has shrunk this far only samples the loss's rounding.
        if len(trials) > PATIENCE and np.ptp(trials[-3:], 0).max() < np.finfo(dtype).eps ** 0.5:
            raise StopIteration
        result = evaluate(nested(vector))
        if result is None:
            # A finite loss makes the line search step back, where NaN would end it.
            return worst + 1, np.zeros_like(vector)
        worst = max(worst, float(result[0]))
        return float(result[0]), flat(result[1])

    def stop_if_stalled(intermediate_result: optimize.OptimizeResult) -> None:
        losses.append(loss := intermediate_result.fun)
        if len(losses) > PATIENCE and losses[-1 - PATIENCE] - loss < problem.negligible * abs(loss):
            raise StopIteration

    trials: list[np.ndarray] = []
    losses: list[float] = []
    with contextlib.suppress(StopIteration):
        optimize.minimize(
            objective,
            flat(problem.start),
            jac=True,
            callback=stop_if_stalled,
            method="L-BFGS-B",
            bounds=optimize.Bounds(flat(problem.lower), flat(problem.upper)),
            options={
                "maxiter": steps,
                "maxls": 8,
                "maxcor": 20,
                "ftol": max(1e-9, 20 * np.finfo(dtype).eps),
            },
        )


def _by_optax(
    problem: Problem, evaluate: Evaluate, optimizer: optax.GradientTransformation, steps: int
) -> None:
    values, limits, value_fn = problem.start, (problem.lower, problem.upper), problem.traceable()
    state = _first_state(optimizer, values)
    for _ in range(steps):
        if (result := evaluate(values)) is None:
            return
        values, state = _advance(optimizer, values, state, *result, value_fn, limits)
    evaluate(values)


@partial(jit, static_argnums=0)
def _first_state(optimizer: optax.GradientTransformation, values: Raw) -> optax.OptState:
    return strongly_typed(optimizer.init(values), jax.tree.leaves(values)[0].dtype)


@partial(jit, static_argnums=0)
def _advance(
    optimizer: optax.GradientTransformation,
    values: Raw,
    state: optax.OptState,
    loss: Values,
    gradient: Raw,
    value_fn: Partial,
    limits: tuple[Raw, Raw],
) -> tuple[Raw, optax.OptState]:
    import optax

    extras = {"value": loss, "grad": gradient, "value_fn": value_fn}
    rule = optax.with_extra_args_support(optimizer)
    updates, state = rule.update(gradient, state, values, **extras)
    return optax.projections.projection_box(optax.apply_updates(values, updates), *limits), state
