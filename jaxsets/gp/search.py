"""Minimise a loss of a few hyperparameters within bounds, by SciPy's L-BFGS-B or by optax."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from jaxsets.core.numerics import jit, strongly_typed
from jaxsets.core.progress import progress_bar


class Problem(NamedTuple):
    """A loss of a pytree, which starts at ``start`` and stays between ``lower`` and ``upper``."""

    #: The loss and its gradient at concrete values, by the route that suits them.
    slope: Callable[[Any], tuple[Any, Any]]
    #: The loss at traced values, for line searches.
    value: Callable[[Any], Any]
    start: Any
    lower: Any
    upper: Any


def minimize(
    problem: Problem,
    optimizer: optax.GradientTransformation | None,
    steps: int,
    progress: bool | None,
) -> tuple[float, Any]:
    """The lowest loss that was seen, and where."""
    best = (np.inf, problem.start)
    with progress_bar("fit", progress, unit=" evaluations") as bar:

        def slope(values: Any) -> tuple[Any, Any] | None:
            nonlocal best
            # Unlike the transfer, the wait ends on Ctrl-C.
            loss, gradient = jax.device_get(jax.block_until_ready(problem.slope(values)))
            bar.update()
            if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((loss, gradient))):
                return None
            best = min(best, (float(loss), values), key=lambda pair: pair[0])
            return loss, gradient

        if optimizer is None:
            _by_lbfgs(problem, slope, steps)
        else:
            _by_optax(problem, slope, optax.with_extra_args_support(optimizer), steps)
    return best


def _by_lbfgs(problem: Problem, slope: Callable, steps: int) -> None:
    from scipy import optimize  # It takes longer to import than all of jaxsets.

    leaves, structure = jax.tree.flatten(problem.start)
    edges, dtype = np.cumsum([leaf.size for leaf in leaves])[:-1], leaves[0].dtype
    worst = 0.0

    def flat(tree: Any) -> np.ndarray:
        return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)]).astype(float)

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal worst
        pieces = zip(np.split(vector.astype(dtype), edges), leaves, strict=True)
        shaped = [piece.reshape(leaf.shape) for piece, leaf in pieces]
        result = slope(jax.tree.unflatten(structure, shaped))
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


def _by_optax(problem: Problem, slope: Callable, optimizer: Any, steps: int) -> None:
    @jit
    def advance(values: Any, state: Any, loss: Any, gradient: Any) -> tuple[Any, Any]:
        extras = {"value": loss, "grad": gradient, "value_fn": problem.value}
        updates, state = optimizer.update(gradient, state, values, **extras)
        moved = optax.apply_updates(values, updates)
        return optax.projections.projection_box(moved, problem.lower, problem.upper), state

    values = problem.start
    state = strongly_typed(optimizer.init(values), jax.tree.leaves(values)[0].dtype)
    for _ in range(steps):
        if (result := slope(values)) is None:
            return
        values, state = advance(values, state, *result)
    slope(values)
