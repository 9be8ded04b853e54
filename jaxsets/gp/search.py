"""Minimise a loss of a few hyperparameters within bounds, by SciPy's L-BFGS-B or by optax."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from jaxsets.core.numerics import Values, jit, strongly_typed
from jaxsets.core.progress import progress_bar

if TYPE_CHECKING:
    import optax

#: Unconstrained values by name: a dict of them for the "kernel", the "mean", and perhaps more.
type Raw = dict[str, Any]
#: The loss and its gradient, or None where either is not finite.
type Evaluate = Callable[[Raw], tuple[np.ndarray, Raw] | None]


class Problem(NamedTuple):
    """A loss of a pytree, which starts at ``start`` and stays between ``lower`` and ``upper``."""

    #: The loss and its gradient at concrete values, by the route that suits them.
    value_and_grad: Callable[[Raw], tuple[Array, Raw]]
    #: The loss at traced values, for line searches.
    value: Callable[[Raw], Array]
    start: Raw
    lower: Raw
    upper: Raw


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
            # Unlike the transfer, the wait ends on Ctrl-C.
            loss, gradient = jax.device_get(jax.block_until_ready(problem.value_and_grad(values)))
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

    start, unravel = ravel_pytree(problem.start)
    dtype, worst = start.dtype, 0.0

    def flat(tree: Raw) -> np.ndarray:
        return np.asarray(ravel_pytree(tree)[0], float)

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal worst
        result = evaluate(jax.device_get(unravel(jax.device_put(vector.astype(dtype)))))
        if result is None:
            # A finite loss makes the line search step back, where NaN would end it.
            return worst + 1, np.zeros_like(vector)
        worst = max(worst, float(result[0]))
        return float(result[0]), flat(result[1])

    optimize.minimize(
        objective,
        flat(problem.start),
        jac=True,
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
    import optax

    rule = optax.with_extra_args_support(optimizer)

    @jit
    def advance(
        values: Raw, state: optax.OptState, loss: Values, gradient: Raw
    ) -> tuple[Raw, optax.OptState]:
        extras = {"value": loss, "grad": gradient, "value_fn": problem.value}
        updates, state = rule.update(gradient, state, values, **extras)
        moved = optax.apply_updates(values, updates)
        return optax.projections.projection_box(moved, problem.lower, problem.upper), state

    values = problem.start
    state = strongly_typed(optimizer.init(values), jax.tree.leaves(values)[0].dtype)
    for _ in range(steps):
        if (result := evaluate(values)) is None:
            return
        values, state = advance(values, state, *result)
    evaluate(values)
