"""Beat the published layouts of IEA Wind Task 37, case study 1, with the model's own gradient.

The energy has very many local maxima, so most of the work goes into where each climb starts.

1. Draw sheared grids, which can hide all their rows between the wind's bearings at once. In one
   family the grid overhangs the site and is pulled back onto its boundary. In the other, evenly
   spaced turbines line the boundary and the grid lies within. Keep the best of each family.
2. Tune the few numbers that define each of those grids, by random steps.
3. Climb from each, first with widened wakes, which smooth away the shallow maxima. Steps are
   short, for long ones would break up the rows.
4. Take the best few, and repeat: move one turbine to the best of many random places, climb
   again, and keep the result if it is better. A gradient cannot carry a turbine across a wake.

The settings were chosen on seed 100. The search runs in float32. Its result is checked, with no
tolerance, and scored in float64.
"""

import functools
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import jax
import numpy as np

from experiments.layouts.objectives import MIN_SPACING, RADIUS, farm
from jaxsets import PointSet, layout, sites
from jaxsets.problems import iea37_energy

# The best entries in Baker et al. (2019) that lie within 5 mm of the limits, in MWh.
PUBLISHED = {16: 418_924, 36: 882_383, 64: 1_526_475}
BATCH, STEPS = 16, 100


class Effort(NamedTuple):
    """How much work each stage gets. ``BATCH`` divides ``climbs``, which divides ``draws``."""

    draws: int = 65_536
    tunings: int = 80
    climbs: int = 256
    rounds: int = 50
    places: int = 64


class Record(NamedTuple):
    """A layout in float64, with its energy in MWh on 16 bearings and on 360."""

    points: np.ndarray
    energy: float
    energy_360: float


def grid_layouts(genes: np.ndarray, n: int, radius: float, *, ring: bool) -> np.ndarray:
    """One layout for each row of eight numbers between 0 and 1."""
    shear, stretch, along, across, turn, scale, share, phase = genes.T[..., None]
    # Points are complex numbers here, so that turning is a product.
    i, j = (index.ravel() for index in np.mgrid[-10:11, -5:6])
    nodes = i + along + (j + across) * (shear - 0.5 + 1j * (0.8 + 2.2 * stretch))
    nodes = np.take_along_axis(nodes, np.abs(nodes).argsort(1)[:, :n], 1)
    nodes *= np.exp(1j * np.pi * turn)
    if ring:
        inner = np.rint(n * (0.35 + 0.4 * share)).astype(int)
        nodes *= (0.55 + 0.4 * scale) / np.abs(np.take_along_axis(nodes, inner - 1, 1))
        boundary = np.exp(2j * np.pi * (np.arange(n) + phase) / (n - inner))
        points = np.where(np.arange(n) < inner, nodes, boundary)
    else:
        nodes *= (1 + 0.5 * scale) / np.abs(nodes[:, -1:])
        points = nodes / np.maximum(1, np.abs(nodes))
    return (radius * np.stack([points.real, points.imag], -1)).astype(np.float32)


def widened_energy(turbines: PointSet, widening: float) -> jax.Array:
    return iea37_energy(turbines, widening=widening)


@jax.jit
def energies(farms: jax.Array) -> jax.Array:
    """The energy of each farm in ``[batches, BATCH, n, 2]``, a cache's worth at a time."""
    return jax.lax.map(iea37_energy, farms)


def score(farms: np.ndarray) -> np.ndarray:
    """The energy of each farm, in the shape of their batch."""
    values = energies(farms.reshape(-1, BATCH, *farms.shape[-2:]))
    return np.asarray(values).reshape(farms.shape[:-2])


def climb(
    farms: np.ndarray, site: sites.Disc, schedule: list[tuple[float, float]]
) -> tuple[np.ndarray, np.ndarray]:
    """Each farm and its energy, after a climb for each (widening, first step in metres)."""
    results = []
    for starts in np.split(farms, len(farms) // BATCH):
        for widening, step in schedule:
            result = layout.maximize(
                widened_energy, starts, site, args=(widening,), steps=STEPS, step_size=step
            )
            starts = result.layouts
        results.append((result.layouts.points, result.values))
    return np.concatenate([r[0] for r in results]), np.concatenate([r[1] for r in results])


def relocated(
    rng: np.random.Generator, farms: np.ndarray, site: sites.Disc, places: int
) -> np.ndarray:
    """Each farm with one turbine, chosen at random, at the best of some random places."""
    count, n, _ = farms.shape
    key = jax.random.key(rng.integers(2**31))
    # Drawn from a wider disc and pulled in, many places lie on the boundary, as good ones do.
    spots = 1.15 * np.asarray(site.uniform(key, (count, places)))
    spots /= np.maximum(1, np.linalg.norm(spots, axis=-1, keepdims=True) / site.radius)
    trials = np.repeat(farms[:, None], places, 1)
    trials[np.arange(count), :, rng.integers(n, size=count)] = spots
    # The model sees no wake between very close turbines, so crowded places must be ruled out.
    gaps = np.linalg.norm(spots[:, :, None] - farms[:, None], axis=-1).min(-1)
    values = np.where(gaps >= MIN_SPACING, score(trials), -np.inf)
    return trials[np.arange(count), values.argmax(1)]


def best_of(rows: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-values, kind="stable")[:count]
    return rows[order], values[order]


def tuned_grids(rng: np.random.Generator, n: int, effort: Effort, *, ring: bool) -> np.ndarray:
    """The most promising layouts of one family."""
    build = functools.partial(grid_layouts, n=n, radius=RADIUS[n], ring=ring)
    genes = rng.random((effort.draws, 8))
    values = [score(build(part)) for part in np.split(genes, effort.draws // effort.climbs)]
    genes, values = best_of(genes, np.concatenate(values), effort.climbs)
    for _ in range(effort.tunings):
        trials = np.clip(rng.normal(genes, 0.04 * rng.random((len(genes), 1))), 0, 1)
        gained = score(build(trials))
        better = gained > values
        genes[better], values[better] = trials[better], gained[better]
    return build(genes)


def search(n: int, seed: int, effort: Effort) -> Record:
    """The best layout of ``n`` turbines that the four stages find."""
    rng, site = np.random.default_rng(seed), farm(n)
    farms = np.concatenate([tuned_grids(rng, n, effort, ring=ring) for ring in (False, True)])
    farms, values = best_of(*climb(farms, site, [(1.25, 40.0), (1.0, 15.0)]), BATCH)
    for turn in range(effort.rounds):
        moved, gained = climb(relocated(rng, farms, site, effort.places), site, [(1.0, 20.0)])
        better = gained > values
        farms[better], values[better] = moved[better], gained[better]
        if turn % 10 == 9:
            # The best farm takes the place of the worst, so that the effort gathers on it.
            farms[values.argmin()], values[values.argmin()] = farms[values.argmax()], values.max()

    points = farms[values.argmax()].astype(np.float64)
    if not site.feasible(points, tolerance=0):
        raise RuntimeError("The best layout is not strictly feasible.")
    with jax.enable_x64():
        return Record(points, *(float(iea37_energy(points, bearings)) for bearings in (16, 360)))


def table(pool: Executor, seed: int) -> Iterator[str]:
    """Lines of Markdown: our best layout of each size beside the published one."""
    searches = {n: pool.submit(search, n, seed, Effort()) for n in RADIUS}
    yield "| Turbines | Ours | Best published | Ours on 360 bearings |\n" + "| --- " * 4 + "|"
    for n, running in searches.items():
        record = running.result()
        yield f"| {n} | {record.energy:,.0f} | {PUBLISHED[n]:,} | {record.energy_360:,.0f} |"
