import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsets as js
from jaxsets import distances, kernels
from jaxsets.distances import MMD, Induced
from jaxsets.kernels import RBF, Count, Features, MeanMap, Normalized, Polynomial, ScaleSpace
from jaxsets.testing import check_kernel
from tests import definitions

SETS = definitions.diagrams(np.random.default_rng(1), 5, 2, 7)
K = definitions.matrix(definitions.mean_map, SETS, lengthscale=0.4)
D = np.sqrt(np.maximum(K.diagonal()[:, None] + K.diagonal() - 2 * K, 0))
COUNTS = np.array([len(x) for x in SETS])
TOTALS = np.array([x.sum(0) for x in SETS])


def total(x):
    return (x.weights[:, None] * x.points).sum(0)


def gap(x, y, rate):
    return jnp.exp(-rate * ((total(x) - total(y)) ** 2).sum())


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (RBF(MMD(0.4), 0.5, 3), 3 * np.exp(-(D**2) / 0.5)),
        (kernels.Laplace(Induced(MeanMap(0.4)), 0.5), np.exp(-D / 0.5)),
        (kernels.Matern(MMD(0.4), 1.5, 0.5), definitions.PROFILES["matern32"](D / 0.5)),
        (kernels.Matern(MMD(0.4), 2.5, 0.5), definitions.PROFILES["matern52"](D / 0.5)),
        (Polynomial(MeanMap(0.4), 3, 0.5), (K + 0.5) ** 3),
        (Normalized(MeanMap(0.4)), K / np.sqrt(np.outer(K.diagonal(), K.diagonal()))),
        (np.float64(2) * MeanMap(0.4) + Count(0.5), 2 * K + 0.5 * np.outer(COUNTS, COUNTS)),
        (sum([MeanMap(0.4) * Features(total)]), K * (TOTALS @ TOTALS.T)),
        (
            kernels.from_function(gap, rate=2),
            np.exp(-2 * ((TOTALS[:, None] - TOTALS) ** 2).sum(-1)),
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values(kernel, expected):
    np.testing.assert_allclose(js.gram(kernel, SETS), expected, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize(
    "kernel",
    [
        ScaleSpace(weight=js.weights.from_function(lambda lifetimes, p: lifetimes**p, p=0.5)),
        Normalized(Polynomial(MeanMap(base="matern32"))),
        RBF(MMD()) + Count(),
        kernels.Matern(Induced(Features(total))) * kernels.from_function(gap, rate=0.1),
        kernels.Laplace(Induced(ScaleSpace())),
    ],
    ids=lambda kernel: type(kernel).__name__,
)
@pytest.mark.usefixtures("unoptimized")
@pytest.mark.slow
def test_conformance(kernel):
    check_kernel(kernel, SETS)


def test_empty_diagrams_are_alike_when_normalized():
    assert js.gram(Normalized(ScaleSpace(1.0)), [[], [], [[0, 1]]])[0].tolist() == [1, 1, 0]


def test_a_function_that_ignores_weights_sees_no_padding_on_full_sets(rng):
    sets = rng.random((3, 5, 2))
    kernel = Features(lambda x: x.points.mean(0))
    np.testing.assert_allclose(js.gram(kernel, sets), sets.mean(1) @ sets.mean(1).T, rtol=1e-5)
    assert kernel(sets[0], sets[1]) == pytest.approx(sets[0].mean(0) @ sets[1].mean(0))


def test_initialize_follows_the_units():
    small, large = (RBF(MMD()).initialize([unit * x for x in SETS]) for unit in (1, 1000))
    assert large.distance.lengthscale == pytest.approx(1000 * small.distance.lengthscale)
    assert large.scale == pytest.approx(small.scale, rel=1e-4)


def test_definiteness_passes_through_the_algebra():
    assert (RBF(MMD()) * Count() + ScaleSpace()).positive_definite
    assert not Normalized(Count() + RBF(distances.Bottleneck())).positive_definite
    assert not RBF(Induced(kernels.from_function(gap, positive_definite=False))).positive_definite


@pytest.mark.parametrize(
    ("build", "error"),
    [
        (lambda: RBF(MeanMap()), TypeError),
        (lambda: MeanMap() + MMD(), TypeError),
        (lambda: -1.0 * MeanMap(), ValueError),
        (lambda: Polynomial(Count(), 1.5), ValueError),
        (lambda: kernels.Matern(MMD(), 2.0), ValueError),
    ],
)
def test_mistakes_are_reported_when_the_kernel_is_built(build, error):
    with pytest.raises(error):
        build()


class Centred(js.kernels.MeanMap):
    def embed(self, x):
        x = super().embed(x)
        return x.with_points(x.points - x.weights @ x.points)


class Squared(js.kernels.Count):
    def compare(self, a, b):
        return super().compare(a, b) ** 2


class Capped(js.distances.DiagramWasserstein):
    def finish(self, value):
        return value.clip(max=0.1)


@pytest.mark.parametrize("node", [Centred(0.3), Squared(), Capped()], ids=repr)
def test_a_changed_formula_loses_its_parents_fast_paths(node, rng):
    bars = js.pad([np.sort(rng.random((n, 2))) for n in rng.integers(30, 40, 40)])
    matrix = js.distance_matrix if isinstance(node, js.distances.Distance) else js.gram
    expected = jax.jit(node.__call__)(bars[0], bars[1])
    np.testing.assert_allclose([matrix(node, bars)[0, 1], node(*bars[:2])], expected, rtol=1e-5)
