"""The first call of every public entry point that computes, on small and on large input."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

import jaxsets as js
from experiments.benchmarks.harness import Row
from experiments.benchmarks.inputs import Inputs
from jaxsets import acquisition, clouds, distances, gp, kernels, persistence

#: The number of sets, and the fewest and the most points in one.
SIZES = (30, 3, 12), (330, 20, 70)

type Calls = Iterator[tuple[str, Callable[[], Any]]]


def rows(inputs: Inputs) -> Iterator[Row]:
    for size in SIZES:
        xs, fs = inputs.clouds(*size), inputs.diagrams(*size)
        groups = functions(xs, fs), matrices(xs, fs), models(xs, fs), layouts(size[-1])
        for name, call in (entry for group in groups for entry in group):
            yield Row("{}, {} x {}-{}".format(name, *size), call, {})


def functions(xs: list[np.ndarray], fs: list[np.ndarray]) -> Calls:
    t = np.linspace(0, 1.5, 50)
    of_pairs = {
        clouds.mean_map: [0.2],
        clouds.mmd: [0.2],
        clouds.wasserstein: [],
        clouds.sliced_wasserstein: [],
        clouds.gaussian_wasserstein: [],
        clouds.bures_wasserstein: [],
        clouds.probability_product: [],
        clouds.optimal_assignment: [0.2],
        persistence.wasserstein: [],
        persistence.bottleneck: [],
        persistence.matching: [],
        persistence.entropic_wasserstein: [],
        persistence.sliced_wasserstein: [],
        persistence.fisher: [0.1],
        persistence.scale_space: [0.01],
        persistence.weighted_gaussian: [0.1],
        persistence.landscape_distance: [],
    }
    of_each = {
        clouds.features: [],
        persistence.image: [t[:20], t[:20], 0.1],
        persistence.landscape: [t, 5],
        persistence.silhouette: [t],
        persistence.betti_curve: [t],
        persistence.entropy: [],
    }
    for fn, numbers in (of_pairs | of_each).items():
        package = fn.__module__.split(".")[1]
        name, sets = f"{package}.{fn.__name__}", xs if package == "clouds" else fs
        if fn in of_each:
            yield name, partial(fn, sets, *numbers)
            continue
        yield name, partial(fn, *sets[:2], *numbers)
        if fn is not persistence.matching:
            slope = jax.grad(lambda x, fn=fn, y=sets[1], numbers=numbers: fn(x, y, *numbers))
            yield f"{name}, jit of grad", partial(jax.jit(slope), sets[0])


def matrices(xs: list[np.ndarray], fs: list[np.ndarray]) -> Calls:
    mean_map, mmd, half = kernels.MeanMap(0.2), distances.MMD(0.2), len(xs) // 2
    yield "gram, MeanMap", partial(js.gram, mean_map, xs)
    yield "gram, ScaleSpace", partial(js.gram, kernels.ScaleSpace(0.01), fs)
    yield "gram, Landscape", partial(js.gram, kernels.Landscape(), fs[:60])
    yield "distance_matrix, MMD", partial(js.distance_matrix, mmd, xs)
    yield "distance_matrix, sliced", partial(js.distance_matrix, distances.SlicedWasserstein(), xs)
    yield "gram_product", partial(js.gram_product, mean_map, xs, np.ones(len(xs)))
    yield "feature_map", lambda: js.feature_map(mean_map, xs)(xs)
    yield "nearest", partial(js.nearest, mmd, xs[:half], xs[half:], k=3)
    yield "two_sample_test", partial(js.two_sample_test, mean_map, xs[:half], xs[half:])
    transformer = js.sklearn.KernelTransformer(kernels.ScaleSpace())
    yield "KernelTransformer", lambda: transformer.fit(fs[:half]).transform(fs[half:])
    for kind in js.sklearn.Landscape, js.sklearn.PersistenceImage:
        yield f"sklearn.{kind.__name__}", partial(kind().fit_transform, fs)


def models(xs: list[np.ndarray], fs: list[np.ndarray]) -> Calls:
    y, key = np.array([np.sin(5 * x).mean() for x in xs]), jax.random.key(0)
    labels, kernel, adam = y > np.median(y), kernels.RBF(distances.MMD(0.2), 0.3), optax.adam(0.1)
    longest = [np.diff(f).max() for f in fs]
    yield "gp.fit", partial(gp.fit, kernels.RBF(distances.MMD()), xs, y)
    yield "gp.fit, optax", partial(gp.fit, kernel, xs, y, optimizer=adam, steps=20)
    yield "gp.fit, ScaleSpace", partial(gp.fit, kernels.ScaleSpace(), fs, longest)
    yield "gp.fit_sparse", partial(gp.fit_sparse, kernel, xs, y)
    yield "gp.condition", partial(gp.condition, kernel, xs, y, 0.01)
    yield "gp.log_marginal_likelihood", partial(gp.log_marginal_likelihood, kernel, xs, y, 0.01)
    yield "classify.fit", partial(js.classify.fit, kernel, xs, labels)
    regressor = js.sklearn.GaussianProcessRegressor(kernel)
    yield "GaussianProcessRegressor", lambda: regressor.fit(xs, y).predict(xs)
    model = gp.condition(kernel, xs, y, 0.01)
    yield "Model.predict", partial(model.predict, xs)
    yield "Model.leave_one_out", model.leave_one_out
    yield "Model.sample", partial(model.sample, key, xs)
    for fn in acquisition.log_expected_improvement, acquisition.log_probability_of_improvement:
        yield fn.__name__, partial(fn, model.predict(xs), 0.0)
    with tempfile.TemporaryDirectory() as folder:
        js.save(path := Path(folder, "model.jaxsets"), model)
        yield "load", partial(js.load, path)


def layouts(n: int) -> Calls:
    site, key = js.sites.Disc((0, 0), 400 * n**0.5, min_spacing=260), jax.random.key(0)
    starts = site.sample(key, 8, n)
    yield "Site.sample", partial(site.sample, key, 100, n)
    yield "Site.project", partial(site.project, 1.2 * np.asarray(starts.points))
    yield "iea37_energy", partial(js.problems.iea37_energy, starts)
    yield "layout.maximize", partial(js.layout.maximize, js.problems.iea37_energy, starts, site)
