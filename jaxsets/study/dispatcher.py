"""Which caller gets which layout, and the values that runs have yet to record."""

import collections
import functools
import threading
from collections.abc import Callable

from jaxtyping import ArrayLike

from jaxsets.core.outcomes import Outcome
from jaxsets.study.advisor import Advisor
from jaxsets.study.history import History
from jaxsets.study.journal import Journal
from jaxsets.study.mutex import Mutex
from jaxsets.study.trials import Layout

type Told = ArrayLike | Outcome
type Simulator = Callable[[Layout], Told]


class Dispatcher:
    """Hands each pending layout to one caller, and has new ones proposed when none is free."""

    def __init__(self, journal: Journal, advisor: Advisor) -> None:
        self.journal, self.advisor = journal, advisor
        #: Held around the advisor, so that each proposal knows of the last. A tell never waits.
        self.mutex = Mutex()
        # By ask: the thread whose run is simulating it, or None after a plain ask.
        self._holders: dict[int, int | None] = {}
        # By ask: what the simulator returned, where a failure came before the record.
        self._unrecorded: dict[int, Told] = {}

    def ask(self, count: int) -> list[Layout]:
        """Copies of so many layouts that no other caller holds."""
        return [layout.copy() for layout in self.mutex.run(self._claim, count, None).values()]

    def take_over(self) -> None:
        """Record what earlier runs could not, and free all that no other thread is simulating."""
        self.mutex.run(self._record_leftovers)
        self.mutex.run(self._release, None, threading.get_ident())

    def simulate(self, fn: Simulator) -> None:
        """One trial. If its value is not recorded, it is kept for whichever call comes next."""
        results: dict[int, Told] = {}
        try:
            [(ask, layout)] = self.mutex.run(self._claim, 1, threading.get_ident()).items()
            # A defaultdict calls and stores within one bytecode, so no interrupt falls between.
            results = collections.defaultdict(functools.partial(fn, layout.copy()))
            trial = self.journal.history.checked(layout, results[ask])
            self.journal.append(lambda history: history.tell_record(trial, ask))
        except BaseException as error:
            # Read first: another thread may record the value as soon as it is kept.
            pending = self.journal.history.pending
            self._unrecorded.update(results)
            for ask in results.keys() & pending.keys():
                _attach(error, ask, pending[ask], results[ask])
            self.mutex.run(self._release, threading.get_ident())
            raise

    def _claim(self, count: int, holder: int | None) -> dict[int, Layout]:
        self._record_leftovers()
        while True:
            history = self.journal.history
            free = [ask for ask in history.pending if ask not in self._holders]
            if len(free) >= count:
                break
            layout = self.advisor.propose(history)
            self.journal.append(functools.partial(History.ask_record, layout=layout))
        # Last, so that the layouts of an interrupted call go to the next one.
        self._holders.update(dict.fromkeys(free[:count], holder))
        return {ask: history.pending[ask] for ask in free[:count]}

    def _release(self, *holders: int | None) -> None:
        self._holders = {ask: by for ask, by in self._holders.items() if by not in holders}

    def _record_leftovers(self) -> None:
        for ask, result in self._unrecorded.copy().items():
            if (layout := self.journal.history.pending.get(ask)) is not None:
                self._record_leftover(ask, layout, result)
            del self._unrecorded[ask]

    def _record_leftover(self, ask: int, layout: Layout, result: Told) -> None:
        try:
            trial = self.journal.history.checked(layout, result)
        except Exception:
            return  # It is no value, as its run's error said. The layout is simulated again.
        try:
            self.journal.append(lambda history: history.tell_record(trial, ask))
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
