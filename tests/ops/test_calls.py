"""Calls from plain Python: what they compile, and that their shortcuts change no answer."""

import subprocess
import sys

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import jaxsets as js
from experiments.benchmarks.compilations import compilations
from jaxsets.matrix.planning import make_plan
from jaxsets.ops.batching import in_tiles, tile_elements
from tests.persistence.references import lifetimes, random_bars

# The steps around a matrix's tiles compile in a few hundredths of a second.
SMALL_STEPS = {"jit(_with_masses)", "jit(_embed_stack)", "jit(_finish)"}

STREAMS = {
    "grid": lambda bars: js.gram(js.kernels.ScaleSpace(1e-2), bars),
    "tiles": lambda bars: js.gram(js.kernels.MeanMap(0.1, "matern12"), bars),
    "summary": js.persistence.entropy,
    "pair": lambda bars: js.persistence.weighted_gaussian(bars[0], bars[1], 0.1, None),
}


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_of_fifty_batches_compiles_a_handful_of_programs(name, rng):
    with compilations() as names:
        for count in rng.permutation(np.arange(10, 110, 2)):
            STREAMS[name]([random_bars(rng, n) for n in rng.integers(5, 41, count)])
    assert 0 < sum(name not in SMALL_STEPS for name in names) <= 7, " ".join(names)
    assert len(names) <= 14, " ".join(names)


@pytest.mark.parametrize(
    "make",
    [
        lambda h: js.kernels.ScaleSpace(1e-7 * h),
        lambda h: js.kernels.WeightedGaussian(1e-4 * h),
        lambda h: js.kernels.RBF(js.distances.MMD(h, "matern32"), h),
        lambda h: js.kernels.Laplace(js.distances.DiagramSlicedWasserstein(3), h),
    ],
)
def test_new_hyperparameters_and_a_new_plan_compile_nothing(make, rng):
    bars = [random_bars(rng, 30) for _ in range(40)]
    js.gram(make(1.0), bars)
    structure = jax.tree.structure(make_plan(make(1.0), [js.pad(bars)]))
    with compilations() as names:
        js.gram(make(1.1), bars)
    assert not names
    # A mesh takes the plan itself into a program.
    assert jax.tree.structure(make_plan(make(1.1), [js.pad(bars)])) == structure


def test_importing_leaves_the_slow_modules_alone():
    slow = [
        "scipy.optimize",
        "scipy.spatial",
        "portalocker",
        "shapely",
        "sklearn",
        "matplotlib",
        "ot",
    ]
    program = f"import sys, jaxsets; sys.exit(sorted(set({slow}) & set(sys.modules)) or None)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_one_huge_diagram_keeps_its_place_and_its_index(rng):
    bars = [random_bars(rng, 3000 if i == 5 else 4) for i in range(40)]
    shares = [lifetimes(f) / lifetimes(f).sum() for f in bars]
    expected = [-s @ np.log(s) for s in shares]
    np.testing.assert_allclose(js.persistence.entropy(bars), expected, rtol=1e-4)
    bars[7] = bars[7][:, ::-1]
    with pytest.raises(ValueError, match="diagram 7, row 0"):
        js.persistence.entropy(bars)


@pytest.mark.parametrize(
    ("bars", "message"),
    [
        ([[0, 1], [2, 1]], "row 1 has death"),
        ([[0, 1], [2, np.nan]], "row 1 holds NaN"),
        ([[0, 1], [2, np.inf]], "row 1 is an essential bar"),
        ([[0, 1, 2], [2, 3, 4]], r"is \[n, 2\]"),
        ([[1.7e9, 1.7e9 + 1], [1.7e9 + 2, 1.7e9 + 5]], "Subtract a common origin"),
    ],
)
def test_a_plain_array_gets_every_check(bars, message):
    with pytest.raises(ValueError, match=message):
        js.persistence.entropy(np.array(bars, float))


@pytest.mark.parametrize("lengthscale", [3.0, 0.01], ids=["by products", "subtracted"])
def test_many_dimensions_keep_their_digits_far_from_the_origin(lengthscale, rng):
    x = np.float32(rng.random((8, 40)) + 100)
    y = np.float32(x + lengthscale / 10 * rng.random((8, 40)))
    terms = np.exp(cdist(x, y, "sqeuclidean") / (-2 * lengthscale**2))
    value, slope = jax.value_and_grad(js.clouds.mean_map)(x, y, lengthscale)
    assert value == pytest.approx(terms.mean(), rel=1e-5)
    expected = (terms[..., None] * (y - x[:, None])).sum(1) / terms.size / lengthscale**2
    np.testing.assert_allclose(slope, expected, atol=1e-3 * np.abs(expected).max())


def test_a_loop_sees_its_arguments_change(rng):
    bars, t = random_bars(rng, 9), np.linspace(0, 1, 5)
    for _ in range(2):
        expected = np.minimum(t - bars[:, :1], bars[:, 1:] - t).clip(0).max(0)
        np.testing.assert_allclose(js.persistence.landscape(bars, t, 1)[0], expected, atol=1e-6)
        t += 0.1
    with pytest.raises(ValueError, match="levels must be a plain whole number"):
        js.persistence.landscape(bars, t - 0.1, 1.0)
    t[2] = np.nan
    with pytest.raises(ValueError, match="t must hold no NaN"):
        js.persistence.landscape(bars, t, 1)


def test_sets_may_come_by_name(rng):
    x, y = rng.random((2, 5, 2))
    assert js.clouds.mmd(lengthscale=1, y=y, x=x) == js.clouds.mmd(x, y, 1)
    with pytest.raises(TypeError, match="lengthscale"):
        js.clouds.mmd(x, y)
    with pytest.raises(TypeError, match="multiple values"):
        js.clouds.mmd(x, y, 1, x=x)


def test_a_loop_follows_the_floating_mode(rng):
    f, g = random_bars(rng, 9), random_bars(rng, 7)
    for fn in js.persistence.sliced_wasserstein, js.kernels.ScaleSpace(0.1):
        assert fn(f, g).dtype == np.float32
        with jax.enable_x64():
            wide = fn(f, g)
            np.testing.assert_allclose(wide, jax.jit(lambda f, g, fn=fn: fn(f, g))(f, g), 1e-12)
        assert wide.dtype == np.float64


@pytest.mark.parametrize("matrix", [False, True])
def test_concrete_sets_put_no_callback_or_tracer_where_it_would_stay(matrix, rng):
    x, y = rng.random((2, 5, 2))

    def value(lengthscale):
        kernel = js.kernels.MeanMap(lengthscale)
        return js.gram(kernel, [x, y])[0, 1] if matrix else kernel(x, y)

    expected = value(0.5)
    with jax.checking_leaks():
        both = jax.jit(lambda lengthscale: (value(lengthscale), value(0.5)))
        assert "callback" not in both.lower(0.5).as_text()
        np.testing.assert_allclose(both(0.5), [expected] * 2, rtol=1e-5)


def test_vmap_in_tiles_gives_the_same_values_and_gradients(rng):
    def gap(a, b):
        return jax.numpy.abs(a["scale"] * a["x"] - b).sum()

    def total(fn, x, y):
        nested = jax.vmap(jax.vmap(fn, (None, 0)), ({"x": 0, "scale": None}, None))
        return nested({"x": x, "scale": 2.0}, y)

    x, y = np.float32(rng.random((7, 3))), np.float32(rng.random((5, 3)))
    for footprint in 1, tile_elements() // 12, tile_elements() // 2:
        tiled = in_tiles(gap, footprint)
        np.testing.assert_allclose(total(tiled, x, y), cdist(2 * x, y, "cityblock"), rtol=1e-5)
        slope = jax.grad(lambda x, fn=tiled: total(fn, x, y).sum())(x)
        np.testing.assert_allclose(slope, 2 * np.sign(2 * x[:, None] - y).sum(1))


def test_whole_numbers_as_points_keep_their_weights():
    points, weights = np.array([[0, 0], [1, 2], [3, 1]]), [0.5, 1.5, 2.5]
    x, kernel = js.PointSet(points, weights), js.kernels.MeanMap(1.0)
    assert kernel(x.with_points(points), x) == pytest.approx(float(kernel(x, x)))


def test_empty_input_changes_neither_type_nor_shape(x64, rng):
    assert js.pad([np.float32(random_bars(rng, 3)), np.zeros((0, 2))]).dtype == np.float32
    nothing = js.pad([random_bars(rng, 3)])[:0]
    assert js.persistence.sliced_wasserstein(nothing, nothing, 2).shape == (0,)


def test_a_thread_may_outlive_the_main_one():
    program = """
import threading, numpy as np, jaxsets as js
def work():
    threading.main_thread().join()
    print(js.gram(js.kernels.MeanMap(1.0, "matern12"), np.zeros((30, 100, 1))).mean())
threading.Thread(target=work).start()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert float(done.stdout) == pytest.approx(1)
