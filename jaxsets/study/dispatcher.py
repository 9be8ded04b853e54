"""Which caller gets which layout, among threads and among processes."""

import functools
import secrets
import threading
from collections.abc import Callable

from jaxsets.study.advisor import Advisor
from jaxsets.study.history import History
from jaxsets.study.journal import Journal
from jaxsets.study.leases import Leases
from jaxsets.study.mutex import Mutex
from jaxsets.study.records import Record
from jaxsets.study.trials import Layout


class Dispatcher:
    """Has layouts proposed with the file unlocked, and records each unless another came first."""

    def __init__(self, journal: Journal, advisor: Advisor) -> None:
        self.journal, self.advisor, self.leases = journal, advisor, Leases(journal.path)
        #: Held around the advisor, so that each proposal knows of the last. A tell never waits.
        self.mutex = Mutex()

    def ask(self) -> Layout:
        """A new layout, which is pending from now on."""
        claimed = self.mutex.run(self._new, None)
        assert claimed is not None
        return claimed[1].copy()

    def claim(self, budget: int) -> tuple[int, Layout] | None:
        """The number and layout of a run that this thread now holds, if the budget needs one."""
        return self.mutex.run(self._claim, budget)

    def close(self, make_record: Callable[[History], Record]) -> None:
        """Record a tell or a cancellation."""
        record = self.journal.append(make_record) or {}
        if (ask := record.get("tell", record.get("cancel"))) is not None:
            self.leases.end(ask)

    def _claim(self, budget: int) -> tuple[int, Layout] | None:
        history = self.journal.latest()
        for ask in history.running[: max(budget - len(history.trials), 0)]:
            if self.leases.take(ask, threading.get_ident()):
                # Its holder may have told it a moment ago.
                if ask in self.journal.latest().pending:
                    return ask, history.pending[ask]
                self.leases.end(ask)
        return self._new(budget)

    def _new(self, budget: int | None) -> tuple[int, Layout] | None:
        def is_spent(history: History) -> bool:
            return budget is not None and len(history.trials) + len(history.running) >= budget

        def record(layout: Layout, known: int, history: History) -> Record | None:
            if is_spent(history) or self.advisor.repeats(layout, history.asked[known:]):
                return None
            if budget is not None:
                self.leases.take(history.next_ask, threading.get_ident())
            return history.ask_record(layout, by_run=budget is not None)

        salt = 0
        while not is_spent(history := self.journal.latest()):
            history.settings.require("ask", "kernel", "known", "constraints", "cheap")
            if (sample := self.advisor.for_cheap(history)) is not None:
                self._run_cheap(history, sample)
                continue
            layout = self.advisor.propose(history, salt)
            if made := self.journal.append(functools.partial(record, layout, len(history.asked))):
                return made["ask"], layout
            # Processes that saw the same history have all proposed this. Now each goes its own way.
            salt = 1 + secrets.randbelow(2**30)
        return None

    def _run_cheap(self, history: History, layout: Layout) -> None:
        assert history.settings.cheap is not None
        try:
            record = history.cheap_record(layout, history.settings.cheap(layout.copy()))
        except Exception as error:
            error.add_note("This is about the study's cheap= simulator.")
            raise
        self.journal.append(lambda now: record if len(now.cheap) == record["cheap"] else None)
