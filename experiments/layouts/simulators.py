"""Simulators that report a value for each point. The wind farms need the benchmark group."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely

import jaxsets as js
from experiments.layouts.objectives import EVENTS, HALL


class Simulator(NamedTuple):
    site: js.sites.Site
    n: int
    #: From an [n, d] layout to [n] values, whose sum is maximised.
    values: Callable[[np.ndarray], np.ndarray]


CORNER = np.array([423_000.0, 6_147_000.0])
LEASE = [(0, 0), (2600, -200), (3300, 900), (2100, 1300), (2400, 2500), (900, 2700), (-300, 1500)]
WRECK = [(900, 700), (1500, 600), (1600, 1300), (1000, 1500)]
SMALL_SITE = js.sites.Polygons([CORNER + LEASE], [CORNER + WRECK], setback=40, min_spacing=320)


def speed_up(x, y, hill=0.1):
    """A ridge, a hill and a hollow, in metres from the small farm's corner."""
    ridge = 0.12 * np.exp(-(((y - x / 2 - 1300) / 350) ** 2))
    hill = hill * np.exp(-((x - 2500) ** 2 + (y - 400) ** 2) / 500**2)
    return 1 + ridge + hill - 0.1 * np.exp(-((x - 500) ** 2 + (y - 300) ** 2) / 600**2)


def horns_rev_wind(gain=None):
    """Horns Rev's rose, with a factor on the speed that depends on the offset from the corner."""
    from py_wake.examples.data.hornsrev1 import Hornsrev1Site
    from py_wake.site import XRSite

    wind = Hornsrev1Site()
    if gain is None:
        return wind
    x, y = np.arange(-600, 6000, 40.0), np.arange(-600, 6000, 40.0)
    data = wind.ds.isel(wd=slice(12)).assign_coords(x=x + CORNER[0], y=y + CORNER[1])
    return XRSite(data.assign(Speedup=(("x", "y"), gain(x[:, None], y))), interp_method="linear")


def energies_of(model, **wind):
    """In GWh."""

    def energies(layout):
        _, _, watts, _, local, _ = model(*layout.T, **wind, return_simulationResult=False)
        return 8760e-9 * (watts * local.P_ilk).sum((1, 2))

    return energies


@functools.cache
def small_farm_model():
    from py_wake.examples.data.hornsrev1 import V80
    from py_wake.literature.gaussian_models import Bastankhah_PorteAgel_2014

    return Bastankhah_PorteAgel_2014(horns_rev_wind(speed_up), V80(), k=0.0324555)


def small_farm():
    """20 turbines under a wind that varies by a tenth. Gaussian wakes add plainly."""
    return Simulator(SMALL_SITE, 20, energies_of(small_farm_model()))


@functools.cache
def top_hat_model():
    from py_wake.examples.data.hornsrev1 import V80
    from py_wake.literature.noj import Jensen_1983

    return Jensen_1983(horns_rev_wind(), V80(), k=0.05)


def top_hat_farm():
    """80 turbines on the area of Horns Rev 1. Top-hat wakes add in squares."""
    from py_wake.examples.data.hornsrev1 import wt_x, wt_y

    area = shapely.MultiPoint(np.column_stack([wt_x, wt_y]).astype(float)).convex_hull
    values = energies_of(top_hat_model(), wd=np.arange(0, 360, 3), ws=np.arange(6, 20, 4))
    return Simulator(js.sites.Polygons([area], min_spacing=320), 80, values)


def floris_model():
    from floris import FlorisModel, WindRose

    bearings = np.arange(0, 360, 5.0)
    shares = 0.3 + np.exp(3 * np.cos(np.radians(bearings - 240)) - 3)
    shares += 0.5 * np.exp(6 * np.cos(np.radians(bearings - 20)) - 6)
    settings = FlorisModel.get_defaults()
    settings["solver"]["turbine_grid_points"] = 1
    # These model yawed rotors, which this farm has none of.
    for effect in ("secondary_steering", "yaw_added_recovery", "transverse_velocities"):
        settings["wake"][f"enable_{effect}"] = False
    model = FlorisModel(settings)
    model.set(wind_data=WindRose(bearings, np.array([9.0]), 0.06, shares[:, None] / shares.sum()))
    return model


def floris_farm():
    """30 turbines of 5 MW on an L, with FLORIS's Gaussian wakes and added turbulence."""
    model = floris_model()

    def energies(layout):
        model.set(layout_x=layout[:, 0], layout_y=layout[:, 1])
        model.run()
        return 8760e-9 * model.get_expected_turbine_powers()

    corners = [(0, 0), (4500, 0), (4500, 1800), (2200, 1800), (2200, 3800), (0, 3800)]
    return Simulator(js.sites.Polygons([corners], min_spacing=378), 30, energies)


def sensors():
    """The coverage problem. Each event's credit is shared by the sensors' chances to detect it."""
    x, y, events = EVENTS

    def credits(layout):
        chances = 0.9 * np.exp(-((layout[:, :1] - x) ** 2 + (layout[:, 1:] - y) ** 2) / 2)
        detected = 100 * events * (1 - (1 - chances).prod(0)) / events.sum()
        return chances @ (detected / (chances.sum(0) + 1e-300))

    return Simulator(HALL, 12, credits)


def wells():
    """25 wells at one drawdown share an uneven aquifer, so each one's yield depends on all."""

    def yields(layout):
        x, y = layout.T / 1000
        quality = 1 + 0.5 * np.sin(2.2 * x + 1) * np.cos(1.7 * y - 0.5) + 0.15 * x
        gaps = np.linalg.norm(layout[:, None] - layout, axis=-1)
        drawdown = np.log(1 + (500 / np.maximum(gaps, 1)) ** 2) / 2
        np.fill_diagonal(drawdown, 7 / quality)
        return np.linalg.solve(drawdown, np.full(len(layout), 100.0))

    return Simulator(js.sites.Box((0, 0), (4000, 2500), min_spacing=100), 25, yields)


def charges():
    """The trap problem. Each charge has its own potential, and half of each repulsion."""

    def energies(layout):
        gaps = np.linalg.norm(layout[:, None] - layout, axis=-1) + np.diag([np.inf] * len(layout))
        return -(0.5 / gaps).sum(1) - layout**2 @ [6.0, 12.0, 24.0]

    return Simulator(js.sites.Disc((0, 0, 0), 1.2, 0.1), 14, energies)


SIMULATORS = {
    "small farm": small_farm,
    "FLORIS farm": floris_farm,
    "top-hat farm": top_hat_farm,
    "wells": wells,
    "charges": charges,
    "sensors": sensors,
}
