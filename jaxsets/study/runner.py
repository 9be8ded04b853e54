"""The loop around a simulator, here or on an executor, which loses no value that came back."""

import collections
import functools
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from jaxsets.core.arguments import whole
from jaxsets.study.dispatcher import Dispatcher
from jaxsets.study.mutex import Mutex
from jaxsets.study.trials import Layout, Simulator, Told


def checked_plan(fn: Any, budget: Any, executor: Any, workers: Any) -> tuple[int, int]:
    """The budget and the number of workers."""
    if not callable(fn):
        raise TypeError(f"fn must be a function of a layout, not {fn!r:.200}.")
    if not isinstance(executor, Executor | None):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}. "
            "For Dask, pass client.get_executor()."
        )
    if not whole("workers", workers):
        raise ValueError("workers must be at least 1.")
    return whole("budget", budget), int(workers)


class Runner:
    """A value that could not be recorded is kept for whichever call comes next."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher, self.journal, self.leases = (
            dispatcher,
            dispatcher.journal,
            dispatcher.leases,
        )
        # By ask: what the simulator returned, where a failure came before the record.
        self._unrecorded: dict[int, Told] = {}
        self._mutex = Mutex()

    def run(
        self,
        fn: Simulator,
        budget: int,
        executor: Executor | None,
        workers: int,
        report: Callable[[], None],
    ) -> None:
        """Until the trials and the runs in flight make up the budget. It reports after each."""
        try:
            self.leases.release_all(threading.get_ident())
            self.record_leftovers()
            if executor is not None:
                self._run_on(executor, fn, budget, workers, report)
            elif workers > 1:
                # With no `with`, which would make Ctrl-C wait. Its threads end when it is dropped.
                self._run_on(ThreadPoolExecutor(workers), fn, budget, workers, report)
            else:
                while claimed := self.dispatcher.claim(budget):
                    self._finish(*claimed, functools.partial(fn, claimed[1].copy()))
                    report()
        except BaseException:
            self.leases.release_all(threading.get_ident())
            raise

    def record_leftovers(self) -> None:
        """Record what earlier runs could not."""
        self._mutex.run(self._record_leftovers)

    def _run_on(
        self,
        executor: Executor,
        fn: Simulator,
        budget: int,
        workers: int,
        report: Callable[[], None],
    ) -> None:
        flying: dict[int, Future[Told]] = {}
        landed = queue.SimpleQueue[tuple[int, BaseException | None]]()

        # In a callback, a value is recorded even while this thread is busy, or after Ctrl-C.
        def land(ask: int, layout: Layout, future: Future[Told]) -> None:
            try:
                self._finish(ask, layout, future.result)
                landed.put((ask, None))
            except BaseException as error:
                self.leases.release(ask)
                landed.put((ask, error))

        def wait() -> BaseException | None:
            ask, error = landed.get()
            del flying[ask]
            report()
            return error

        try:
            while True:
                has_room = len(flying) < workers and landed.empty()
                if has_room and (claimed := self.dispatcher.claim(budget)):
                    ask, layout = claimed
                    if ask in flying:  # It has just failed, as the queue is about to say.
                        continue
                    future = executor.submit(fn, layout.copy())
                    self.leases.detach(ask)
                    future.add_done_callback(functools.partial(land, ask, layout))
                    flying[ask] = future
                elif not flying:
                    return
                elif error := wait():
                    raise error
        except BaseException as error:
            # The other runs are costly, so an error waits for them. Ctrl-C does not.
            while flying and isinstance(error, Exception):
                wait()
            for future in flying.values():
                future.cancel()
            raise

    def _finish(self, ask: int, layout: Layout, simulate: Callable[[], Told]) -> None:
        # A defaultdict calls and stores within one bytecode, so no interrupt falls between.
        results = collections.defaultdict(simulate)
        try:
            self._record(ask, layout, results[ask])
        except BaseException as error:
            # Read first: another thread may record the value as soon as it is kept.
            is_pending = ask in self.journal.history.pending
            self._unrecorded.update(results)
            if results and is_pending:
                _attach(error, ask, layout, results[ask])
            raise

    def _record(self, ask: int, layout: Layout, result: Told) -> None:
        self.dispatcher.close(lambda history: history.tell_record(layout, result, ask))

    def _record_leftovers(self) -> None:
        for ask, result in self._unrecorded.copy().items():
            if (layout := self.journal.latest().pending.get(ask)) is not None:
                self._record_leftover(ask, layout, result)
            del self._unrecorded[ask]

    def _record_leftover(self, ask: int, layout: Layout, result: Told) -> None:
        try:
            self.journal.history.checked(layout, result)
        except Exception:
            return  # It is no value, as its run's error said. The layout is simulated again.
        try:
            self._record(ask, layout, result)
        except Exception as error:
            _attach(error, ask, layout, result)
            raise


def _attach(error: BaseException, ask: int, layout: Layout, value: Told) -> None:
    """Make the error carry a result. The note keeps it in the log of a job that ends here."""
    vars(error).update(layout=layout.copy(), value=value)
    error.add_note(
        f"The value of ask {ask} is not recorded: {value!r}. It is this error's .value, and the "
        "layout is its .layout."
    )
