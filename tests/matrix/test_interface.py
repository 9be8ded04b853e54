from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsets as js
from jaxsets.distances import MMD
from jaxsets.kernels import RBF, Count, MeanMap, ScaleSpace
from jaxsets.matrix.buckets import partition
from tests import definitions

CLOUDS = definitions.clouds(np.random.default_rng(2), 16, 1, 96)
UNEVEN = [
    *definitions.clouds(np.random.default_rng(3), 40, 1, 8),
    np.random.default_rng(4).random((600, 2)),
]


@pytest.mark.parametrize(
    ("kernel", "sets"), [(MeanMap(0.3), CLOUDS), (ScaleSpace(0.02), [x.cumsum(1) for x in CLOUDS])]
)
def test_grid_gradients_are_those_of_the_pairs(kernel, sets, rng):
    batch, mix = js.pad(sets), rng.normal(size=(16, 16))
    by_pairs = jax.jit(jax.grad(lambda k, s: (mix * k(s[:, None], s[None])).sum(), (0, 1)))
    by_matrix = jax.grad(lambda k, s: (mix * js.gram(k, s)).sum(), (0, 1))
    expected = jax.tree.leaves(by_pairs(kernel, batch))
    for gradient in by_matrix, jax.jit(by_matrix):
        for ours, theirs in zip(jax.tree.leaves(gradient(kernel, batch)), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-4 * np.abs(theirs).max())


def test_vmap_over_bandwidths_that_need_different_routes():
    widths = jnp.array([0.3, 0.08, 1e-3])
    mapped = jax.jit(jax.vmap(lambda width: js.gram(MeanMap(width), CLOUDS)))
    for chosen in widths, widths.at[2].set(0.1):
        for values, width in zip(mapped(chosen), chosen.tolist(), strict=True):
            expected = definitions.matrix(definitions.mean_map, CLOUDS, lengthscale=width)
            np.testing.assert_allclose(values, expected, atol=1e-5 * expected.diagonal().min())


def test_uneven_sizes_fall_into_buckets():
    buckets = partition(np.array([20] * 999 + [5000]), lambda n, m: n * m)
    assert buckets.capacities == (20, 5000)
    kernel = MeanMap(0.2, "matern32")
    expected = definitions.matrix(definitions.mean_map, UNEVEN, lengthscale=0.2, base="matern32")
    np.testing.assert_allclose(js.gram(kernel, UNEVEN), expected, rtol=2e-5)
    np.testing.assert_allclose(js.gram(kernel, UNEVEN[-3:], UNEVEN), expected[-3:], rtol=2e-5)


def test_a_plan_serves_traced_sets_and_marks_one_that_has_outgrown_it():
    kernel, sets = MeanMap(0.2), js.pad(UNEVEN)
    plan = js.plan(kernel, sets)
    assert len(plan.buckets[0].capacities) == 2
    gram = jax.jit(partial(js.gram, plan=plan))
    expected = definitions.matrix(definitions.mean_map, UNEVEN, lengthscale=0.05)
    np.testing.assert_allclose(gram(MeanMap(0.05), sets), expected, atol=1e-6)
    stale = np.isnan(gram(kernel, sets[::-1]))
    assert stale[0].all() and not stale[1:, 1:].any()
    with pytest.raises(ValueError, match="plan was made for"):
        js.gram(kernel, sets[:5], plan=plan)


def test_an_invalid_traced_diagram_spoils_only_its_own_row():
    sets = js.diagrams([[[0, 1]], [[0, np.inf]], [[0, 2]]], essential="keep")
    with pytest.raises(ValueError, match="diagram 1, row 0 is an essential bar"):
        js.gram(ScaleSpace(1.0), sets)
    spoilt = np.isnan(jax.jit(js.gram)(ScaleSpace(1.0), sets))
    assert spoilt.tolist() == [[False, True, False], [True] * 3, [False, True, False]]


def test_a_plain_function_may_close_over_what_is_differentiated():
    sets = UNEVEN[:5]
    closed = jax.grad(lambda w: js.gram(lambda x, y: js.clouds.mean_map(x, y, w), sets).sum())(0.3)
    ahead, behind = (
        definitions.matrix(definitions.mean_map, sets, lengthscale=w) for w in (0.3001, 0.2999)
    )
    assert closed == pytest.approx((ahead - behind).sum() / 2e-4, rel=1e-4)


def test_equal_sets_in_two_batches_are_at_exactly_zero():
    assert not js.distance_matrix(MMD(0.25), CLOUDS, [x[::-1] for x in CLOUDS]).diagonal().any()


def test_nearby_sizes_share_their_compiled_programs(rng):
    traces = []

    class Counting(js.kernels.Kernel):
        def compare(self, a, b):
            traces.append(a.capacity)
            return a.weights.sum() * b.weights.sum()

    for count, size in (17, 13), (20, 16), (23, 14):
        values = js.gram(Counting(), definitions.clouds(rng, count, 1, size))
        assert values.shape == (count, count) and values[0, 0] == size**2
    assert traces == [16]


@pytest.mark.slow
def test_the_gradient_holds_a_tile_and_not_all_pairs():
    sets = js.PointSet.unchecked(
        *(jax.ShapeDtypeStruct(s, np.float32) for s in [(2000, 20, 2), (2000, 20)])
    )
    gradient = jax.jit(jax.grad(lambda k, s: js.gram(k, s).sum(), (0, 1)))
    memory = gradient.lower(RBF(MMD(0.1), 1.0), sets).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 2**30


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_lowers_for_devices(platform):
    kernel = RBF(MMD(0.1), 1.0) + ScaleSpace(0.1) + js.kernels.PairSpectrum(spacing=0.1, reach=1.0)
    gradient = jax.jit(jax.grad(lambda s: js.gram(kernel, s).sum()))
    assert (
        "callback"
        not in jax.export.export(gradient, platforms=[platform])(js.pad(CLOUDS)).mlir_module()
    )


def test_no_sets_give_an_empty_matrix():
    assert js.gram(Count(), [], CLOUDS).shape == (0, 16)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: js.gram(MMD(1.0), CLOUDS), TypeError, "distance_matrix"),
        (lambda: js.distance_matrix(Count(), CLOUDS), TypeError, "Induced"),
        (lambda: js.gram(Count, CLOUDS), TypeError, "Expected a kernel"),
        (lambda: js.gram(MeanMap(1.0), CLOUDS, [[[0, 0]], []]), ValueError, "ys: set 1 is empty"),
        (lambda: js.gram(partial(js.clouds.mmd, lengthscale=1), [[]]), ValueError, "is empty"),
        (lambda: js.gram(Count(), CLOUDS, [np.ones((1, 3))]), ValueError, "different dimensions"),
        (lambda: js.gram(Count(), np.ones((200_000, 1, 1))), ValueError, "200,000 x 200,000"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()
