"""What compiles, and when. The times are in the benchmarks."""

import os
import subprocess
import sys

import jax
import numpy as np
import optax
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import jaxsets as js
from experiments.benchmarks.compilations import compilations
from jaxsets.core import programs
from jaxsets.core.blas import threads_for
from jaxsets.core.numerics import jit

RNG = np.random.default_rng(0)
CLOUDS = [RNG.random((n, 2)) for n in RNG.integers(10, 21, 92)]
Y = np.array([cloud[:, 0].var() for cloud in CLOUDS])
KERNEL = js.kernels.RBF(js.distances.MMD())

TWICE = """
import jax, numpy as np, jaxsets as js
from experiments.benchmarks.compilations import compilations

hits = []
jax.monitoring.register_event_listener(lambda event, **_: hits.append("cache_hits" in event))
bars = list(np.random.default_rng(0).random((9, 3, 2)).cumsum(2))
slope = jax.jit(jax.grad(js.persistence.wasserstein))

def job():
    js.gp.fit(js.kernels.Count(), bars, range(9), steps=1)
    js.gram(js.kernels.ScaleSpace(0.1), bars)
    slope(*bars[:2])

with compilations() as first:
    job()
import optax, jaxsets.study  # A late import must not make anything compile again.
with compilations() as second:
    job()
print(len(first), len(second), sum(hits))
"""


def test_a_second_call_and_a_second_process_compile_nothing(tmp_path, pytestconfig):
    cache = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    options = {"env": os.environ | cache, "cwd": pytestconfig.rootpath}
    (first, second, hits), later = (
        list(map(int, subprocess.check_output([sys.executable, "-c", TWICE], **options).split()))
        for _ in range(2)
    )
    assert first > 0 and second == hits == 0
    assert later == [first, 0, first]


def test_growing_data_compile_at_most_once_more():
    compiled = []
    for n in range(70, 82):
        with compilations() as names:
            js.gp.fit(KERNEL, CLOUDS[:n], Y[:n], steps=3).predict(CLOUDS[n])
        compiled.append(len(names))
    assert compiled[0] <= 3 and np.count_nonzero(compiled[1:]) <= 1


def test_the_same_optax_optimiser_compiles_once():
    adam = optax.adam(0.1)
    js.gp.fit(KERNEL, CLOUDS[:70], Y[:70], optimizer=adam, steps=2)
    with compilations() as names:
        js.gp.fit(KERNEL, CLOUDS[1:72], Y[1:72], optimizer=adam, steps=2)
    assert not names


def test_a_fitted_model_is_the_posterior_at_its_hyperparameters():
    model = js.gp.fit(KERNEL, CLOUDS[:70], Y[:70], steps=3)
    # The last one lies beyond the grid of the fit.
    new = [*CLOUDS[70:80], 3 * CLOUDS[80]]
    gram = np.asarray(js.gram(model.kernel, CLOUDS[:70] + new), float) * float(model.scale) ** 2
    weights = np.linalg.solve(gram[:70, :70] + np.diag(model.noise), gram[:70, 70:])
    mean, variance = model.predict(new)
    expected = float(model.prior_mean) + (Y[:70] - float(model.prior_mean)) @ weights
    np.testing.assert_allclose(mean, expected, atol=1e-3 * Y.std())
    left = gram.diagonal()[70:] - (gram[:70, 70:] * weights).sum(0)
    np.testing.assert_allclose(variance, left, atol=1e-3 * Y.var())


@pytest.mark.skipif(not programs.MAPS.exists(), reason="only Linux limits the memory maps")
def test_programs_are_dropped_before_memory_maps_run_out(monkeypatch):
    monkeypatch.setattr("jaxsets.core.numerics.PROGRAMS", programs.Programs())
    ours, users = jit(lambda x: x.cumsum()), jax.jit(lambda x: x.cumsum())
    users(np.ones(1)), ours(np.ones(1))
    for name in "MAX_MEMORY_MAPS", "OWN_MEMORY_MAPS", "SECONDS_BETWEEN_COUNTS":
        monkeypatch.setattr(programs, name, 0)
    assert ours(np.ones(2)).tolist() == [1, 2]
    with compilations() as names:
        users(np.ones(1))
        assert not names
        ours(np.ones(1))
        assert len(names) == 1


def test_the_limit_on_threads_ends_with_its_last_user():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = threads_for(10), threads_for(10)
    with threads_for(10):
        pass
    with threadpool_limits(2, "blas"):
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert 1 in threads()
        second.__exit__(None, None, None)
        assert threads() == {2}


@pytest.mark.parametrize("fit", [js.gp.fit, js.gp.fit_sparse])
def test_a_few_more_queries_compile_nothing(fit):
    model, queries = fit(KERNEL, CLOUDS[:70], Y[:70], steps=1), RNG.random((12, 16, 2))
    first = model.predict(queries[:9]).variance, model.covariance(queries[:9])
    with compilations() as names:
        variance, covariance = model.predict(queries).variance, model.covariance(queries)
    assert not names and covariance.shape == (12, 12)
    np.testing.assert_allclose(np.asarray(variance)[:9], first[0], atol=1e-4 * Y.var())
    np.testing.assert_allclose(np.diag(covariance), variance, atol=1e-3 * Y.var())
