"""Calls from plain Python: what they compile, and that their shortcuts change no answer."""

import contextlib
import subprocess
import sys

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import jaxsets as js
from tests.persistence.references import lifetimes, random_bars

# The steps around a matrix's tiles compile in a few hundredths of a second.
SMALL_STEPS = {"jit(_admit)", "jit(_bumps)", "jit(_embed_strip)", "jit(_finish)"}


@contextlib.contextmanager
def compilations():
    names = []

    def listen(event, _seconds, fun_name="", **_):
        if event == "/jax/core/compile/backend_compile_duration":
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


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
