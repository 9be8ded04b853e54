"""The small farm as a real project: with a noise limit, or with a cheap model at hand."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

import jaxsets as js
from experiments.layouts import contest, simulators
from experiments.layouts.simulators import CORNER, SMALL_SITE, energies_of, horns_rev_wind

TURBINES = 20
HOUSES = CORNER + np.array([(2900, 1900), (-500, 600), (3000, -500)])
#: Decibels at every house. They pass 8% and 1% of random layouts.
LIMIT, TIGHT_LIMIT, DIRECTIONAL_LIMIT = 40.1, 39.27, 40.75


def noise(points, xp=np):
    """Decibels at each house, from hubs 70 m up."""
    distances = xp.sqrt(((points[:, None] - HOUSES) ** 2).sum(-1) + 70**2)
    return 10 * xp.log10((10 ** (9.6 - 0.0004 * distances) / distances**2).sum(0))


@functools.cache
def energies(wind):
    """The costly simulators, and rough ones with other wakes and other terrain."""
    from py_wake.examples.data.hornsrev1 import V80
    from py_wake.literature.gaussian_models import Bastankhah_PorteAgel_2014
    from py_wake.literature.noj import Jensen_1983

    if wind == "varying":
        return simulators.small_farm().values
    if wind == "even":
        return energies_of(Bastankhah_PorteAgel_2014(horns_rev_wind(), V80(), k=0.0324555))
    terrain = {
        "no hill": functools.partial(simulators.speed_up, hill=0),
        "upside down": lambda x, y: 2 - simulators.speed_up(x, y),
    }
    return energies_of(Jensen_1983(horns_rev_wind(terrain[wind]), V80(), k=0.05))


def directional_noise(points):
    """Not the study's form: it carries downwind, and a background adds. 1% of layouts meet 0."""
    east, north = np.moveaxis(HOUSES - points[:, None], -1, 0)
    distances = np.sqrt(east**2 + north**2 + 70**2)
    decibels = 96 - 20 * np.log10(distances) - 0.004 * distances + 3 * east / distances
    return 10 * np.log10(10**3.3 + (10 ** (decibels / 10)).sum(0)) - DIRECTIONAL_LIMIT


def told(wind, limits=lambda layout: None):
    return lambda layout: js.Outcome(per_point=energies(wind)(layout), constraints=limits(layout))


def quiet(limit):
    return {"constraints": [lambda layout: noise(layout.points, jnp) - limit]}


class Job(NamedTuple):
    wind: str
    calls: int
    #: The study's further arguments.
    settings: dict
    limits: Callable = lambda layout: None


JOBS = {
    "noise told": Job("even", 40, {}, lambda x: noise(x) - TIGHT_LIMIT),
    "worst house told": Job("even", 40, {}, lambda x: noise(x).max() - TIGHT_LIMIT),
    "directional noise told": Job("even", 40, {}, directional_noise),
    "tight formula": Job("even", 15, quiet(TIGHT_LIMIT)),
    "noise formula": Job("even", 15, quiet(LIMIT)),
    "cheap model": Job("varying", 8, {"cheap": told("no hill")}),
    "misleading model": Job("varying", 8, {"cheap": told("upside down")}),
    "no model": Job("varying", 8, {}),
}
COLUMNS = "Random layout", "Study"


def study(job, seed):
    simulate = told(job.wind, job.limits)
    return js.optimize(
        simulate, SMALL_SITE, TURBINES, job.calls, seed=seed, progress=False, **job.settings
    )


def best_value(column, name, seed, calls=None):
    """The best legal energy, or NaN if there is none."""
    job = JOBS[name]
    if column == "Random layout":
        return contest.random_layouts((SMALL_SITE, TURBINES, energies(job.wind)), seed)
    found = study(job._replace(calls=calls or job.calls), seed)
    return found.best.value if found.feasible.any() else np.nan
