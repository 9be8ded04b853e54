import _thread
import os
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxsets as js
from jaxsets.core import limits
from jaxsets.core.numerics import on_cpu
from jaxsets.core.threads import QUEUED_PER_THREAD, threaded_map

POINT = np.zeros((1, 2))
MEAN_MAP = js.kernels.MeanMap(1.0)


@pytest.fixture
def one_gigabyte(monkeypatch):
    monkeypatch.setattr(limits, "host_room", lambda: 10**9)
    if jax.default_backend() != "cpu":
        pytest.skip("an accelerator has a memory of its own")


def bars(count):
    return np.tile([0.0, 1.0], (count, 1))


def all_pairs(x, y):
    return jax.numpy.sort(x.points @ y.points.T)[0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: js.gram(MEAN_MAP, [POINT] * 10**6), r"1,000,000 sets .* 4,000 GB.* out="),
        (lambda: js.gram(MEAN_MAP, np.zeros((20_000, 1, 2))), r"1\.9 GB .* room for 1\.0 GB"),
        (lambda: js.gp.fit(MEAN_MAP, [POINT] * 10**6, None), r"1,000,000 sets .* gp\.fit_sparse"),
        (lambda: js.gp.fit(MEAN_MAP, [POINT] * 10**4, None), r"3\.6 GB.* gp\.fit_sparse"),
        (lambda: js.gp.condition(MEAN_MAP, [POINT] * 10**4, None, 1), r"1\.2 GB"),
        (lambda: js.pad([POINT] * 999 + [bars(10**5)]), r"1,000 sets to 100,000 rows .* GB"),
        (lambda: js.diagrams([POINT], size=10**10), r"10,000,000,000 rows .* GB"),
        (lambda: js.sites.Box(0, 1).sample(jax.random.key(0), 10**9, 9), r"layouts .* fewer"),
        (lambda: js.feature_map(MEAN_MAP, [POINT], landmarks=[POINT] * 5000), r"size 5,000"),
        (lambda: js.gp.fit_sparse(MEAN_MAP, [POINT] * 5000, np.ones(5000), inducing=5000), "basis"),
        (lambda: js.persistence.wasserstein(bars(10**6), bars(10**6)), r"1,000,000 .* sliced"),
        (lambda: js.persistence.bottleneck(bars(10**4), bars(10**4)), r"1\.2 GB.* sliced"),
        (lambda: js.clouds.sliced_wasserstein(bars(10**5), POINT, 10**4), r"fewer directions"),
        (lambda: js.problems.wake_mimic(bars(40_000)), r"wake_mimic.* GB"),
        (lambda: js.gram(all_pairs, [bars(40_000)]), r"all_pairs.* GB"),
        (lambda: js.layout.maximize(lambda s: all_pairs(s, s), bars(40_000)), r"search.* GB"),
    ],
)
def test_a_request_beyond_memory_is_refused_with_its_size(call, message, one_gigabyte):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_the_room_follows_a_cap_on_the_process():
    code = (
        "import resource; from jaxsets.core.limits import host_room; "
        "resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2); "
        "assert 0 < host_room() < 2e9 - 1e8"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_room_follows_a_control_group(monkeypatch):
    files = {"/proc/self/cgroup": "0::/job/step", "/sys/fs/cgroup//job/memory.max": "5"}
    monkeypatch.setattr(limits, "_text", lambda path: files.get(path, "max"))
    assert limits.host_room() < 5


def test_threads_have_few_tasks_queued_when_ctrl_c_comes():
    started = []

    def tasks():
        yield from range(1000)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        for done, _ in enumerate(threaded_map(started.append, tasks(), 2)):
            assert len(started) <= done + 2 * QUEUED_PER_THREAD + 1


def test_an_endless_layout_search_stops_on_ctrl_c():
    def height(layout):
        return layout.points.sum()

    # A process that a shell starts in the background ignores Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(2, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            js.layout.maximize(height, POINT, steps=10**8)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cores cannot be withheld")
def test_one_usable_core_means_one_thread():
    code = """
import os; os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
import concurrent.futures, numpy as np, jaxsets as js
concurrent.futures.ThreadPoolExecutor.submit = None
bars = np.random.default_rng(0).random((12, 200, 2)).cumsum(2)
js.distance_matrix(js.distances.DiagramWasserstein(), bars)
js.gram(js.kernels.MeanMap(0.1, "matern12"), bars)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_default_device_decides_where_work_and_memory_are(monkeypatch):
    card = SimpleNamespace(
        platform="gpu", memory_stats=lambda: {"bytes_limit": 9, "bytes_in_use": 0}
    )
    cpu, real = jax.devices("cpu")[0], jax.local_devices
    monkeypatch.setattr(
        jax, "local_devices", lambda backend: real(backend=backend) if backend else [card]
    )
    assert not on_cpu()
    with pytest.raises(ValueError, match=r"room for 0\.0 GB"):
        limits.check_memory(1e9, "It", "")
    for device in cpu, "cpu":
        with jax.default_device(device):
            assert on_cpu()
            limits.check_memory(1e9, "It", "")
