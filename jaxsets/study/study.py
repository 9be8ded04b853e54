"""`Study`: the ask and tell interface, and the loop around it."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from jaxtyping import ArrayLike, Bool

from jaxsets.core.arguments import whole
from jaxsets.core.progress import progress_bar
from jaxsets.core.sets import PointSet
from jaxsets.gp import Prediction
from jaxsets.pairwise import Kernel
from jaxsets.sites import Site
from jaxsets.study import standings
from jaxsets.study.advisor import Advisor
from jaxsets.study.dispatcher import Dispatcher
from jaxsets.study.formulas import ClosedForm, Formulas
from jaxsets.study.history import History
from jaxsets.study.journal import Journal
from jaxsets.study.model import Surrogate
from jaxsets.study.runner import Runner, checked_plan
from jaxsets.study.settings import Settings, stored_arguments
from jaxsets.study.space import Space
from jaxsets.study.table import table_of
from jaxsets.study.trials import Layout, Simulator, Told, Trial, checked_direction

if TYPE_CHECKING:
    from pandas import DataFrame


class Study:
    """Bayesian optimisation of a layout: ask for layouts to try on a site, and tell their values.

    What `ask` gives depends only on the settings and on what was asked and told before. Threads
    may share a study, processes may share its file, and after Ctrl-C it can go on.

    Args:
        site: Where the points may stand: a `Box`, a `Disc` or `Polygons`, in d dimensions.
        n: The number of points, or an inclusive range ``(low, high)``, up to 2,048.
        kernel: The kernel of a Gaussian process on totals, which sees layouts in your coordinates.
            The default, None, is the model of `gp.fit_points`, which also learns from each point.
        seed: The seed of all random choices. The default is 0.
        path: A file that holds each ask and tell before it returns. An existing one is resumed,
            and must have the same settings. The default, None, keeps the study in memory.
        direction: ``"maximize"`` (the default), ``"minimize"``, or a list with one of those for
            each of up to four objectives.
        known: A term of the first objective in closed form, such as minus a cable's cost: a JAX
            function from a `PointSet` in your coordinates to a number. Told values include it,
            and only the rest is learnt. The set has padding only where ``n`` is a range.
        constraints: A list of such functions, each of which gives a number or an array that must
            be at most 0. Every asked layout meets them.
        cheap: A rough simulator, which takes and gives what the costly one does. It is called up
            to 200 times before the first ask, and the trials correct its errors.
        start: A feasible layout to improve, which is asked first.
        max_move: How far each row may be from that row of ``start``: one length, or ``[n]``.
        kinds: So many points of each kind, as ``[12, 8]``, or any mix of so many kinds, as ``3``.
            A layout then has one more column, the kind from 0.

    >>> import jaxsets as js
    >>> study = js.Study(js.sites.Box([0, 0], [1, 1], min_spacing=0.2), n=3)
    >>> layout = study.ask()
    >>> study.tell(layout, 7.5)
    >>> layout.shape, study.best.value
    ((3, 2), 7.5)
    """

    def __init__(
        self,
        site: Site,
        n: int | tuple[int, int],
        *,
        kernel: Kernel | None = None,
        seed: int = 0,
        path: str | os.PathLike[str] | None = None,
        direction: str | Sequence[str] = "maximize",
        known: ClosedForm | None = None,
        constraints: Sequence[ClosedForm] | None = None,
        cheap: Simulator | None = None,
        start: ArrayLike | None = None,
        max_move: ArrayLike | None = None,
        kinds: int | Sequence[int] | None = None,
    ) -> None:
        space, file = (
            Space.of(site, n, kinds, start, max_move),
            None if path is None else _absolute(path),
        )
        self.site, self.n, self.kinds = site, space.counts, space.kinds
        self.seed, self.direction = whole("seed", seed), checked_direction(direction)
        code = kernel, Formulas(space, known, constraints), cheap
        self._settings = Settings(space, self.seed, self.direction, *code).for_file(file)
        self._journal = Journal(file, History(self._settings))
        self._advisor = Advisor(self._settings)
        # Only now, so that settings which the advisor refuses leave no file.
        self._journal.begin()
        self._dispatcher = Dispatcher(self._journal, self._advisor)
        self._runner = Runner(self._dispatcher)

    @classmethod
    def open(cls, path: str | os.PathLike[str], **code: Any) -> Self:
        """Resume or join a study, with the site and the settings that its file holds.

        Args:
            path: The file of the study.
            **code: The ``kernel``, ``known``, ``constraints`` and ``cheap`` that it has, which the
                file does not hold. Without them it can be read, but not asked.

        Returns:
            The study with all its trials.

        >>> import tempfile, jaxsets as js
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     js.Study(js.sites.Box([0], [1]), 1, path=f"{folder}/s.jsonl").tell([[0.5]], 2)
        ...     js.Study.open(f"{folder}/s.jsonl").best.value
        2.0
        """
        return cls(path=path, **stored_arguments(_absolute(path)), **code)

    @property
    def trials(self) -> list[Trial]:
        """A `Trial` for each tell, in order, with the failed and the infeasible ones."""
        return list(self._journal.latest().trials)

    @property
    def feasible(self) -> Bool[np.ndarray, "trials"]:
        """For each of `trials`, whether the study could have asked for its layout.

        That is so if it is feasible on the site and keeps to ``n``, ``kinds``, ``max_move`` and
        ``constraints``, or if it is an asked layout that came back rounded. It must also meet its
        `Outcome`'s constraints.

        >>> import jaxsets as js
        >>> study = js.Study(js.sites.Box([0], [1]), n=1)
        >>> study.tell([[5.0]], 10)
        >>> study.tell([[0.5]], 2)
        >>> study.feasible.tolist(), study.best.value
        ([False, True], 2.0)
        """
        return np.array([trial.feasible for trial in self.trials], bool)

    @property
    def pending(self) -> list[Layout]:
        """The ``[n, d]`` layouts that were asked for and not yet told, oldest first."""
        return [layout.copy() for layout in self._journal.latest().pending.values()]

    @property
    def best(self) -> Trial:
        """The `feasible` trial with the best value; of several objectives, the best first one.

        Raises:
            ValueError: If no feasible trial has a value yet.
        """
        return standings.best(self._journal.latest())

    @property
    def recommended(self) -> Trial:
        """The `feasible` trial that the surrogate rates best, in the first objective.

        With noisy values, prefer it to `best`, which was partly lucky.

        Raises:
            ValueError: If no feasible trial has a value yet.
        """
        rows = standings.eligible_or_error(history := self._modelled())
        return self._dispatcher.mutex.run(self._advisor.recommend, history, rows)

    @property
    def pareto(self) -> list[Trial]:
        """The `feasible` trials that no other one matches in every objective and beats in one.

        >>> import jaxsets as js
        >>> study = js.Study(js.sites.Box([0], [1]), n=1, direction=["maximize", "minimize"])
        >>> for x, value in [(0.1, (1, 1)), (0.2, (2, 3)), (0.3, (1, 2))]:
        ...     study.tell([[x]], value)
        >>> [trial.value for trial in study.pareto]
        [(1.0, 1.0), (2.0, 3.0)]
        """
        return standings.pareto(self._journal.latest())

    @property
    def model(self) -> Surrogate:
        """The surrogate as of now, whose ``predict`` works under ``jit`` and ``grad``.

        Raises:
            ValueError: If no trial has a value yet.
        """
        return self._dispatcher.mutex.run(self._advisor.model, self._modelled())

    def table(self) -> DataFrame:
        """The trials as a pandas frame. It needs ``jaxsets[io]``.

        Text in ``info`` that a spreadsheet would run as a formula starts with an apostrophe.

        >>> import jaxsets as js
        >>> study = js.Study(js.sites.Box([0], [1]), n=1)
        >>> study.tell([[0.5]], js.Outcome(2, constraints=-1, info={"job": 17}))
        >>> list(study.table())
        ['value', 'feasible', 'failed', 'n', 'constraint_0', 'info.job', 'per_point', 'layout']
        """
        history = self._journal.latest()
        return table_of(history.trials, len(self._settings.signs), history.limits)

    @overload
    def ask(self) -> Layout: ...
    @overload
    def ask(self, q: int) -> list[Layout]: ...
    def ask(self, q: int | None = None) -> Layout | list[Layout]:
        """A feasible layout that nobody else has. It is `pending` until it is told or cancelled.

        Args:
            q: How many layouts to try side by side. The default, None, asks for one.

        Returns:
            A float64 array of ``[n, d]`` in your coordinates, or a list of ``q`` of them.

        >>> import jaxsets as js
        >>> study = js.Study(js.sites.Box([0, 0], [1, 1], min_spacing=0.2), n=3)
        >>> study.ask().shape, len(study.ask(2)), len(study.pending)
        ((3, 2), 2, 3)
        """
        self._runner.record_leftovers()
        if q is None:
            return self._dispatcher.ask()
        return [self._dispatcher.ask() for _ in range(whole("q", q))]

    def tell(self, layout: ArrayLike, value: Told) -> None:
        """Record the value of any layout, asked for or not, feasible or not.

        Args:
            layout: An ``[n, d]`` array or a `PointSet`. It answers the pending layout that it
                matches, even if its points are rounded or in another order.
            value: A number, ``[k]`` numbers for k objectives, or an `Outcome`. NaN records a
                failed run. The surrogate takes a huge penalty for a failed run too.

        >>> import jaxsets as js
        >>> study = js.Study(js.sites.Box([0, 0], [1, 1], min_spacing=0.2), n=3)
        >>> study.tell(study.ask().round(4), np.nan)
        >>> study.trials[0].failed, study.pending
        (True, [])
        """
        points = self._settings.space.checked(layout)
        self._dispatcher.close(lambda history: history.tell_record(points, value))

    def cancel(self, layout: ArrayLike) -> None:
        """Forget a `pending` layout that will never be told.

        Args:
            layout: The layout, which may be rounded or in another order.

        >>> import jaxsets as js
        >>> study = js.Study(js.sites.Box([0], [1]), n=1)
        >>> study.cancel(study.ask())
        >>> study.pending, study.trials
        ([], [])
        """
        points = self._settings.space.checked(layout)
        self._dispatcher.close(lambda history: history.cancel_record(points))

    def predict(self, layouts: Sequence[ArrayLike] | ArrayLike) -> Prediction:
        """The surrogate's posterior for the value of a run that works.

        Args:
            layouts: One ``[n, d]`` layout, or m of them as a list, an array or a `PointSet`.

        Returns:
            The ``mean`` and the ``variance``, in float64 and in the units of the values: scalars
            for one layout, and otherwise ``[m]``. Several objectives add a last axis.

        >>> import jaxsets as js
        >>> study = js.Study(js.sites.Box([0], [1]), n=(1, 3), kernel=js.kernels.Count())
        >>> for n in (1, 2, 4):
        ...     study.tell(np.zeros((n, 1)), 10 * n)
        >>> round(float(study.predict(np.zeros((3, 1))).mean))
        30
        """
        model = self.model
        single = isinstance(layouts, PointSet) and not layouts.batch_shape
        single = single or (len(layouts) > 0 and np.ndim(layouts[0]) == 1)  # ty: ignore
        given: Any = [layouts] if single else layouts
        if not (points := [self._settings.space.checked(layout) for layout in given]):
            return Prediction(*np.zeros((2, 0, *np.shape(self.direction))))
        return model.predict(points[0] if single else points)

    def run(
        self,
        fn: Simulator,
        budget: int,
        executor: Executor | None = None,
        workers: int = 1,
        *,
        progress: bool | None = None,
    ) -> Self:
        """Ask, call ``fn`` and tell until there are ``budget`` trials.

        It first takes up the runs that an earlier call began and left unfinished. Runs that other
        threads or processes have in flight count towards the budget, and it does not wait for them.

        Any exception carries this study as ``.study``, which can go on. If ``fn`` had returned a
        value that is not recorded, the exception has ``.layout`` and ``.value`` too, and the
        study records them at its next `run` or `ask`.

        Args:
            fn: Takes a float64 ``[n, d]`` layout, and returns a value as `tell` takes it.
            budget: The number of trials to reach, with those that the study has already.
            executor: A `concurrent.futures.Executor` to call ``fn`` on, such as a process pool or
                Dask's ``client.get_executor()``. By default it is called here, or on threads.
            workers: How many runs to keep in flight. By default 1.
            progress: Whether to show a bar. The default, None, shows one on a terminal.

        Returns:
            This study.

        >>> import jaxsets as js
        >>> study = js.Study(js.sites.Box([0, 0], [1, 1], min_spacing=0.2), n=3)
        >>> len(study.run(np.sum, 2).run(np.sum, 5).trials)
        5
        """
        budget, workers = checked_plan(fn, budget, executor, workers)
        try:
            with progress_bar("trials", progress, total=budget, initial=len(self.trials)) as bar:
                report = functools.partial(standings.show, bar, self._journal)
                self._runner.run(fn, budget, executor, workers, report)
        except BaseException as error:
            vars(error)["study"], count = self, len(self._journal.history.trials)
            error.add_note(f"The study with its {count} trials is this error's .study.")
            raise
        return self

    def _modelled(self) -> History:
        self._settings.require("predict", "kernel", "known")
        return standings.with_a_value(self._journal.latest())

    def __repr__(self) -> str:
        history = self._journal.history
        counts = f"{len(history.trials)} trials, {len(history.pending)} pending"
        return f"Study({counts}, on {self.site!r:.100})"


def optimize(
    fn: Simulator,
    site: Site,
    n: int | tuple[int, int],
    budget: int,
    *,
    executor: Executor | None = None,
    workers: int = 1,
    progress: bool | None = None,
    **settings: Any,
) -> Study:
    """Optimise a costly function of a layout: make a `Study`, and `Study.run` it.

    Args:
        fn: Takes a float64 ``[n, d]`` layout. Returns a number, ``[k]`` numbers for k objectives,
            an `Outcome`, or NaN for a failed run.
        site: Where the points may stand: a `Box`, a `Disc` or `Polygons`, in d dimensions.
        n: The number of points, or an inclusive range ``(low, high)``.
        budget: The number of trials to reach, with those that a resumed file holds.
        executor: Where to call ``fn``, as for `Study.run`. By default here.
        workers: How many runs to keep in flight. By default 1.
        progress: Whether to show a bar. The default, None, shows one on a terminal.
        **settings: Any other arguments of `Study`.

    Returns:
        The study, whose ``best`` has the ``layout`` and its ``value``.

    >>> import jaxsets as js
    >>> study = js.optimize(lambda layout: layout.sum(), js.sites.Box([0, 0], [1, 1], 0.2), 3, 5)
    >>> len(study.trials), study.best.layout.shape
    (5, (3, 2))
    """
    checked_plan(fn, budget, executor, workers)
    return Study(site, n, **settings).run(fn, budget, executor, workers, progress=progress)


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(path).expanduser().absolute()
