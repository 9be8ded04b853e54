from typing import NamedTuple

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import jaxsets as js
from jaxsets.layout.annealing import Annealer
from jaxsets.layout.grids import grids
from jaxsets.layout.spreading import spread
from jaxsets.sites.spots import spots

ISLANDS = js.sites.Polygons(
    [[[-9, -2], [-5, -2], [-5, 2], [-9, 2]], [[5, -1], [9, -1], [9, 1]]],
    min_spacing=1,
    fixed=[[9, 1]],
)


def places_on(site, rng):
    frame = site.frame(np.float32, host=True)
    return frame.to_world(spots(frame, rng, 512))


class Eastward(NamedTuple):
    price: float

    def tally(self, layout):
        return None

    def moved(self, tally, layout, row, options):
        return None

    def score(self, tallies, layouts):
        return (layouts.weights * (layouts.points[..., 0] - self.price)).sum(-1)


@pytest.mark.parametrize("compiled", [False, True])
def test_points_cross_to_another_parcel_and_come_only_while_they_pay(compiled, rng):
    frame = ISLANDS.frame(np.float32)
    frame = frame if compiled else jax.device_get(frame)
    annealer = Annealer(frame, places_on(ISLANDS, rng), (1, 5), compiled)
    start = js.PointSet.unchecked(np.float32([[-7, 0]] * 5), np.float32([0, 1, 0, 0, 0]))
    schedule = np.geomspace(0.5, 1e-3, 1200), np.geomspace(2, 0.05, 1200)
    layout, score = annealer.anneal(Eastward(8.5), start, rng, *schedule)
    # The east edge has room for two points beside the fixed one, or nearly.
    assert ISLANDS.feasible(points := layout.unpad(), tolerance=0) and len(points) == 2
    assert score == pytest.approx((points[:, 0] - 8.5).sum(), abs=1e-5) and score > 0.9


@given(st.integers(0, 2**32 - 1), st.integers(1, 12))
def test_grids_and_spread_layouts_are_feasible_with_no_tolerance(seed, n):
    rng = np.random.default_rng(seed)
    laid = grids(ISLANDS, places_on(ISLANDS, rng), n, 16, rng)
    assert laid.shape[1:] == (n, 2) and ISLANDS.feasible(laid, tolerance=0).all()
    for start in laid[:1]:
        assert ISLANDS.feasible(spread(ISLANDS, start, rng), tolerance=0)


def test_six_points_spread_to_a_hexagon(rng):
    layout = spread(js.sites.Disc((0, 0), 1), rng.uniform(-0.5, 0.5, (6, 2)), rng)
    assert (pdist(layout) ** -2.0).sum() == pytest.approx(6 + 6 / 3 + 3 / 4, rel=0.01)
