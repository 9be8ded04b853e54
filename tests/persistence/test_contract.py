"""What every function of diagrams promises: errors, NaN under a trace, gradients, devices."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsets as js
from jaxsets import persistence

T = np.linspace(0, 2, 5)
BAR = [[0.0, 1.0]]
ON_HOST = {
    "wasserstein": partial(persistence.wasserstein, p=2, ground=2),
    "bottleneck": persistence.bottleneck,
}
ON_DEVICE = {
    "entropic_wasserstein": partial(persistence.entropic_wasserstein, p=2, steps=20),
    "sliced_wasserstein": partial(persistence.sliced_wasserstein, directions=4),
    "landscape_product": persistence.landscape_product,
    "landscape_distance": partial(persistence.landscape_distance, p=1.5),
    "weighted_gaussian": partial(persistence.weighted_gaussian, bandwidth=0.5),
    "fisher": partial(persistence.fisher, bandwidth=0.01),
    "landscape": lambda f, _: persistence.landscape(f, T, 2),
    "silhouette": lambda f, _: persistence.silhouette(f, T, 0.5),
    "betti_curve": lambda f, _: persistence.betti_curve(f, T),
    "image": lambda f, _: persistence.image(f, T, T, 0.5),
    "entropy": lambda f, _: persistence.entropy(f),
}
FUNCTIONS = ON_HOST | ON_DEVICE
DISTANCES = {*ON_HOST, "entropic_wasserstein", "sliced_wasserstein", "landscape_distance", "fisher"}
WHOLE = DISTANCES - {"fisher"} | {"landscape", "landscape_product"}


def padded(bars, weight=1):
    points, weights = np.full((4, 2), np.nan, "float32"), np.zeros(4, "float32")
    points[4 - len(bars) :], weights[4 - len(bars) :] = np.reshape(bars, (-1, 2)), weight
    return js.PointSet.unchecked(points, weights)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.usefixtures("unoptimized")
def test_under_a_trace_awkward_input_has_finite_gradients_and_bad_input_is_nan(name):
    @jax.jit
    @jax.value_and_grad
    def slope(points, f, g):
        return jnp.sum(FUNCTIONS[name](f.with_points(points), g))

    awkward = [[], BAR, BAR * 3, [[1, 1]], [[0, 1], [1, 2], [0, 2]], [[0, 2], [1, 2], [1, 3]]]
    for i, f in enumerate(map(padded, awkward)):
        for j, g in enumerate(map(padded, awkward)):
            value, gradient = map(np.asarray, slope(f.points, f, g))
            assert np.isfinite(value) and np.isfinite(gradient).all()
            assert not gradient[~f.mask].any()
            assert value == 0 or i != j or name not in DISTANCES

    bad = [padded([[1, 0]]), padded([[0, np.nan]]), padded(BAR, -1)]
    bad += [padded(BAR, 0.5)] * (name in WHOLE) + [padded([[0, np.inf]])] * (name in ON_DEVICE)
    for f in bad:
        assert np.isnan(slope(f.points, f, padded(BAR))[0])
        assert np.isnan(slope(f.points, f, padded([]))[0])
        with pytest.raises(ValueError, match="diagram, row 3"):
            FUNCTIONS[name](f, BAR)


@pytest.mark.parametrize("name", ON_DEVICE)
def test_what_needs_no_host_lowers_for_cuda_and_tpu(name):
    arrays = jax.tree.leaves((padded(BAR), padded(BAR)))
    flat = jax.jit(lambda *a: ON_DEVICE[name](js.PointSet(*a[:2]), js.PointSet(*a[2:])))
    exported = jax.export.export(flat, platforms=("cuda", "tpu"))(*arrays)
    assert exported.platforms == ("cuda", "tpu") and "callback" not in exported.mlir_module()


@pytest.mark.parametrize(
    ("call", "culprit"),
    [
        (lambda: persistence.wasserstein(BAR, BAR, p=0.5), "p must"),
        (lambda: persistence.bottleneck(BAR, BAR, ground=np.nan), "ground must"),
        (lambda: persistence.entropic_wasserstein(BAR, BAR, p=np.inf), "p must"),
        (lambda: persistence.entropic_wasserstein(BAR, BAR, epsilon=0), "epsilon must"),
        (lambda: persistence.landscape_distance(BAR, BAR, p=0), "p must"),
        (lambda: persistence.landscape(BAR, T, 0), "levels must"),
        (lambda: persistence.landscape(BAR, [0, np.nan], 1), "t must"),
        (lambda: persistence.betti_curve(BAR, [[0.0]]), "t has shape"),
        (lambda: persistence.silhouette(BAR, T, -1), "power must"),
        (lambda: persistence.image(BAR, T, [np.nan], 1), "lifetimes must"),
        (lambda: persistence.sliced_wasserstein(BAR, BAR, 0), "directions must"),
        (lambda: persistence.sliced_wasserstein(BAR, BAR, [[0, 0]]), "directions, row 0"),
        (lambda: persistence.fisher(BAR, BAR, -1), "bandwidth must"),
        (lambda: js.distances.DiagramWasserstein(p=0), "p must"),
        (lambda: js.kernels.Landscape(levels=3), "need a resolution"),
        (lambda: js.kernels.Landscape(10)(BAR, BAR), "no value for levels, start, stop"),
    ],
)
def test_a_bad_argument_is_named(call, culprit):
    with pytest.raises(ValueError, match=culprit):
        call()
