"""Points that keep as far apart as they can, with no simulator at all."""

import numpy as np
import scipy

from jaxsets.core.numerics import floating_type
from jaxsets.sites import Site
from jaxsets.sites.spots import spots

SPOTS_PER_POINT, FEWEST_SPOTS, MOST_SPOTS = 64, 256, 8192
# Each point moves up to so often, within so many evaluations of the repulsion.
SWEEPS, WORK = 40, 2**26
#: In units of the repulsion at the typical distance between neighbours.
HOT, COLD = 0.3, 0.003


def spread(site: Site, start: np.ndarray, rng: np.random.Generator, power: float = 2) -> np.ndarray:
    """A layout with a low sum of ``distance ** -power`` over pairs, fixed points included.

    A heat bath keeps the repulsion at many spots, and draws one point at a time from it. The
    start must be feasible, and then so is the result.
    """
    frame, n = site.frame(floating_type(), host=True), len(start)
    count = np.clip(SPOTS_PER_POINT * n, FEWEST_SPOTS, MOST_SPOTS)
    places = np.vstack([start, frame.to_world(spots(frame, rng, count))])
    pitch, spacing = site.pitch(n), frame.safe_spacing * frame.unit * bool(site.min_spacing)

    def effect(point: np.ndarray) -> np.ndarray:
        """At each place: the point's repulsion, and whether it is too near."""
        gaps = scipy.spatial.distance.cdist(point[None], places)[0]
        return np.array([np.maximum(gaps / pitch, 0.05) ** -power, gaps < spacing])

    rows, field = np.arange(n), sum(map(effect, np.vstack([start, site.fixed])))
    sweeps = np.clip(WORK // (n * len(places)), 2, SWEEPS)
    for temperature in np.geomspace(HOT, COLD, sweeps):
        for i in rng.permutation(n):
            field -= effect(places[rows[i]])
            free = np.flatnonzero(field[1] == 0)
            if len(free):
                odds = np.exp((field[0, free].min() - field[0, free]) / temperature).cumsum()
                rows[i] = free[np.searchsorted(odds, rng.random() * odds[-1])]
            field += effect(places[rows[i]])
    return places[rows]
