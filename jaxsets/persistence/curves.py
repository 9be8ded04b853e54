"""Summaries of one diagram: landscapes, silhouettes, Betti curves and entropy."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, ScalarLike

from jaxsets.core.numerics import nan_where, safe_divide
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.domains import DIAGRAM, WHOLE_DIAGRAM
from jaxsets.ops.calls import set_function
from jaxsets.ops.sorting_networks import ordered, sort_columns
from jaxsets.ops.sums import field
from jaxsets.persistence.arguments import check_arguments
from jaxsets.persistence.diffusion import lifetimes

# Up to this many levels, a running top-k over the bars is faster than sorting all the tents.
FEW_LEVELS = 16
BARS_PER_STEP = 4


def tent(bar: Array, t: Array) -> Array:
    """``max(0, min(t - birth, death - t))``. The first axis of ``bar`` holds birth and death."""
    lower = ordered(t - bar[0], bar[1] - t)[0]
    return jnp.where(lower > 0, lower, 0)


def top_tents_cost(n: int, times: int, levels: int) -> int:
    """About how many numbers `top_tents` holds, with what its gradient keeps of each step."""
    return n * times * max(levels // BARS_PER_STEP, 1)


def top_tents(f: PointSet, t: Float[Array, "t"], levels: int) -> Float[Array, "levels t"]:
    """`landscape` for a diagram that is checked already."""
    if levels > FEW_LEVELS:
        ranked = sort_columns(tent(f.points.T[:, :, None], t))[::-1][:levels]
        return jnp.pad(ranked, ((0, levels - len(ranked)), (0, 0)))

    def insert(top: list[Array], bars: Array) -> tuple[list[Array], None]:
        for bar in bars:
            value, top = tent(bar, t), list(top)
            for level in range(levels):
                value, top[level] = ordered(value, top[level])
        return top, None

    steps = -(-f.capacity // BARS_PER_STEP)
    blocks = f.resized(steps * BARS_PER_STEP).points.reshape(steps, BARS_PER_STEP, 2)
    return jnp.stack(jax.lax.scan(insert, [jnp.zeros_like(t)] * levels, blocks)[0])


@set_function(WHOLE_DIAGRAM, sets=1, static=("levels",), check=check_arguments)
def landscape(f: PointSet, t: Float[ArrayLike, "t"], levels: int) -> Float[Array, "levels t"]:
    r"""The first levels of the persistence landscape (Bubenik, 2015).

    .. math:: \lambda_k(t) = \text{the $k$-th largest of } \max(0, \min(t - b, d - t))

    Args:
        f: A diagram of shape ``[n, 2]``, or a batch of them. Weights must be 0 or 1.
        t: The ``[t]`` times at which to evaluate it.
        levels: The number of levels, which must be static under ``jit``.

    Returns:
        An array of shape ``[*batch, levels, t]``, with the highest level first.

    >>> landscape([[0, 4], [1, 3]], t=[1, 2], levels=3).tolist()
    [[1.0, 2.0], [0.0, 1.0], [0.0, 0.0]]
    """
    t = jnp.asarray(t)
    return nan_where(top_tents(f, t, int(levels)), jnp.isnan(t + f.weights[0]))


@set_function(DIAGRAM, sets=1, check=check_arguments)
def silhouette(f: PointSet, t: Float[ArrayLike, "t"], power: ScalarLike = 1) -> Float[Array, "t"]:
    r"""The mean of the bars' tent functions, weighted by a power of their lifetimes.

    .. math:: \phi(t) = \frac{\sum_p \mathrm{pers}(p)^\alpha \max(0, \min(t - b, d - t))}
                             {\sum_p \mathrm{pers}(p)^\alpha}

    See Chazal et al. (2014).

    Args:
        f: A diagram of shape ``[n, 2]``, or a batch of them.
        t: The ``[t]`` times at which to evaluate it.
        power: The exponent alpha, from 0 up, by default 1.

    Returns:
        An array of shape ``[*batch, t]``. An empty diagram gives 0.

    >>> [round(value, 4) for value in silhouette([[0, 6], [2, 4]], t=[1, 3]).tolist()]
    [0.75, 2.5]
    """
    t, spans = jnp.asarray(t), lifetimes(f)
    # A softmax of the logarithms, so that no power overflows.
    logs = jnp.where(spans > 0, power * jnp.log(jnp.where(spans > 0, spans, 1)), -jnp.inf)
    logs = jnp.where((spans == 0) & (power == 0), 0, logs)
    shares = f.weights * jnp.exp(logs - jax.lax.stop_gradient(jnp.nan_to_num(logs.max())))
    shares = safe_divide(shares, shares.sum())
    values = field(
        lambda bar, at: tent(bar, at[0]), PointSet.unchecked(f.points, shares), t[:, None]
    )
    return nan_where(values, jnp.isnan(t) | ~(jnp.asarray(power) >= 0))


@set_function(DIAGRAM, sets=1, check=check_arguments)
def betti_curve(f: PointSet, t: Float[ArrayLike, "t"]) -> Float[Array, "t"]:
    r"""The number of bars that are alive at each time, each counted with its weight.

    .. math:: \beta(t) = \sum_p 1[b \le t < d]

    Args:
        f: A diagram of shape ``[n, 2]``, or a batch of them.
        t: The ``[t]`` times at which to evaluate it.

    Returns:
        An array of shape ``[*batch, t]``.

    >>> betti_curve([[0, 2], [1, 3]], t=[0, 1, 2, 3]).tolist()
    [1.0, 2.0, 1.0, 0.0]
    """
    t = jnp.asarray(t)

    def alive(bar: Array, at: Array) -> Array:
        return ((bar[0] <= at[0]) & (at[0] < bar[1])).astype(f.dtype)

    return nan_where(field(alive, f, t[:, None]), jnp.isnan(t + f.weights[0]))


@set_function(DIAGRAM, sets=1)
def entropy(f: PointSet) -> Float[Array, ""]:
    r"""The persistent entropy: the Shannon entropy of the normalised lifetimes.

    .. math:: -\sum_p s_p \log s_p, \qquad s_p = \mathrm{pers}(p) \Big/ \sum_q \mathrm{pers}(q)

    Args:
        f: A diagram of shape ``[n, 2]``, or a batch of them.

    Returns:
        The entropy in nats, of shape ``[*batch]``. An empty diagram gives 0.

    >>> round(float(entropy([[0, 1], [5, 6]])), 4)
    0.6931
    """
    spans = lifetimes(f)
    total, longest = (f.weights * spans).sum(), jnp.arange(f.capacity) == spans.argmax()
    # For a share close to 1, log1p of the other bars' total avoids cancellation.
    rest = ((f.weights - longest) * spans).sum()
    logs = jnp.where(
        longest & (f.weights >= 1),
        jnp.log1p(safe_divide(jnp.maximum(rest, 0), spans.max())),
        -jnp.log(jnp.where(spans > 0, safe_divide(spans, total), 1)),
    )
    return (f.weights * safe_divide(spans, total) * logs).sum()
