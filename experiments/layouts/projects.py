"""The small farm as a real project: with a noise limit, a cheap model, a start or two turbines."""

import functools

import jax.numpy as jnp
import numpy as np

import jaxsets as js
from experiments.layouts import simulators
from experiments.layouts.simulators import CORNER, SMALL_SITE, energies_of, horns_rev_wind

TURBINES = 20
HOUSES = CORNER + np.array([(2900, 1900), (-500, 600), (3000, -500)])
#: Decibels at every house. They pass 8% and 1% of random layouts.
LIMIT, TIGHT_LIMIT = 40.1, 39.27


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


def told(wind, limit=None):
    def simulate(layout):
        excess = None if limit is None else noise(layout) - limit
        return js.Outcome(per_point=energies(wind)(layout), constraints=excess)

    return simulate


def quiet(limit):
    return [lambda layout: noise(layout.points, jnp) - limit]


#: The simulator, and the study's further arguments.
JOBS = {
    "noise told": (told("even", TIGHT_LIMIT), {}),
    "tight formula": (told("even"), {"constraints": quiet(TIGHT_LIMIT)}),
    "noise formula": (told("even"), {"constraints": quiet(LIMIT)}),
    "alone": (told("varying"), {}),
    "cheap": (told("varying"), {"cheap": told("no hill")}),
    "misleading": (told("varying"), {"cheap": told("upside down")}),
}


def study(job, seed, calls):
    simulate, settings = JOBS[job]
    return js.optimize(simulate, SMALL_SITE, TURBINES, calls, seed=seed, progress=False, **settings)
