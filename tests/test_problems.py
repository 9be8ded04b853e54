import csv

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsets import PointSet, pad
from jaxsets.problems import iea37_energy, wake_mimic

ROSE = np.array([25, 24, 29, 36, 63, 65, 100, 122, 63, 38, 39, 83, 213, 46, 32, 22]) / 1000


def plain_energy(points, directions, widening=1):
    """The case study's formulas, a bearing at a time."""
    dx, dy = (points[:, None] - points).transpose(2, 0, 1)
    total = weight = 0
    for t in 2 * np.pi * np.arange(directions) / directions:
        x, y = -dx * np.sin(t) - dy * np.cos(t), dx * np.cos(t) - dy * np.sin(t)
        s = 0.0324555 * np.abs(x) + 130 / np.sqrt(8)
        loss = (1 - np.sqrt(1 - 130**2 / (9 * s**2))) * np.exp(-((y / widening / s) ** 2) / 2)
        speed = 9.8 * (1 - np.linalg.norm(loss * (x > 0), axis=1))
        share = ROSE[round(t * 8 / np.pi) % 16]
        total += share * 3.35 * (np.clip((speed - 4) / 5.8, 0, 1) ** 3).sum()
        weight += share
    return 8760 * total / weight


def plain_mimic(points, angle, directions, combine):
    total = 0
    for t in np.radians(angle + 360 * np.arange(directions) / directions):
        turned = points @ [[np.cos(t), -np.sin(t)], [np.sin(t), np.cos(t)]]
        for i, point in enumerate(turned):
            dx, dy = (point - np.delete(turned, i, 0)).T
            p = np.maximum(dx, 0)
            w = 0.8 / (1 + np.exp(-dx)) * np.exp(-p / 40 - (dy / (3 + 0.15 * p)) ** 2 / 2)
            total += 1 - w.sum() if combine == "sum" else np.prod(1 - w)
    return total / directions


def test_all_published_energies_are_reproduced(shared, x64):
    def rows(name):
        return list(csv.DictReader((shared / "data" / "iea37" / name).read_text().splitlines()))

    farms = {}
    for row in rows("layouts.csv"):
        farms.setdefault(row["layout"], []).append([float(row["x"]), float(row["y"])])
    published = {row["layout"]: float(row["aep_mwh"]) for row in rows("published.csv")}
    assert len(published) == 39
    energies = iea37_energy(pad([farms[name] for name in published]))
    np.testing.assert_allclose(energies, list(published.values()), rtol=0, atol=0.01)
    fine = iea37_energy(pad([farms["baseline-16"], farms["par4-16"]]), directions=360)
    np.testing.assert_allclose(fine, [372_148, 373_150], rtol=0, atol=0.5)


@pytest.mark.parametrize(("n", "directions"), [(8, 7), (8, 16), (64, 360)])
def test_energy_follows_the_formula(n, directions, rng):
    points = rng.uniform(-1500, 1500, (n, 2))
    energy = iea37_energy(points, directions, widening=1.5)
    np.testing.assert_allclose(energy, plain_energy(points, directions, 1.5), rtol=1e-5)


@pytest.mark.parametrize("combine", ["product", "sum"])
def test_the_mimic_follows_the_formula(combine, rng):
    points = rng.uniform(-20, 20, (7, 2))
    value = wake_mimic(points, angle=45, directions=3, combine=combine)
    np.testing.assert_allclose(value, plain_mimic(points, 45, 3, combine), rtol=1e-5)


@given(st.integers(0, 8), st.integers(0, 2**32 - 1))
def test_order_padding_and_a_move_to_map_coordinates_change_nothing(n, seed):
    rng = np.random.default_rng(seed)
    points, mask = rng.integers(-900, 900, (8, 2)), rng.permutation(8) < n
    farm = PointSet(np.where(mask[:, None], points + np.array([4e5, 6e6]), np.nan), mask)
    expected = plain_energy(rng.permutation(points[mask]), 16, 1.5)
    np.testing.assert_allclose(iea37_energy(farm, 16, widening=1.5), expected, rtol=1e-5)


@pytest.mark.parametrize(("fn", "scale"), [(iea37_energy, 500), (wake_mimic, 15)])
def test_gradients_are_right_and_finite(fn, scale, rng, x64):
    mask = np.arange(8) != 2
    both = jax.jit(jax.value_and_grad(lambda points: fn(PointSet(points, mask))))
    points, way = rng.uniform(-scale, scale, (2, 8, 2))
    points[2] = np.nan
    difference = (both(points + 1e-6 * way)[0] - both(points - 1e-6 * way)[0]) / 2e-6
    np.testing.assert_allclose((both(points)[1] * way).sum(), difference, rtol=1e-6)
    for extreme in (np.zeros((8, 2)), 1e5 * points):
        assert np.isfinite(both(extreme)[1]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: iea37_energy(np.zeros((3, 3))), "3-D"),
        (lambda: iea37_energy(np.eye(2), directions=0), "directions"),
        (lambda: iea37_energy(np.eye(2), widening=-1), "widening"),
        (lambda: iea37_energy(PointSet(np.eye(2), [1, 0.5])), "row 1 has weight"),
        (lambda: wake_mimic(np.eye(2), combine="mean"), "combine"),
        (lambda: wake_mimic(np.eye(2), angle=[0, 45]), "angle"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
