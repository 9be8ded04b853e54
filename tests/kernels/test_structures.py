"""A kernel states its structure once, and every route gives the values that follow from it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import jaxsets as js
from jaxsets.distances import MMD, Induced
from jaxsets.kernels import Count, Kernel, LogImage, ScaleSpace, from_function
from jaxsets.pairwise import Composite, Derived, FeatureVector, GaussianSum, PairSum
from jaxsets.parameters import positive
from tests import definitions
from tests.matrix.test_accuracy import route_of

BARS = definitions.diagrams(np.random.default_rng(0), 100, 5, 20)


class Twice:
    def compare(self, a, b):
        return 2 * super().compare(a, b)


class Shifted:
    def embed(self, x):
        return super().embed(x.with_points(x.points + jnp.array([0, 1], x.dtype)))


def matrix(measure, *sets):
    return (js.gram if isinstance(measure, Kernel) else js.distance_matrix)(measure, *sets)


@pytest.mark.parametrize(
    ("parent", "arguments", "factor"),
    [
        (ScaleSpace, [0.01], 2),
        (Count, [], 2),
        (MMD, [0.3], 2**0.5),
        (Induced, [ScaleSpace(0.01)], 2**0.5),
        (js.kernels.RBF, [MMD(0.3), 1.0], 2),
        (js.distances.Bottleneck, [], 2),
    ],
)
def test_a_mixin_that_changes_compare_changes_every_route(parent, arguments, factor):
    changed = type("Changed", (Twice, parent), {})(*arguments)
    expected = factor * np.asarray(matrix(parent(*arguments), BARS))
    np.testing.assert_allclose(matrix(changed, BARS), expected, atol=1e-4 * expected.max())
    assert changed(BARS[0], BARS[1]) == pytest.approx(expected[0, 1], rel=1e-3)


@pytest.mark.parametrize("parent", [ScaleSpace, LogImage])
def test_a_mixin_that_changes_embed_changes_a_fit(parent):
    plain = parent().initialize(BARS)
    changed = type("Changed", (Shifted, parent), {})(**{n: getattr(plain, n) for n in plain.tags})
    y, moved = np.arange(20.0), [bars + np.array([0, 1]) for bars in BARS[:20]]
    expected = js.gp.fit(plain, moved, y, steps=0).leave_one_out().mean
    found = js.gp.fit(changed, BARS[:20], y, steps=0).leave_one_out().mean
    np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("name", ["basis", "cost", "term", "linear", "power", "solver", "bumps"])
def test_a_hyperparameter_may_have_any_plain_name(name):
    def compare(self, a, b):
        return getattr(self, name) * a.count * b.count

    fields = {"__annotations__": {name: float}, name: positive(3.0), "compare": compare}
    kernels = [
        type("Own", (Kernel,), fields)(),
        from_function(lambda x, y, **given: given[name] * x.count * y.count, **{name: 3.0}),
    ]
    counts = np.array([len(bars) for bars in BARS])
    for kernel in kernels:
        np.testing.assert_allclose(js.gram(kernel, BARS), 3 * np.outer(counts, counts))
        assert list(js.unconstrain(kernel)[0]) == [name]


def test_a_field_may_not_hide_a_method():
    with pytest.raises(TypeError, match="field 'structure'"):
        type("Own", (Kernel,), {"__annotations__": {"structure": float}, "structure": positive()})


class Cauchy(Kernel):
    width: float = positive(0.3)

    def structure(self):
        return PairSum(lambda p, q: 1 / (1 + ((p - q) ** 2).sum(0) / self.width**2))


class Heavy(Kernel):
    width: float = positive(0.3)

    def structure(self):
        return GaussianSum(self.width, masses=lambda x: x.weights * x.points[:, 1])


class Total(Kernel):
    def structure(self):
        return FeatureVector(lambda x: x.weights @ x.points)


class Exponential(Derived, Kernel):
    kernel: Kernel

    def structure(self):
        return Composite([self.kernel], lambda value: jnp.exp(value / 100))


@pytest.mark.parametrize(
    ("kernel", "definition", "route"),
    [
        (Cauchy(), lambda x, y: (1 / (1 + cdist(x, y) ** 2 / 0.09)).sum(), "Packed"),
        (Heavy(), lambda x, y: x[:, 1] @ np.exp(-(cdist(x, y) ** 2) / 0.18) @ y[:, 1], "OnGrid"),
        (Total(), lambda x, y: x.sum(0) @ y.sum(0), "OwnFeatures"),
        (Exponential(Total()), lambda x, y: np.exp(x.sum(0) @ y.sum(0) / 100), "Combined"),
    ],
    ids=["PairSum", "GaussianSum", "FeatureVector", "Composite"],
)
def test_a_structure_of_one_s_own_gets_its_route(kernel, definition, route):
    expected = definitions.matrix(definition, BARS)
    np.testing.assert_allclose(js.gram(kernel, BARS), expected, atol=1e-5 * expected.max())
    assert kernel(BARS[0], BARS[1]) == pytest.approx(expected[0, 1], rel=1e-5)
    assert route_of(kernel, BARS) == route or jax.default_backend() != "cpu"


@pytest.mark.slow
def test_with_jit_disabled():
    sets, y = BARS[:3], [1.0, 2.0, 4.0]
    expected = js.gp.condition(ScaleSpace(0.1), sets, y, 0.1).predict(sets)
    with jax.disable_jit():
        found = js.gp.condition(ScaleSpace(0.1), sets, y, 0.1).predict(sets)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.parametrize(
    "measure", [ScaleSpace(0.01), js.kernels.RBF(js.distances.SlicedWasserstein(3), 1.0)], ids=repr
)
@pytest.mark.slow
def test_with_rank_promotion_set_to_raise(measure):
    def total(sets):
        return js.gram(measure, sets).sum()

    sets = js.pad(BARS[:8])
    expected = float(total(sets))
    with jax.numpy_rank_promotion("raise"):
        assert total(sets) == pytest.approx(expected)
        value, slope = jax.value_and_grad(jax.jit(total))(sets)
        assert value == pytest.approx(expected, rel=1e-4) and np.isfinite(slope.points).all()


def test_a_sum_of_gaussians_on_empty_sets_in_many_dimensions_is_zero():
    empty = js.PointSet(np.ones((100, 20, 4)), np.zeros((100, 20)))
    assert not np.asarray(js.gram(Heavy(), empty)).any()
