"""A result in 32-bit mode agrees with 64-bit mode, or is refused."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxsets as js
from jaxsets import clouds, persistence

T = 1.7e9
FUNCTIONS = {
    "mmd": lambda x, y, unit: clouds.mmd(x, y, unit),
    "sliced": lambda x, y, _: clouds.sliced_wasserstein(x, y),
    "Gaussian": lambda x, y, _: clouds.gaussian_wasserstein(x, y),
    "scale space": lambda x, y, unit: persistence.scale_space_distance(x, y, unit**2 / 8),
    "bottleneck": lambda x, y, _: persistence.bottleneck(x, y),
    "matrix": lambda x, y, unit: js.distance_matrix(js.distances.MMD(unit), [x], [y])[0, 0],
}
offsets = st.sampled_from([0, 1e2, -1e3, 1e4, 1e5, 1e6, -1e7, 1e9, 1e12])
scales = st.sampled_from([1e-40, 1e-22, 1e-12, 1e-3, 1, 1e6, 1e14, 1e25])


def agrees_or_is_refused(compute, tolerance):
    with jax.enable_x64():
        expected = np.asarray(compute())
    try:
        found = compute()
    except ValueError as error:
        assert "64-bit mode" in str(error)
    else:
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance(expected))


@pytest.mark.parametrize("name", FUNCTIONS)
@settings(max_examples=60)
@given(offsets, scales, st.integers(1, 6), st.integers(0, 99))
def test_points_at_any_offset_and_scale(name, offset, scale, count, seed):
    x, y = np.random.default_rng(seed).uniform(0.2, 1, (2, count, 2)).cumsum(-1)
    x, y = scale * (offset + x), scale * (offset + y + [0, 1])
    agrees_or_is_refused(lambda: FUNCTIONS[name](x, y, scale), lambda value: 0.01 * value)


@given(offsets, scales)
def test_targets_at_any_offset_and_scale(offset, scale):
    sets = np.random.default_rng(0).random((12, 4, 2))
    y = scale * (offset + np.sin(3 * sets[..., 0]).sum(1))

    def predictions(build):
        mean, variance = build(js.kernels.MeanMap(0.5), sets[:8], y[:8]).predict(sets[8:])
        return np.array([mean, np.sqrt(np.asarray(variance, float))], float)

    agrees_or_is_refused(
        lambda: predictions(lambda *data: js.gp.fit(*data, steps=0)), lambda _: 0.01 * y.std()
    )
    agrees_or_is_refused(
        lambda: predictions(lambda *data: js.gp.condition(*data, 0.1, y.mean()))[0],
        lambda _: 0.01 * y.std(),
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda: persistence.bottleneck([[0, 5], [T, T + 10]], [[0, 5], [T, T + 50]]),
        lambda: js.pad([[[0, 5], [T, T + 10]]]),
        lambda: js.diagrams([[[0, 5], [T + 1, np.inf]]], "keep"),
        lambda: clouds.sliced_wasserstein([[T + 1]], [[T + 20]]),
        lambda: js.gram(js.kernels.MeanMap(9.0), [[[T + 1]]], [[[T + 20]]]),
        lambda: clouds.mmd([[0], [T + 1], [T + 9], [T + 30]], [[0]], 10.0),
        lambda: js.PointSet([[0.0], [1.0]], [1e-60, 3e-60]),
        lambda: js.gp.condition(js.kernels.Count(), np.ones((2, 1, 1)), [T, T + 1], 0.1),
    ],
)
def test_digits_are_not_lost_silently(call):
    with pytest.raises(ValueError, match="64-bit mode"):
        call()


def test_what_loses_nothing_that_matters_is_accepted():
    assert persistence.bottleneck([[0.3, 0.3 + 1e-9]], [[0, 1]]) == 0.5
    assert js.diagrams([[[0, 1], [0.7, 0.7 + 1e-12], [0, 3e38]]]).count.tolist() == [3]
    assert clouds.wasserstein_1d([[0.1], [0.2], [1e9 + 0.1]], [[0.1]], p=np.inf) == 1e9
