import numpy as np
import pytest

import jaxsets as js
from jaxsets.kernels import Channel, LogImage
from jaxsets.pairwise.precomputing import precomputed
from jaxsets.testing import check_kernel
from tests.persistence.references import random_bars

SMALL = LogImage(resolution=(16, 12), blur=0.1)


@pytest.fixture
def bars(rng):
    return [random_bars(rng, n) for n in (4, 0, 3)]


def test_conformance(bars):
    check_kernel(SMALL, bars)


def test_the_origin_and_the_unit_do_not_matter(bars):
    moved = [1e3 * f - 2e3 for f in bars]
    expected = js.gram(SMALL.initialize(bars), bars)
    np.testing.assert_allclose(js.gram(SMALL.initialize(moved), moved), expected, rtol=1e-3)


def test_a_bar_counts_once_inside_partly_outside_and_not_on_the_diagonal():
    kernel = SMALL.replace(births=[0, 1, 0.5, 1], lifetimes=[0.01, 1])
    single = js.diagrams([[[0.4, 0.7]], [[50, 900]], [[0.4, 0.40001]], [[0.4, 0.4]]])
    inside, outside, short, none = precomputed(kernel, single)[0][:, :-3].sum(1)
    np.testing.assert_allclose(inside, 1, rtol=1e-3)
    assert 0.5 < outside < 1 and 0 < short < 2e-3 and none == 0


@pytest.mark.parametrize("bars", [[[], []], [[[0, 1]], [[0, 2]]], [[[1, 1]], [[2, 3]]]])
def test_diagrams_with_no_spread_give_finite_values(bars):
    diagrams = js.diagrams([*bars, []])
    assert np.isfinite(js.gram(SMALL.initialize(diagrams), diagrams)).all()


def test_a_fit_precomputes_each_channel_apart(bars):
    both = js.diagrams([[f, g] for f, g in zip(bars, bars[::-1], strict=True)], dimension=[0, 1])
    kernel = SMALL.initialize(bars)
    first, second = precomputed(Channel(kernel, 0) + Channel(kernel, 1), both)
    [expected] = precomputed(kernel, js.diagrams(bars))
    np.testing.assert_allclose([first, second[::-1]], [expected, expected], atol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [{"resolution": 32}, {"resolution": (1, 8)}, {"blur": [1, 1, 1]}, {"gains": [0.0]}],
    ids=str,
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        LogImage(**settings)


def test_few_bars_get_few_pixels_unless_the_user_has_chosen(bars, rng):
    assert LogImage().initialize(bars).resolution == (16, 8)
    assert LogImage().initialize([random_bars(rng, 20)]).resolution == (128, 48)
    assert LogImage(blur=0.01).initialize(bars).resolution == (128, 48)
    np.testing.assert_allclose(LogImage((128, 48)).initialize(bars).blur, (0.01, 0.04))
