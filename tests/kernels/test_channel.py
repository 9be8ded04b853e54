import jax
import numpy as np
import pytest

import jaxsets as js
from jaxsets.kernels import RBF, Channel, Count, MeanMap, ScaleSpace, over_channels
from jaxsets.matrix.planning import make_plan


def graded(rng, count, most=(6, 4)):
    """Lists with one diagram for each dimension, as ripser.py gives."""
    return [[rng.random((rng.integers(n), 2)).cumsum(1) for n in most] for _ in range(count)]


def test_a_sum_over_channels_is_the_sum_of_each_dimension_s_matrix(rng):
    given = graded(rng, 7)
    both = js.diagrams(given, dimension=[0, 1])
    inner = [ScaleSpace(0.01), RBF(js.distances.Induced(ScaleSpace(0.1)), 0.3)]
    kernel = Channel(inner[0], 0, variance=3) + Channel(inner[1], 1)
    h0, h1 = (js.gram(k, js.diagrams(given, dimension=i)) for i, k in enumerate(inner))
    for ours in (js.gram(kernel, both), jax.jit(js.gram)(kernel, both, both)):
        np.testing.assert_allclose(ours, 3 * h0 + h1, rtol=1e-4, atol=1e-5)


@pytest.mark.usefixtures("unoptimized")
def test_it_conforms(rng):
    labelled = [np.c_[rng.random((4, 2)), [0, 1, 1, k]] for k in range(3)]
    js.testing.check_kernel(Channel(MeanMap(), 1), labelled)


def test_a_channel_keeps_the_grid_and_pays_only_for_its_own_points(rng):
    given = graded(rng, 200, most=(200, 30))
    kernel, both = Channel(ScaleSpace(0.05), 1), js.diagrams(given, dimension=[0, 1])
    route = make_plan(kernel, [both]).route
    assert not route.by_pairs and route.capacity == 32
    expected = js.gram(kernel.kernel, js.diagrams(given, dimension=1))
    np.testing.assert_allclose(js.gram(kernel, both), expected, atol=1e-5 * expected.max())


def test_a_fit_weighs_the_channel_that_matters(rng):
    given = graded(rng, 32)
    y = np.array([np.diff(h1).sum() for _, h1 in given])
    both = js.diagrams(given, dimension=[0, 1])
    model = js.gp.fit(over_channels(ScaleSpace(), [0, 1]), both[:24], y[:24])
    h0, h1 = (part(both, both).mean() for part in (model.kernel.left, model.kernel.right))
    assert h1 > 100 * h0
    assert js.gp.q2(y[24:], model.predict(both[24:]).mean) > 0.9


def test_a_set_that_outgrows_its_plan_gets_nan_and_spoils_no_other():
    kernel, points = Channel(Count(), 1), np.zeros((2, 12, 2), np.float32)
    points[:, 0, 1] = 1
    plan = js.plan(kernel, points)
    points[1, :, 1] = 1
    np.testing.assert_equal(
        np.asarray(js.gram(kernel, points, plan=plan)), [[1, np.nan], [np.nan, np.nan]]
    )


@pytest.mark.parametrize(
    ("kernel", "points", "message"),
    [
        (Channel(ScaleSpace(1), 1), [[0, 1]], r"last column.*dimension=\[0, 1\]"),
        (Channel(MeanMap(1), 1), [[0, 1], [0, 0.5]], "row 1 ends in 0.5"),
        (Channel(MeanMap(1), 1), [[0, 0]], "channel 1: set 0 is empty"),
        (Channel(ScaleSpace(1), 1), [[0, np.inf, 0], [3, 2, 1]], "channel 1: diagram 0, row 1"),
        (ScaleSpace(1), [[0, 1, 1]], "kernels.Channel"),
    ],
)
def test_sets_that_do_not_suit_are_refused(kernel, points, message):
    with pytest.raises(ValueError, match=message):
        js.gram(kernel, [points])


def test_a_channel_that_no_set_has_is_pointed_out():
    with pytest.warns(UserWarning, match="channel 2"):
        Channel(Count(), 2).initialize([[[0, 1, 0]]])
