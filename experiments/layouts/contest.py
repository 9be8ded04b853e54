"""`Study` on the simulators that report each point, beside their tools' own optimisers."""

import contextlib
import functools
import io
from unittest import mock

import jax
import numpy as np

import jaxsets as js
from experiments.layouts import simulators
from experiments.layouts.methods import LENIENCE, Spent, spread_out

#: A hundred times the calls of the short study.
PEER_CALLS = 1500


class Counter:
    """Totals from a simulator, for so many calls, and the best at a nearly feasible layout."""

    def __init__(self, simulator):
        self.simulator, self.calls, self.best = simulator, 0, -np.inf

    def record(self, layout, total):
        if self.calls == PEER_CALLS:
            raise Spent
        self.calls, site = self.calls + 1, self.simulator.site
        if total > self.best and site.feasible(layout, LENIENCE * site.size):
            self.best = total
        return total


def study(simulator, seed, calls, each_point):
    site, n, values = simulator

    def simulate(layout):
        return js.Outcome(per_point=values(layout)) if each_point else values(layout).sum()

    return js.optimize(simulate, site, n, calls, seed=seed, progress=False).best.value


def random_layouts(simulator, seed):
    site, n, values = simulator
    layouts = site.sample(jax.random.key(seed), 8, n).unpad()
    return np.mean([values(layout.astype(float)).sum() for layout in layouts])


def spreading(simulator, seed):
    return simulator.values(spread_out(simulator.site, simulator.n, seed)).sum()


def by_topfarm(counter, start, seed):
    from topfarm import TopFarmProblem, easy_drivers
    from topfarm.constraint_components.boundary import (
        ExclusionZone,
        InclusionZone,
        XYBoundaryConstraint,
    )
    from topfarm.constraint_components.spacing import SpacingConstraint
    from topfarm.cost_models.cost_model_wrappers import CostModelComponent
    from topfarm.drivers.random_search_driver import RandomizeTurbinePosition_Circle

    site, n, values = counter.simulator
    land = site._land.buffer(-site.setback, join_style="mitre")
    rings = [np.array(ring.coords)[:-1] - site.centre for ring in (land.exterior, *land.interiors)]
    zones = [InclusionZone(rings[0]), *map(ExclusionZone, rings[1:])]

    def energy(x, y):
        layout = np.column_stack([x, y]) + site.centre
        return counter.record(layout, values(layout).sum())

    steps = RandomizeTurbinePosition_Circle(max_step=site.size / 2)
    driver = easy_drivers.EasyRandomSearchDriver(steps, max_iter=10**6, max_time=10**6)
    np.random.seed(seed)
    TopFarmProblem(
        dict(zip("xy", (start - site.centre).T, strict=True)),
        CostModelComponent("xy", n, energy, maximize=True),
        driver=driver,
        constraints=[
            XYBoundaryConstraint(zones, "multi_polygon"),
            SpacingConstraint(site.min_spacing),
        ],
        reports=False,
    ).optimize()


def by_floris(counter, start, seed, gradient):
    from floris import FlorisModel
    from floris.optimization.layout_optimization.layout_optimization_random_search import (
        LayoutOptimizationRandomSearch,
    )
    from floris.optimization.layout_optimization.layout_optimization_scipy import (
        LayoutOptimizationScipy,
    )

    site, model, yearly = (
        counter.simulator.site,
        simulators.floris_model(),
        FlorisModel.get_farm_AEP,
    )
    model.set(layout_x=start[:, 0], layout_y=start[:, 1])
    corners, spacing = list(map(tuple, site.boundaries[0][0].tolist())), site.min_spacing

    def counted(self, *args, **kwargs):
        layout = np.column_stack([self.layout_x, self.layout_y])
        return 1e9 * counter.record(layout, yearly(self, *args, **kwargs) / 1e9)

    with mock.patch.object(FlorisModel, "get_farm_AEP", counted):
        if gradient:
            LayoutOptimizationScipy(model, corners, min_dist=spacing).optimize()
        else:
            search = LayoutOptimizationRandomSearch(
                model,
                corners,
                min_dist=spacing,
                n_individuals=1,
                relegation_number=0,
                seconds_per_iteration=10**6,
                total_optimization_seconds=10**6,
                use_dist_based_init=False,
                random_seed=seed,
            )
            search._PoolExecutor = None  # In this process, where the calls are counted.
            search.optimize()


def peer(name, seed, gradient):
    """The tool's own optimiser on totals, from the spread layout. SLSQP takes differences."""
    if "farm" not in name or (gradient and "FLORIS" not in name):
        return np.nan
    counter = Counter(simulator := simulators.SIMULATORS[name]())
    start = spread_out(simulator.site, simulator.n, seed)
    with contextlib.suppress(Spent), contextlib.redirect_stdout(io.StringIO()):
        if "FLORIS" in name:
            by_floris(counter, start, seed, gradient)
        else:
            by_topfarm(counter, start, seed)
    return counter.best


def on_simulator(method, **options):
    return lambda name, seed: method(simulators.SIMULATORS[name](), seed, **options)


ENTRANTS = {
    "Random layout": on_simulator(random_layouts),
    "Spread out": on_simulator(spreading),
    **{f"Points {k}": on_simulator(study, calls=k, each_point=True) for k in (15, 20, 40)},
    **{f"Totals {k}": on_simulator(study, calls=k, each_point=False) for k in (36, 100)},
    "FLORIS's SLSQP": functools.partial(peer, gradient=True),
    "Tool's random search": functools.partial(peer, gradient=False),
}


def best_value(entrant, name, seed):
    """What an entrant reaches on the simulator of this name."""
    return float(ENTRANTS[entrant](name, seed))
