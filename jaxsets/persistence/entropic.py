"""An approximation to the Wasserstein distance that needs no host: Sinkhorn's iteration."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, ScalarLike

from jaxsets.core.numerics import nan_where, safe_divide, safe_power
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import WHOLE_GRADED_DIAGRAM
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.ops.calls import set_function
from jaxsets.ops.norms import norm
from jaxsets.persistence.arguments import check_finite_order
from jaxsets.persistence.transport import height

# The exponent of a pair that is never matched. Unlike inf it leaves no NaN in a gradient.
NEVER = -80.0


def _smoothed_cost(
    f: PointSet, g: PointSet, unit: Array, p: float, ground: float, epsilon: Array, steps: int
) -> Float[Array, ""]:
    """The least ``cost + epsilon sum P log P`` over fractional matchings P, from the dual."""
    left, right = (safe_divide(height(x, ground), unit) ** p for x in (f, g))
    shifts = jnp.stack([jnp.abs(f.points[:, k, None] - g.points[:, k]) for k in range(2)])
    # Beyond this a pair is never matched, and its power could overflow.
    farthest = 4 * (f.capacity + g.capacity) * (1 + epsilon)
    costs = jnp.minimum(safe_divide(norm(shifts, ground), unit), farthest) ** p
    excess = costs - left[:, None] - right
    live = (left[:, None] > 0) & (right > 0)
    fixed = jax.lax.stop_gradient(jnp.where(live, excess, jnp.inf))

    def price(excess: Array, other: Array, heat: Array) -> Array:
        """Sinkhorn's update of the rows' dual potentials: each bar is matched at most once."""
        best = -(excess + other).min(1).clip(max=0)
        terms = jnp.exp((-((excess + other) + best[:, None]) / heat).clip(NEVER, 0))
        return jnp.maximum(best + heat * (jnp.log(terms.sum(1)) - 1), 0)

    def sweep(prices: Array, heat: Array) -> tuple[Array, None]:
        return price(fixed.T, price(fixed, prices, heat), heat), None

    # Epsilon scaling: annealing from the largest cost speeds up convergence.
    hottest = jnp.maximum(jnp.maximum(left.max(), right.max()), epsilon)
    cooling = jnp.linspace(1, -1, steps + 1, dtype=f.dtype)[1:].clip(0)
    heats = jax.lax.stop_gradient(epsilon * (hottest / epsilon) ** cooling)
    # By the envelope theorem, the dual potentials need no gradient.
    columns = jax.lax.scan(sweep, jnp.zeros(g.capacity, f.dtype), heats)[0]
    rows = jax.lax.stop_gradient(price(fixed, columns, epsilon))
    exponents = -((excess + columns) + rows[:, None]) / epsilon - 1
    plan = jnp.where(live, jnp.exp(exponents.clip(NEVER, 1)), 0)
    return (left - rows).sum() + (right - columns).sum() - epsilon * plan.sum()


def entropic_distance(
    f: PointSet, g: PointSet, p: float, ground: float, epsilon: Array, steps: int
) -> Float[Array, ""]:
    """`entropic_wasserstein` for diagrams that are checked already."""
    p, ground = float(p), float(ground)
    heights = jnp.concatenate([height(f, ground), height(g, ground)])
    unit = safe_divide(heights.sum(), (heights > 0).sum().astype(f.dtype))
    across, first, second = (
        _smoothed_cost(a, b, unit, p, ground, epsilon, steps) for a, b in ((f, g), (f, f), (g, g))
    )
    power = zero_if_equal(across - (first + second) / 2, fingerprint(f), fingerprint(g))
    return nan_where(unit * safe_power(power, 1 / p), jnp.isnan(epsilon + heights.sum()))


@set_function(
    WHOLE_GRADED_DIAGRAM,
    order=1,
    positive=("epsilon",),
    static=("p", "ground", "steps"),
    check=check_finite_order,
)
def entropic_wasserstein(
    f: PointSet,
    g: PointSet,
    p: float = 1,
    ground: float = math.inf,
    epsilon: ScalarLike = 0.02,
    steps: int = 200,
) -> Float[Array, ""]:
    r"""A debiased Sinkhorn approximation to `wasserstein`, which stays on the device.

    .. math:: \Big( C(F, G) - \tfrac12 C(F, F) - \tfrac12 C(G, G) \Big)^{1/p}

    C is the least cost of a fractional matching P plus :math:`\epsilon h^p \sum P \log P`, where h
    is the bars' mean distance to the diagonal. For entropic transport see Cuturi (2013).

    Args:
        f, g: Diagrams of shape ``[n, 2]`` and ``[m, 2]``, or batches of them. Weights must be 0 or
            1.
        p: The order, a finite number from 1 up, by default 1.
        ground: The order of the norm in the plane, from 1 to inf (the default).
        epsilon: The strength of the regularisation, by default 0.02. A smaller one needs more
            steps.
        steps: The number of Sinkhorn iterations, by default 200.

    Returns:
        The approximate distance, of shape ``[*batch]``.

    >>> round(float(entropic_wasserstein([[1, 2], [0, 8]], [[1, 8]])), 2)
    1.5
    """
    return entropic_distance(f, g, p, ground, jnp.asarray(epsilon, f.dtype), steps)
