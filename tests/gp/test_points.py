"""The model of each point's value, against simulators that it knows nothing of."""

from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxsets as js
from jaxsets.gp.points.evidence import Guide, Regression, Rows, condensed
from jaxsets.gp.points.fitting import Learner
from jaxsets.gp.points.runs import thinned
from jaxsets.gp.points.slopes import slopes
from jaxsets.gp.points.tally import Surface
from jaxsets.gp.points.terms import rose_of

CORNER = np.array([484_000.3, 5_716_000.7])
FIELD = js.sites.Box(CORNER, CORNER + 2000, min_spacing=150)


def farm(layout, standing=np.zeros((0, 2))):  # noqa: B008
    """Each turbine's output on a slope, behind top-hat wakes that multiply."""
    offsets = (layout[:, None] - np.vstack([layout, standing])) @ [1, 1j]
    winds = np.radians(np.arange(0, 360, 3))[:, None, None]
    turned = offsets * np.exp(-1j * winds)
    radius = 50 + 0.07 * np.abs(turned.real)
    inside = (turned.real > 0) * np.clip((radius - np.abs(turned.imag)) / 50 + 0.5, 0, 1)
    speeds = (1 - 0.5 * inside * (50 / radius) ** 2).prod(2)
    shares = np.exp(np.cos(winds[:, 0] - 1))
    slope = 1 + 0.03 * np.sin((layout[:, 0] - CORNER[0]) / 600)
    return 1000 * slope * (shares * speeds**3).sum(0) / shares.sum()


def drawn(site, count, n, seed=0):
    centred = site.translated(-site.centre).sample(jax.random.key(seed), count, n)
    return [layout + site.centre for layout in centred.unpad()]


@pytest.fixture(scope="module")
def model():
    layouts = drawn(FIELD, 10, (14, 20))
    return js.gp.fit_points(layouts, [farm(layout) for layout in layouts], FIELD)


def test_ten_runs_of_several_counts_predict_points_and_totals_with_honest_variances(model):
    layouts = drawn(FIELD, 30, 18, seed=1)
    truth = np.array([farm(layout) for layout in layouts])
    points, totals = model.predict_points(layouts), model.predict(layouts)
    assert js.gp.q2(truth.ravel(), points.mean.ravel()) > 0.995
    assert js.gp.q2(truth.sum(1), totals.mean) > 0.99
    np.testing.assert_allclose(points.mean.sum(1), totals.mean, rtol=1e-6)
    for (mean, variance), told in ((points, truth), (totals, truth.sum(1))):
        assert 0.5 < np.sqrt(((told - mean) ** 2 / variance).mean()) < 2


def test_order_and_padding_change_nothing(model, rng):
    [layout], order = drawn(FIELD, 1, 9, seed=2), rng.permutation(9)
    both = model.predict_points([layout[order], layout[:4]])
    np.testing.assert_allclose(both.mean[0], model.predict_points(layout).mean[order], rtol=1e-5)
    np.testing.assert_allclose(both.mean[1, :4], model.predict_points(layout[:4]).mean, rtol=1e-5)
    assert not np.array(both)[:, 1, 4:].any()


@pytest.mark.usefixtures("unoptimized")
def test_it_is_an_argument_of_jit_and_its_gradient_matches_differences(model, rng):
    centred, way = model._replace(origin=np.zeros(2)), rng.normal(size=(6, 2))
    layout = drawn(FIELD, 1, 6, seed=3)[0] - FIELD.centre

    def mean_and_variance(points, model):
        return tuple(model.predict(points))

    traced = jax.jit(jax.value_and_grad(mean_and_variance, has_aux=True))
    found, gradient = traced(layout, centred)
    np.testing.assert_allclose(found, centred.predict(layout), rtol=1e-2)
    ahead, behind = centred.predict([layout + way, layout - way]).mean
    assert (gradient * way).sum() == pytest.approx((ahead - behind) / 2, rel=0.03)


def test_it_is_saved_and_loaded(model, tmp_path):
    js.save(tmp_path / "model.jaxsets", model)
    layouts = drawn(FIELD, 2, 15, seed=4)
    again = js.load(tmp_path / "model.jaxsets")
    np.testing.assert_array_equal(again.predict_points(layouts), model.predict_points(layouts))


def test_a_stored_model_predicts_as_it_did():
    stored = js.load(Path(__file__).parents[1] / "storage" / "point_model.jaxsets")
    found = stored["model"].predict_points(stored["layout"])
    np.testing.assert_allclose(found, stored["predictions"], rtol=1e-3)


def test_noise_is_averaged_out_and_totals_alone_help(rng):
    layouts = drawn(FIELD, 60, 12)
    values = [farm(layout) + 15 * rng.normal(size=12) for layout in layouts]
    few = js.gp.fit_points(layouts[:3], values[:3], FIELD)
    mixed = js.gp.fit_points(layouts[:40], values[:3] + [v.sum() for v in values[3:40]], FIELD)
    truth = [farm(layout).sum() for layout in layouts[40:]]
    errors = [np.std(m.predict(layouts[40:]).mean - truth) for m in (few, mixed)]
    assert errors[1] < min(errors[0], 15 * 12**0.5)


def test_the_last_of_many_fixed_points_casts_its_shadow():
    # All the others stand in one spot that is nearer to the centre.
    standing = np.vstack([np.tile(CORNER + np.array([1000, -1500]), (130, 1)), CORNER - 1])
    standing[-1] = CORNER + np.array([1000, 3600])
    learner = Learner(js.sites.Box(CORNER, CORNER + 2000, fixed=standing), 4)
    fewer = learner.basis._replace(fixed=learner.basis.fixed[:-1])
    weights, layout = random_weights(learner, 0), learner.local(drawn(FIELD, 1, 4)[0])
    every, others = (slopes(basis, weights, layout).values for basis in (learner.basis, fewer))
    assert np.abs(every - others).min() > 1e-5


def test_fixed_points_teach_what_neighbours_do():
    standing = drawn(FIELD, 1, 12, seed=5)[0]
    site = js.sites.Box(CORNER, CORNER + 2000, 150, fixed=standing)
    layouts = drawn(site, 30, 6)
    values = np.array([farm(layout, standing) for layout in layouts])
    found = js.gp.fit_points(layouts[:20], values[:20], site).predict_points(layouts[20:])
    assert js.gp.q2(values[20:].ravel(), found.mean.ravel()) > 0.98


@pytest.mark.parametrize("dimension", [1, 3, 7])
def test_charges_in_other_dimensions(dimension):
    def energies(x):
        return (1 / (0.2 + np.linalg.norm(x[:, None] - x, axis=-1))).sum(1) + 5 * (x**2).sum(1)

    layouts = drawn(site := js.sites.Disc([0] * dimension, 1, 0.05), 24, 8)
    values = np.array([energies(layout) for layout in layouts])
    found = js.gp.fit_points(layouts[:16], values[:16], site).predict_points(layouts[16:])
    assert js.gp.q2(values[16:].ravel(), found.mean.ravel()) > 0.999


@pytest.mark.parametrize(
    "total",
    [
        lambda each, layout: -1e-6 * each.sum(),
        lambda each, layout: each.sum() - 0.3 * (layout[:, 1] - CORNER[1]).sum(),
    ],
    ids=["other units", "less a cost"],
)
def test_a_total_need_not_be_the_sum(total):
    layouts = drawn(FIELD, 26, 10)
    told = [js.Outcome(total(farm(x), x), farm(x)) for x in layouts]
    found = js.gp.fit_points(layouts[:16], told[:16], FIELD)
    assert js.gp.q2([t.value for t in told[16:]], found.predict(layouts[16:]).mean) > 0.98
    np.testing.assert_allclose(
        found.predict_points(layouts[-1]).mean, told[-1].per_point, rtol=0.03
    )


def random_weights(learner, seed):
    return learner.stored(
        learner.named(np.random.default_rng(seed).normal(0, 0.3, len(learner.is_shape)))
    )


@pytest.mark.parametrize(("dimension", "kinds"), [(1, 0), (2, 0), (3, 0), (2, 3)])
def test_the_slopes_match_differences(dimension, kinds, rng, x64):
    learner = Learner(js.sites.Box([0] * dimension, 1, fixed=rng.random((2, dimension))), 5, kinds)
    points = np.column_stack([rng.random((5, dimension)), *[[0, 2, 1, 1, 0]] * bool(kinds)])
    layout, weights = learner.local(points), random_weights(learner, 0)
    found, flat = slopes(learner.basis, weights, layout).slopes, np.concatenate(weights, None)
    for name in weights._fields:
        parts = {k: rng.normal(size=v.shape) * (k == name) for k, v in weights._asdict().items()}
        way = 1e-6 * np.concatenate(list(parts.values()), None)
        ends = [
            slopes(learner.basis, learner.named(flat + s * way), layout).values for s in (1, -1)
        ]
        np.testing.assert_allclose(found @ way, (ends[0] - ends[1]) / 2, 1e-4, 1e-13, err_msg=name)


@given(st.integers(0, 2**32 - 1), st.sampled_from([0, 3]))
def test_a_tally_follows_a_point_that_moves_comes_goes_or_changes_kind(seed, kinds):
    rng = np.random.default_rng(seed)
    with jax.enable_x64():
        learner = Learner(js.sites.Box([-1, -1], 1, fixed=[[2, 0]]), 6, kinds)
    weights, row = random_weights(learner, seed), rng.integers(6)
    surface = Surface(learner.basis, weights, rose_of(learner.basis, weights))
    points, present = rng.uniform(-1, 1, (4, 6, 2)), rng.integers(2, size=(4, 6)).astype(float)
    points = np.dstack([points, rng.integers(kinds, size=(4, 6))]) if kinds else points
    for part in (points, present):
        part[:, np.arange(6) != row] = part[0, np.arange(6) != row]
    layout = js.PointSet.unchecked(points[0], present[0])
    options = js.PointSet.unchecked(points[:, row], present[:, row])
    tallies = surface.moved(surface.tally(layout), layout, row, options)
    totals = surface.total(tallies, js.PointSet.unchecked(points, present))
    for total, x, kept in zip(totals, points, present != 0, strict=True):
        if kept.any():
            expected = slopes(learner.basis, weights, learner.local(x[kept])).values.sum()
            assert total == pytest.approx(expected, abs=1e-7)


def test_the_regression_has_the_textbook_posterior(rng):
    design, targets, variances = rng.normal(size=(30, 4)), rng.normal(size=30), rng.random(5) + 0.1
    covariance = np.linalg.inv(design.T @ design / variances[4] + np.diag(1 / variances[:4]))
    found = Regression(
        Rows(*condensed(design, targets), np.ones((5, 1)), np.zeros(5), 25),
        variances,
        Guide.none(4),
    )
    np.testing.assert_allclose(found.mean, covariance @ design.T @ targets / variances[4])
    np.testing.assert_allclose(found.root() @ found.root().T, covariance, atol=1e-10)
    draws = [found.deviation(rng) for _ in range(2000)]
    np.testing.assert_allclose(np.cov(np.transpose(draws)), covariance, atol=0.1 * covariance.max())


@given(st.integers(1, 3000), st.integers(8, 600))
def test_a_long_history_keeps_its_best_and_its_latest(count, most):
    values = np.random.default_rng(count).normal(size=count)
    kept = thinned(values, most)
    assert len(set(kept)) == min(count, most)
    assert {count - 1, *np.argsort(-values)[: most // 4]} <= set(kept)


@pytest.mark.parametrize(
    ("layouts", "values", "message"),
    [
        (np.zeros((2, 3, 2)), [1.0], "2 layouts, but values for 1"),
        (np.zeros((2, 3, 2)), [[1, 2, 3], [1, 2]], r"values\[1\] has shape \(2,\)"),
        (np.zeros((2, 3, 2)), [1, [1, np.nan, 2]], r"values\[1\] holds nan in row 1"),
        (np.zeros((2, 3, 2)), [1, np.inf], r"values\[1\] holds inf"),
        (np.zeros((2, 3, 2)), ["a", "b"], r"values\[0\] must hold numbers"),
        (np.zeros((2, 3, 2)), 3.0, "an entry for each layout"),
        (np.zeros((2, 3, 1)), [1, 2], r"\[..., n, 2\]"),
        (np.zeros((3, 2)), [1, 2, 3], "must be a batch"),
        (np.full((1, 3, 2), np.nan), [1], "row 0"),
        (np.zeros((1, 3000, 2)), [1], "3,000 points"),
    ],
)
def test_bad_input_is_named(layouts, values, message):
    with pytest.raises((TypeError, ValueError), match=message):
        js.gp.fit_points(layouts, values, FIELD)


def test_each_kind_has_its_own_value_by_position_and_its_own_shadow(rng):
    def energies(layout):
        (east, north), tall = (layout[:, :2] - CORNER).T / 2000, layout[:, 2]
        alone = np.where(tall, 3 + np.sin(4 * north), 1 + east)
        along, across = east[:, None] - east, north[:, None] - north
        width = (0.03 + 0.03 * tall) + 0.1 * np.abs(along)
        depth = (along > 0) * (0.1 + 0.2 * tall) * np.where(tall == tall[:, None], 1, 0.5)
        return alone * (1 - (depth * np.exp(-((across / width) ** 2) - 3 * np.abs(along))).sum(1))

    layouts = [np.c_[x, rng.integers(2, size=12)] for x in drawn(FIELD, 36, 12)]
    values = np.array([energies(layout) for layout in layouts])
    found = js.gp.fit_points(layouts[:24], values[:24], FIELD, kinds=2).predict_points(layouts[24:])
    tall = np.array(layouts[24:])[..., 2] == 1
    assert js.gp.q2(values[24:][tall], found.mean[tall]) > 0.99
    assert js.gp.q2(values[24:][~tall], found.mean[~tall]) > 0.97
