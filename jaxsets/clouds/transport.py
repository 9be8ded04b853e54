"""Exact optimal transport between weighted clouds, by POT's network simplex."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.spatial.distance import cdist

from jaxsets.clouds.host import Cloud, solve_on_host
from jaxsets.clouds.mean_maps import probability
from jaxsets.clouds.sliced import check_order, is_quadratic
from jaxsets.numerics import poison, safe_divide, safe_power, safe_sqrt
from jaxsets.primitives.calls import set_function
from jaxsets.sets import PointSet
from jaxsets.sets.domains import CLOUD
from jaxsets.sets.identity import fingerprint, settle

# The solver resolves about 1e-15 of the largest cost. Beside an outlier, or with a large p, the
# costs that matter can be smaller, so those beyond this multiple of them are cut.
COST_RANGE = 1e4
MAX_ROUNDS = 64
MAX_PIVOTS = 2**31 - 1
OPTIMAL = 1
# A flow below this share of both of its ends is the solver's rounding.
SLIVER = 1e-12


def transport_cost(x: PointSet, y: PointSet, p: Any) -> Float[Array, ""]:
    """The Wasserstein distance, or its square if `is_quadratic`."""
    solver = partial(_solve, _network_simplex())
    plan = solve_on_host(solver, x, y, jnp.asarray(p), (x.capacity + y.capacity, 4))
    rows, columns, flows, potentials = plan.T
    gaps = x.points[rows.astype(int)] - y.points[columns.astype(int)]
    squares = (jnp.where(flows[:, None] > 0, gaps, 0) ** 2).sum(1)
    longest = jax.lax.stop_gradient(squares.max())
    # The potentials, with those of y from the end, only supply the derivatives in the masses.
    masses = jnp.concatenate([probability(x).weights, probability(y).weights[::-1]])
    total = (potentials * (masses - jax.lax.stop_gradient(masses))).sum()
    if is_quadratic(p):
        value = longest * total + (flows * squares).sum()
    else:
        total += (flows * safe_power(safe_divide(squares, longest), p / 2)).sum()
        value = jnp.sqrt(longest) * safe_power(total, 1 / p)
    return poison(value, ~flows.any())


def _network_simplex() -> Callable[..., Any]:
    try:
        # The checks in ot.emd, which wraps this, take longer than solving for small clouds.
        from ot.lp.emd_wrap import emd_c
    except ImportError as error:
        raise ImportError(
            "The exact Wasserstein distance between clouds needs POT: "
            'pip install "jaxsets[transport]".'
        ) from error
    return emd_c


def _solve(simplex: Any, x: Cloud, y: Cloud, order: np.ndarray, plan: np.ndarray) -> None:
    """Write rows of (point of x, point of y, flow, potential in units of the largest cost paid)."""
    if (p := float(order[0])) < 1:
        return
    # Equal weights become whole numbers times a power of two, so that no flow is rounded.
    total, exponent = math.frexp(x.total * y.total)
    a, b = x.masses * math.ldexp(y.total, -exponent), y.masses * math.ldexp(x.total, -exponent)
    squares = cdist(x.points, y.points, "sqeuclidean")
    cap = largest = float(squares.max()) or 1.0
    reach = COST_RANGE ** (2 / p)
    for _ in range(MAX_ROUNDS):
        costs = (squares if cap == largest else np.minimum(squares, cap)) / cap
        flows, _, u, v, status = simplex(a, b, costs if p == 2 else costs ** (p / 2), MAX_PIVOTS, 1)
        if status != OPTIMAL:
            return
        i, j = (flows > np.minimum(SLIVER * a[:, None], SLIVER * b)).nonzero()
        longest = float(squares[i, j].max())
        if longest > cap:
            # The plan took a route whose cost was cut.
            cap = min(cap * reach, largest)
        elif 0 < longest * reach**2 < cap:
            cap = longest * reach
        else:
            break
    else:
        return
    used = plan[: len(i)]
    used[:, 0], used[:, 1], used[:, 2] = x.rows[i], y.rows[j], flows[i, j] / total
    if longest > 0:
        unit = (cap / longest) ** (p / 2)
        plan[x.rows, 3] = (u - u[0]) * unit
        plan[-1 - y.rows, 3] = (v - v[0]) * unit


@set_function(CLOUD, static=("p",), check=partial(check_order, finite=True))
def wasserstein(x: PointSet, y: PointSet, p: float = 2) -> Float[Array, ""]:
    r"""The exact Wasserstein distance. It calls POT on the host: install ``jaxsets[transport]``.

    .. math:: W_p^p = \min_\pi \sum_{i, j} \pi_{ij} |x_i - y_j|^p

    The plans pi have the clouds' masses as their row and column sums. Derivatives hold the best
    plan fixed, and those in the weights come from the dual potentials.

    >>> round(float(wasserstein([[0.0, 0.0], [6.0, 0.0]], [[3.0, 4.0]])), 4)
    5.0
    """
    value = settle(transport_cost(x, y, p), fingerprint(x), fingerprint(y))
    return safe_sqrt(value) if is_quadratic(p) else value
