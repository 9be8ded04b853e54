"""Several studies on one file, in this process and in others, and runs on executors."""

import json
import multiprocessing
import os
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import jaxsets as js

# Its children have imported JAX, and have not started it.
FORKSERVER = multiprocessing.get_context("forkserver")
FORKSERVER.set_forkserver_preload(["jaxsets.study", "portalocker"])

WORKER = """
import os, time, numpy as np, jaxsets as js
site = js.sites.Box([0, 0], [1, 1], min_spacing=0.1)
study = js.Study(site, 4, path=path)
log = os.open(f"{path}.log", os.O_APPEND | os.O_CREAT | os.O_WRONLY)
"""


def started(code, **names):
    process = FORKSERVER.Process(target=exec, args=(WORKER + code, names), daemon=True)
    process.start()
    return process


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def distinct(layouts):
    return len({np.asarray(layout).tobytes() for layout in layouts})


def test_each_opener_gets_another_layout_and_sees_what_the_others_told(site, path):
    studies = [js.Study(site, 4, path=path) for _ in range(4)]
    layouts = [study.ask() for study in studies]
    for value, (study, layout) in enumerate(zip(studies[::-1], layouts, strict=True)):
        study.tell(layout, value)
    assert distinct(layouts) == 4
    assert all(study.best.value == 3 and not study.pending for study in studies)


def test_processes_that_start_together_get_different_layouts(path):
    code = "barrier.wait()\nlayout = study.ask()\nbarrier.wait()\nstudy.tell(layout, layout.sum())"
    barrier = FORKSERVER.Barrier(4)
    for process in [started(code, path=path, barrier=barrier) for _ in range(4)]:
        process.join(120)
    study = js.Study.open(path)
    assert distinct(trial.layout for trial in study.trials) == 4 and not study.pending


def test_workers_killed_at_random_lose_nothing_that_was_acknowledged(path, rng):
    # Failed runs need no model, so the workers spend their time at the file.
    code = """
while True:
    layout, mark = study.ask(), os.urandom(8).hex()
    for copy in range(10):
        study.tell(layout, js.Outcome(np.nan, info=[mark, copy, "x" * 20_000]))
        os.write(log, f'["{mark}", {copy}]\\n'.encode())
"""
    log = path.with_suffix(".jsonl.log")
    workers = [started(code, path=path) for _ in range(3)]
    for _ in range(6):
        size = log.stat().st_size if log.exists() else 0
        wait_for(lambda: log.exists() and log.stat().st_size > size)  # noqa: B023
        time.sleep(rng.uniform(0, 0.05))
        workers.pop(rng.integers(3)).kill()
        workers.append(started(code, path=path))
        acknowledged = {tuple(json.loads(line)) for line in log.read_text().splitlines()}
        assert acknowledged <= {tuple(trial.info[:2]) for trial in js.Study.open(path).trials}
    for worker in workers:
        worker.kill()
    firsts = [trial.layout for trial in js.Study.open(path).trials if trial.info[1] == 0]
    assert distinct(firsts) == len(firsts) > 1


def test_a_run_takes_up_another_process_s_layout_only_once_that_has_ended(site, path):
    study = js.Study(site, 4, path=path)
    by_hand = study.ask()
    # The forked child stands for a pool's worker that outlives its parent.
    worker = started("study.run(lambda x: time.sleep(600 if os.fork() else 20), 1)", path=path)
    wait_for(lambda: len(study.pending) == 2)
    theirs = study.pending[1]
    assert distinct([by_hand, theirs, *(t.layout for t in study.run(np.sum, 2).trials)]) == 3
    worker.kill()
    wait_for(lambda: len(study.run(np.sum, 2).trials) == 2)
    np.testing.assert_array_equal([study.trials[1].layout, *study.pending], [theirs, by_hand])
    assert not list(path.parent.glob(".*"))


def test_a_cancelled_layout_is_forgotten(site, path):
    study = js.Study(site, 4, path=path)
    first, second = study.ask(2)
    study.cancel(first[::-1].round(5))
    np.testing.assert_array_equal(js.Study.open(path).pending, [second])
    with pytest.raises(ValueError, match="matches none of the 1"):
        study.cancel(first)


def test_a_process_pool(site):
    with ProcessPoolExecutor(2, FORKSERVER) as pool:
        study = js.optimize(np.sum, site, 4, 6, executor=pool, workers=2)
    assert distinct(trial.layout for trial in study.trials) == len(study.trials) == 6
    assert all(trial.value == trial.layout.sum() for trial in study.trials)


def test_a_dask_cluster(site, path):
    distributed = pytest.importorskip("distributed")

    def simulate(layout):
        return layout.sum(), os.getpid()

    study = js.Study(site, 4, path=path, direction=["maximize"] * 2)
    cluster = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(**cluster, host="127.0.0.1") as client:
        with pytest.raises(TypeError, match="get_executor"):
            study.run(simulate, 4, client)
        study.run(simulate, 4, client.get_executor(), workers=2)
    trials = js.Study.open(path).trials
    assert distinct(trial.layout for trial in trials) == len(trials) == 4
    assert all(t.value[0] == t.layout.sum() and t.value[1] != os.getpid() for t in trials)


def test_so_many_runs_are_in_flight_and_no_more(site):
    barrier, flying, most = threading.Barrier(3, timeout=60), [], []

    def simulate(layout):
        flying.append(None)
        barrier.wait()
        most.append(len(flying))
        flying.pop()
        return np.nan

    with ThreadPoolExecutor(8) as pool:
        js.optimize(simulate, site, 4, 6, executor=pool, workers=3)
    assert len(most) == 6 and max(most) == 3


def test_an_error_in_one_run_waits_for_the_others_and_its_layout_comes_again(site):
    barrier = threading.Barrier(3, timeout=60)

    def simulate(layout):
        if barrier.wait() == 0:
            raise ArithmeticError("diverged")
        time.sleep(0.1)
        return layout.sum()

    with ThreadPoolExecutor(3) as pool:
        with pytest.raises(ArithmeticError, match="diverged") as caught:
            js.optimize(simulate, site, 4, 9, executor=pool, workers=3)
        study = caught.value.study
        assert len(study.trials) == 2
    [failed] = study.pending
    np.testing.assert_array_equal(study.run(np.sum, 3, workers=2).trials[2].layout, failed)
