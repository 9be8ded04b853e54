"""The problems of the layout tables. Every objective is maximised."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxsets as js
from jaxsets.problems import iea37_energy, wake_mimic

RADIUS = {16: 1300, 36: 2000, 64: 3000}
MIN_SPACING = 260


class Problem(NamedTuple):
    site: js.sites.Site
    n: int | tuple[int, int]
    objective: Callable[[js.PointSet], jax.Array]
    budget: int = 300


def farm(turbines: int) -> js.sites.Disc:
    """A site of IEA Wind Task 37, case study 1."""
    return js.sites.Disc((0, 0), RADIUS[turbines], MIN_SPACING)


def hills(points: jax.Array) -> jax.Array:
    """A free-stream speed that varies by a tenth over the smallest farm."""
    x, y = points.T / RADIUS[16]
    return 8.8 * (1 + 0.1 * jnp.sin(3 * x + 1) * jnp.cos(2.5 * y))


HALL = js.sites.Polygons(
    [np.array([[0, 0], [10, 0], [10, 4], [5, 4], [5, 9], [0, 9]])],
    [np.array([[1.5, 1.5], [3, 1.5], [3, 3], [1.5, 3]])],
    min_spacing=0.3,
)


def _events() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, y = (axis.ravel() for axis in np.mgrid[0.125:10:0.25, 0.125:9:0.25])
    return x, y, ((x < 5) | (y < 4)) * (1 + 2 * np.exp(-((x - 8) ** 2 + (y - 2) ** 2) / 4))


#: Places in the hall, and how often something happens at each.
EVENTS = _events()


def coverage(sensors: js.PointSet) -> jax.Array:
    """The percentage of events in an L-shaped hall that some sensor detects."""
    x, y, events = EVENTS
    squares = (sensors.points[:, :1] - x) ** 2 + (sensors.points[:, 1:] - y) ** 2
    missed = (1 - 0.9 * sensors.weights[:, None] * jnp.exp(-squares / 2)).prod(0)
    return 100 * (events * (1 - missed)).sum() / events.sum()


def trapped_charges(charges: js.PointSet) -> jax.Array:
    """Minus the energy of equal charges in a harmonic trap that is tighter along two axes."""
    i, j = np.triu_indices(charges.capacity, 1)
    gaps = jnp.linalg.norm(charges.points[i] - charges.points[j], axis=1)
    return -(1 / gaps).sum() - (np.array([6.0, 12.0, 24.0]) * charges.points**2).sum()


#: Problems to optimise.
SEARCHES = {
    "IEA37, 16 turbines": Problem(farm(16), 16, iea37_energy),
    "IEA37, 16 on 360 bearings": Problem(
        farm(16), 16, functools.partial(iea37_energy, directions=360)
    ),
    "IEA37, 36 turbines": Problem(farm(36), 36, iea37_energy, 1000),
    "IEA37, 64 turbines": Problem(farm(64), 64, iea37_energy, 1000),
    "Coverage, 12 sensors": Problem(HALL, 12, coverage),
    "Trap, 14 charges in 3-D": Problem(js.sites.Disc((0, 0, 0), 1.2, 0.1), 14, trapped_charges),
}

#: Problems to predict, from ``budget`` random layouts.
PREDICTIONS = {
    "IEA37": SEARCHES["IEA37, 16 turbines"],
    "IEA37, uneven terrain": Problem(farm(16), 16, functools.partial(iea37_energy, wind=hills)),
    **{
        f"{name}, n = {label}": Problem(
            js.sites.Box((-50, -50), (50, 50)), n, functools.partial(wake_mimic, **wind)
        )
        for label, n in {"16": 16, "10 to 20": (10, 20)}.items()
        for name, wind in {"F_0": {}, "F_45": {"angle": 45}, "F_40d": {"directions": 40}}.items()
    },
    **{name: SEARCHES[name] for name in ("Coverage, 12 sensors", "Trap, 14 charges in 3-D")},
}
