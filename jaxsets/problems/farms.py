"""Wind farms as differentiable functions of a layout."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxsets.core.numerics import cropped, safe_sqrt
from jaxsets.core.sets import PointSet, Sets, as_sets
from jaxsets.core.sets.domains import WHOLE_POINTS
from jaxsets.ops.batching import map_in_chunks
from jaxsets.ops.calls import set_function
from jaxsets.problems.wakes import squared_loss

# IEA Wind Task 37, case study 1 (Baker et al., 2019), in metres, seconds and megawatts.
_DIAMETER = 130.0
_CUT_IN_SPEED, _WIND_SPEED, _RATED_POWER, _HOURS = 4.0, 9.8, 3.35, 8760
_WIND_ROSE = np.array([25, 24, 29, 36, 63, 65, 100, 122, 63, 38, 39, 83, 213, 46, 32, 22]) / 1000


@set_function(WHOLE_POINTS, sets=1, positive=("widening",), static=("directions", "wind"))
def iea37_energy(
    layout: PointSet,
    directions: int = 16,
    widening: ArrayLike = 1.0,
    wind: Callable[[Array], Array] | None = None,
) -> Float[Array, ""]:
    r"""A wind farm's yearly energy, by case study 1 of IEA Wind Task 37 (Baker et al., 2019).

    A turbine x metres downwind of another and y across loses this share of the wind's speed:

    .. math:: \Big(1 - \sqrt{1 - C_T D^2 / 8 s^2}\Big) e^{-y^2 / 2 s^2},
        \quad s = 0.0324555 x + D / \sqrt 8

    The diameter D is 130 m, and the thrust coefficient 8/9. Losses add in squares. Power grows with
    the cube of the speed's excess over 4 m/s, up to 3.35 MW at 9.8 m/s.

    Args:
        layout: The turbines' ``[n, 2]`` positions, in metres east and north, or a batch of layouts.
            Weights must be 0 or 1.
        directions: The number of evenly spaced wind directions, by default 16. Each has a frequency
            in proportion to that of the nearest of the study's 16.
        widening: A factor on every wake's width, by default 1. Above 1 it smooths away local
            optima.
        wind: A function from ``[n, 2]`` positions to ``[n]`` undisturbed speeds. By default the
            speed is 9.8 m/s everywhere.

    Returns:
        The energy in MWh, of shape ``[*batch]``.

    >>> round(float(iea37_energy([[0.0, 0.0]])))
    29346
    """
    return _energies(layout, directions, widening, wind).sum()


def iea37_energies(layout: Sets, directions: int = 16) -> Float[Array, "*batch n"]:
    """Each turbine's share of `iea37_energy`, as a wind simulator reports it.

    Args:
        layout: The turbines' ``[n, 2]`` positions, in metres east and north, or a batch of layouts.
        directions: The number of evenly spaced wind directions, by default 16.

    Returns:
        The energies in MWh, of shape ``[*batch, n]``, with 0 for padding.

    >>> iea37_energies([[0.0, 0.0], [1e6, 1e5]]).round().tolist()
    [29346.0, 29346.0]
    """
    farms = as_sets(layout, "layout")
    return cropped(_padded_energies(farms, directions), farms.weights.shape)


def _energies(
    layout: PointSet,
    directions: int,
    widening: ArrayLike = 1.0,
    wind: Callable[[Array], Array] | None = None,
) -> Float[Array, " n"]:
    east, north, pairs = _separations(layout, directions)
    # Opposite winds see the same wakes, with the two turbines of each pair swapped.
    sides = 1 if directions % 2 else 2
    bearings = 2 * np.pi * np.arange(directions // sides) / directions
    shares = _shares(directions).reshape(sides, -1).T
    free = _WIND_SPEED if wind is None else wind(layout.points)
    span = _WIND_SPEED - _CUT_IN_SPEED

    def mean_power(sin: Array, cos: Array, share: Array) -> Array:
        downwind, across = -east * sin - north * cos, east * cos - north * sin
        squares = squared_loss(downwind, across / widening, _DIAMETER)
        waked = [pairs & (downwind > 0), pairs & (downwind < 0)][:sides]
        loss = safe_sqrt(jnp.stack([jnp.where(w, squares, 0).sum(0) for w in waked]))
        output = jnp.clip((free - _CUT_IN_SPEED) / span - loss * (free / span), 0, 1) ** 3
        return _RATED_POWER * (share[:, None] * output * layout.weights).sum(0)

    return _HOURS * _sum_over(mean_power, layout, np.sin(bearings), np.cos(bearings), shares)


_padded_energies = set_function(WHOLE_POINTS, sets=1, static=("directions",))(_energies)


@set_function(WHOLE_POINTS, sets=1, static=("directions", "combine"))
def wake_mimic(
    layout: PointSet,
    angle: ArrayLike = 0.0,
    directions: int = 1,
    combine: Literal["product", "sum"] = "product",
) -> Float[Array, ""]:
    r"""A smooth, cheap stand-in for a wind farm's output, on ``[-50, 50]^2``.

    With x along the wind from j to i, y across it and ``p = max(x, 0)``, the wake of j at i is

    .. math:: w_{ij} = 0.8\, \mathrm{sigmoid}(x)\, e^{-p / 40 - (y / (3 + 0.15 p))^2 / 2}

    Args:
        layout: The turbines' ``[n, 2]`` positions, or a batch of layouts. Weights must be 0 or 1.
        angle: Where the wind blows towards, in degrees anticlockwise from the x axis, by default 0.
        directions: The number of winds to average over, spread evenly round the circle from
            ``angle``, by default 1.
        combine: With ``"product"``, the default, turbine i yields the product of ``1 - w_ij``. With
            ``"sum"`` it yields 1 minus the sum of ``w_ij``.

    Returns:
        The output in units of one undisturbed turbine, of shape ``[*batch]``.

    >>> round(float(wake_mimic([[0.0, 0.0], [0.0, 40.0]], angle=90)), 4)
    1.7057
    """
    if combine not in ("product", "sum"):
        raise ValueError(f'combine must be "product" or "sum", not {combine!r}.')
    if jnp.ndim(angle):
        raise ValueError(f"angle must be one number, but has shape {jnp.shape(angle)}.")
    east, north, pairs = _separations(layout, directions)
    angles = jnp.deg2rad(angle + jnp.arange(directions, dtype=layout.dtype) * (360 / directions))

    def total(sin: Array, cos: Array) -> Array:
        along, across = east * cos + north * sin, north * cos - east * sin
        behind = jnp.maximum(along, 0)
        decay = jnp.exp(-behind / 40 - (across / (3 + 0.15 * behind)) ** 2 / 2)
        wakes = jnp.where(pairs, 0.8 * jax.nn.sigmoid(along) * decay, 0)
        output = 1 - wakes.sum(0) if combine == "sum" else jnp.exp(jnp.log1p(-wakes).sum(0))
        return (output * layout.weights).sum()

    return _sum_over(total, layout, jnp.sin(angles), jnp.cos(angles)) / directions


def _separations(
    layout: PointSet, directions: int
) -> tuple[Float[Array, "n n"], Float[Array, "n n"], Bool[Array, "n n"]]:
    """The offsets east and north from the row's turbine to the column's, and a mask of pairs."""
    if layout.dimension != 2:
        raise ValueError(f"A wind farm is [n, 2], but this layout is {layout.dimension}-D.")
    if not isinstance(directions, int | np.integer) or directions < 1:
        raise ValueError(f"directions must be a positive integer, not {directions!r}.")
    east, north = (axis - axis[:, None] for axis in layout.points.T)
    return east, north, layout.mask & layout.mask[:, None] & ~jnp.eye(layout.capacity, dtype=bool)


def _shares(directions: int) -> np.ndarray:
    """How often the wind comes from each bearing. One midway between two bins takes their mean."""
    bins = len(_WIND_ROSE)
    position = np.arange(directions) * bins / directions
    nearest = np.array([np.floor(position + 0.5), np.ceil(position - 0.5)], int)
    shares = _WIND_ROSE[nearest % bins].sum(0)
    return shares / shares.sum()


def _sum_over(term: Callable[..., Array], layout: PointSet, *winds: ArrayLike) -> Array:
    """Add a term up over the winds, a few at a time where the farm is large."""
    rows = [jnp.asarray(column, layout.dtype) for column in winds]
    return map_in_chunks(lambda row: term(*row), rows, 32 * layout.capacity**2).sum(0)
