"""A study under threads, Ctrl-C and a full disk."""

import contextlib
import copy
import errno
import itertools
import os
import pickle
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import jaxsets as js

PACKAGE = Path(js.__file__).parent / "study"
# An interrupt just after a file is opened leaves it to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore:unclosed file:ResourceWarning")
BOOKKEEPING = {
    str(PACKAGE / f"{name}.py")
    for name in ("study", "runner", "dispatcher", "leases", "journal", "mutex")
}


def story(study):
    return [(trial.layout.tolist(), trial.value) for trial in study.trials]


def interrupted(action, step):
    """Run with Ctrl-C before this bytecode of the study's. The error, if it got that far."""
    steps = itertools.count()

    def trace(frame, event, _):
        if frame.f_code.co_filename not in BOOKKEEPING:
            return None
        frame.f_trace_opcodes = True
        if event == "opcode" and next(steps) == step:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt as error:
        return error
    finally:
        sys.settrace(previous)


def in_another_thread(action):
    """A lock that was left held stops any thread but its owner."""
    thread = threading.Thread(target=action, daemon=True)
    thread.start()
    thread.join(60)
    assert not thread.is_alive()


@contextlib.contextmanager
def full_disk():
    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", refuse)
        yield


class Simulator:
    def __init__(self):
        self.results = []

    def __call__(self, layout):
        self.results.append((layout.tolist(), layout.sum()))
        return layout.sum()


@pytest.fixture
def no_syncs(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.mark.parametrize("stride", [11, pytest.param(1, marks=pytest.mark.slow)])
def test_ctrl_c_at_any_bytecode_of_a_run_loses_and_repeats_nothing(site, path, no_syncs, stride):
    study, simulator, carried = js.Study(site, 2, path=path), Simulator(), 0
    study.run(simulator, 1)
    first, start = list(simulator.results), path.read_bytes()
    whole = copy.deepcopy(study)
    whole.run(np.sum, 3)
    unbroken = path.read_bytes()
    for step in itertools.count(step=stride):
        path.write_bytes(start)
        fresh, simulator.results = copy.deepcopy(study, {id(site): site}), list(first)
        # The error stays alive, and with it every frame and open file that it passed through.
        if (error := interrupted(lambda: fresh.run(simulator, 2), step)) is None:  # noqa: B023
            break
        if len(simulator.results) > len(fresh.trials):
            assert (error.layout.tolist(), error.value) == simulator.results[-1]
            carried += 1
        assert path.read_bytes().count(b'"tell"') == len(fresh.trials)
        fresh.run(simulator, 3)
        assert simulator.results == story(fresh) and path.read_bytes() == unbroken
    assert carried > 100 / stride


def test_a_study_interrupted_at_random_reopens_with_all_that_was_acknowledged(
    site, path, rng, no_syncs
):
    study, acknowledged, errors = js.Study(site, 2, path=path), [], []

    def trial():
        layout = study.ask()
        study.tell(layout, layout.sum())
        acknowledged.append((layout.tolist(), layout.sum()))

    for _ in range(200):
        if len(study.trials) > 1:  # Later asks would fit a model.
            path.unlink()
            study, acknowledged = js.Study(site, 2, path=path), []
        errors.append(interrupted(trial, rng.integers(1500)))
        in_another_thread(trial)
        reopened = js.Study.open(path)
        assert story(reopened) == story(study)
        assert all(told in story(reopened) for told in acknowledged)
        np.testing.assert_array_equal(reopened.pending, study.pending)
    assert sum(error is not None for error in errors) > 100


def test_threads_get_different_layouts_and_lose_no_tell(site, path):
    study, barrier = js.Study(site, 4, path=path), threading.Barrier(4)

    def work(_):
        barrier.wait()
        layouts = [study.ask(), *study.ask(2)]
        for layout in layouts:
            study.tell(layout, layout.sum())
        return [(layout.tolist(), layout.sum()) for layout in layouts]

    with ThreadPoolExecutor(4) as pool:
        told = list(itertools.chain(*pool.map(work, range(4))))
    reopened = js.Study.open(path)
    assert len({value for _, value in told}) == 12
    assert sorted(story(reopened)) == sorted(told) and not reopened.pending


def test_a_run_leaves_another_threads_layout_alone_and_counts_it(site):
    study, simulator = js.Study(site, 4), Simulator()

    def slow(layout):
        in_another_thread(lambda: study.run(simulator, 3))
        return simulator(layout)

    study.run(slow, 1)
    assert len({value for _, value in simulator.results}) == 3 and not study.pending


@pytest.mark.parametrize(
    ("name", "values", "pending"),
    [("threads", [1.898, 2.208, 2.694, 2.094], 1), ("interrupt", [1.898, 2.208, 2.675, 2.694], 0)],
)
def test_a_file_that_an_earlier_release_damaged_opens_and_goes_on(path, name, values, pending):
    shutil.copy(Path(__file__).parent / f"damaged_by_{name}.jsonl", path)
    study = js.Study.open(path)
    assert [trial.value for trial in study.trials] == values and len(study.pending) == pending
    study.run(np.sum, 7)
    assert len({trial.layout.tobytes() for trial in js.Study.open(path).trials}) == 7


@pytest.mark.parametrize("way_on", ["run", "ask", "tell"])
def test_a_value_that_met_a_full_disk_is_not_simulated_again(site, path, way_on):
    simulator = Simulator()
    with contextlib.ExitStack() as stack:

        def fills_the_disk(layout):
            if simulator.results:
                stack.enter_context(full_disk())
            return simulator(layout)

        with pytest.raises(OSError, match="No space") as first:
            js.optimize(fills_the_disk, site, 4, 5, path=path)
        study = first.value.study
        with pytest.raises(OSError, match="No space") as second:
            study.run(simulator, 5)
    for error in (first.value, second.value):
        assert (error.layout.tolist(), error.value) == simulator.results[1]
        assert str(error.value) in error.__notes__[0]
    if way_on == "ask":
        assert study.ask().tolist() != error.layout.tolist()
    elif way_on == "tell":
        study.tell(error.layout, error.value)
    study.run(simulator, 5)
    assert story(js.Study.open(path)) == simulator.results and len(simulator.results) == 5


def test_a_result_that_is_no_value_is_carried_and_then_simulated_again(site):
    with pytest.raises(TypeError, match="must be a number") as caught:
        js.optimize(lambda layout: {"energy": 3}, site, 4, 1)
    error = caught.value
    assert error.value == {"energy": 3}
    assert story(error.study.run(np.sum, 1)) == [(error.layout.tolist(), error.layout.sum())]


def test_a_study_can_be_pickled(site):
    study = js.optimize(np.sum, site, 4, 2)
    assert story(pickle.loads(pickle.dumps(study)).run(np.sum, 3)) == story(study.run(np.sum, 3))
