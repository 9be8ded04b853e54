"""GUDHI and persim on random and real diagrams, through the conversions in docs/diagrams.md."""

import numpy as np
import pytest

from experiments.benchmarks.inputs import read_shrec
from jaxsets import persistence
from tests.persistence.references import random_bars

gudhi = pytest.importorskip("gudhi")
theirs = pytest.importorskip("gudhi.representations")
pytestmark = pytest.mark.usefixtures("x64")


@pytest.fixture(scope="module", params=["random", "real"])
def bars(request):
    """Two diagrams of 25 to 32 bars, so that both cases share their compiled code."""
    if request.param == "random":
        return [random_bars(np.random.default_rng(n), n) for n in (30, 26)]
    path = request.getfixturevalue("shared") / "data/shrec14/shrec14_synthetic_hks.npz"
    clean = [f[f[:, 1] > f[:, 0]] for f in read_shrec(path, 5)[0][::20]]
    return [f for f in clean if 24 < len(f) <= 32][:2]


def agree(ours, expected):
    size = np.abs(expected).max()
    assert size > 0
    np.testing.assert_allclose(np.ravel(ours), np.ravel(expected), rtol=0, atol=1e-9 * size)


def test_scale_space(bars):
    sigma = np.ptp(bars[0]) ** 2 / 100
    kernel = theirs.PersistenceScaleSpaceKernel(bandwidth=2 * np.sqrt(sigma))
    agree(persistence.scale_space(*bars, sigma), kernel(*bars) / np.sqrt(8 * np.pi * sigma))
    persim = pytest.importorskip("persim")
    agree(persistence.scale_space_distance(*bars, sigma), persim.heat(*bars, sigma))


def test_matchings(bars):
    exact = pytest.importorskip("gudhi.wasserstein").wasserstein_distance
    agree(persistence.wasserstein(*bars), exact(*bars))
    agree(persistence.wasserstein(*bars, 2, 2), exact(*bars, order=2, internal_p=2))
    agree(persistence.bottleneck(*bars), gudhi.bottleneck_distance(*bars, 0))


def test_sliced_wasserstein_with_or_without_the_last_angle(bars):
    angles = np.pi * (np.arange(50 - (gudhi.__version__ < "3.14")) / 50 - 0.5)
    ours = persistence.sliced_wasserstein(*bars, np.c_[np.cos(angles), np.sin(angles)])
    agree(ours, theirs.SlicedWassersteinDistance(50)(*bars))


def test_weighted_gaussian_and_fisher(bars):
    h = np.ptp(bars[0]) / 10
    kernel = theirs.PersistenceWeightedGaussianKernel(h, lambda p: np.arctan(p[1] - p[0]))
    agree(persistence.weighted_gaussian(*bars, h), kernel(*bars) * h * np.sqrt(2 * np.pi))
    agree(persistence.fisher(*bars, h), theirs.PersistenceFisherDistance(h)(*bars))


def test_vectors(bars):
    f = bars[0]
    ends, h = [f.min(), f.max()], np.ptp(f) / 10
    t, spans = np.linspace(*ends, 20), np.linspace(0, np.ptp(f), 7)
    grid = {"resolution": 20, "sample_range": ends, "keep_endpoints": True}
    agree(persistence.landscape(f, t, 4), theirs.Landscape(4, **grid)(f) / np.sqrt(2))
    silhouette = theirs.Silhouette(lambda p: (p[1] - p[0]) ** 2, **grid)
    agree(persistence.silhouette(f, t, 2), silhouette(f) / np.sqrt(2))
    agree(persistence.betti_curve(f, t), theirs.BettiCurve(predefined_grid=t)(f))
    agree(persistence.entropy(f), theirs.Entropy()(f))
    image = theirs.PersistenceImage(h, lambda p: p[1], [20, 7], [*ends, 0, np.ptp(f)])
    agree(persistence.image(f, t, spans, h).T, image(f))
