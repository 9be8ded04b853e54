"""`Study`: the ask and tell interface, and the loop around it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, overload

import numpy as np
from jaxtyping import ArrayLike, Bool

from jaxsets.core.arguments import whole
from jaxsets.core.progress import progress_bar
from jaxsets.core.sets import PointSet
from jaxsets.gp import Prediction
from jaxsets.pairwise import Kernel
from jaxsets.pareto import undominated
from jaxsets.sites import Site, from_description
from jaxsets.study import journal, trials
from jaxsets.study.advisor import Advisor
from jaxsets.study.dispatcher import Dispatcher, Simulator, Told
from jaxsets.study.history import History
from jaxsets.study.trials import Layout, Trial

_NO_VALUE = "The study has no trial with a value yet. Tell it one first."


class Study:
    """Bayesian optimisation of a layout: ask for layouts to try on a site, and tell their values.

    What `ask` gives depends only on the settings and on what was asked and told before. Threads
    may share a study, and after Ctrl-C it can go on.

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
    ) -> None:
        if not isinstance(site, Site):
            raise TypeError(f"site must be a Box, a Disc or Polygons, not {site!r}.")
        self.site, self.direction = site, trials.checked_direction(direction)
        self.n, self.seed = trials.checked_counts(n), whole("seed", seed)
        self._signs = np.array([trials.SIGNS[name] for name in np.atleast_1d(self.direction)])
        settings = {
            "site": site.describe(),
            "n": self.n,
            "seed": self.seed,
            "direction": self.direction,
        }
        empty = History(site, self.n, len(self._signs))
        self._journal = journal.Journal(None if path is None else _absolute(path), settings, empty)
        self._advisor = Advisor(site, self.n, kernel, self.seed, self._signs)
        # Only now, so that settings which the advisor refuses leave no file.
        self._journal.begin(settings)
        self._dispatcher = Dispatcher(self._journal, self._advisor)

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, kernel: Kernel | None = None) -> Self:
        """Resume a study with the site and the settings that its file holds.

        Args:
            path: The file of an earlier study.
            kernel: The kernel that it had, which the file does not hold. The default is None.

        Returns:
            The study with all its trials. Its next asks hand out the pending layouts again.

        >>> import tempfile, jaxsets as js
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     js.Study(js.sites.Box([0], [1]), 1, path=f"{folder}/s.jsonl").tell([[0.5]], 2)
        ...     js.Study.open(f"{folder}/s.jsonl").best.value
        2.0
        """
        if (header := journal.read(path := _absolute(path)).header) is None:
            raise FileNotFoundError(f"There is no study in {path}.")
        try:
            n = trials.checked_counts(header["n"])
            seed = whole("seed", header["seed"])
            direction = trials.checked_direction(header["direction"])
            site = from_description(header["site"])
        except (KeyError, TypeError, ValueError) as error:
            raise journal.damaged(path, 1, repr(error)) from error
        return cls(site, n, kernel=kernel, seed=seed, path=path, direction=direction)

    @property
    def trials(self) -> list[Trial]:
        """A `Trial` for each tell, in order, with the failed and the infeasible ones."""
        return list(self._journal.history.trials)

    @property
    def feasible(self) -> Bool[np.ndarray, "trials"]:
        """For each of `trials`, whether the study could have asked for its layout.

        That is so if it is feasible on the site and has a number of points within ``n``, or if it
        is an asked layout that came back rounded. It must also meet its `Outcome`'s constraints.

        >>> import jaxsets as js
        >>> study = js.Study(js.sites.Box([0], [1]), n=1)
        >>> study.tell([[5.0]], 10)
        >>> study.tell([[0.5]], 2)
        >>> study.feasible.tolist(), study.best.value
        ([False, True], 2.0)
        """
        return np.array([trial.feasible for trial in self._journal.history.trials], bool)

    @property
    def pending(self) -> list[Layout]:
        """The ``[n, d]`` layouts that were asked for and not yet told, oldest first."""
        return [layout.copy() for layout in self._journal.history.pending.values()]

    @property
    def best(self) -> Trial:
        """The `feasible` trial with the best value; of several objectives, the best first one.

        Raises:
            ValueError: If no feasible trial has a value yet.
        """
        history = self._journal.history
        eligible = [history.trials[row] for row in _eligible_or_error(history)]
        return max(eligible, key=lambda trial: tuple(self._signs * trial.value))

    @property
    def recommended(self) -> Trial:
        """The `feasible` trial that the surrogate rates best, in the first objective.

        With noisy values, prefer it to `best`, which was partly lucky.

        Raises:
            ValueError: If no feasible trial has a value yet.
        """
        history = self._journal.history
        rows = _eligible_or_error(history)
        return self._dispatcher.mutex.run(self._advisor.recommend, history.trials, rows)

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
        history = self._journal.history
        eligible = [history.trials[row] for row in _eligible(history)]
        front = undominated(np.array([self._signs * trial.value for trial in eligible]))
        return [trial for trial, kept in zip(eligible, front, strict=True) if kept]

    @overload
    def ask(self) -> Layout: ...
    @overload
    def ask(self, q: int) -> list[Layout]: ...
    def ask(self, q: int | None = None) -> Layout | list[Layout]:
        """A feasible layout to try next. It is `pending` until it is told.

        Args:
            q: How many layouts to try side by side. The default, None, asks for one.

        Returns:
            A float64 array of ``[n, d]`` in your coordinates, or a list of ``q`` of them.

        >>> import jaxsets as js
        >>> study = js.Study(js.sites.Box([0, 0], [1, 1], min_spacing=0.2), n=3)
        >>> study.ask().shape, len(study.ask(2)), len(study.pending)
        ((3, 2), 2, 3)
        """
        return self._dispatcher.ask(1)[0] if q is None else self._dispatcher.ask(whole("q", q))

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
        points = trials.checked_layout(layout, self.site.dimension)
        trial = self._journal.history.checked(points, value)
        self._journal.append(lambda history: history.tell_record(trial))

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
        told = self._journal.history.trials
        if all(trial.failed for trial in told):
            raise ValueError(_NO_VALUE)
        single = isinstance(layouts, PointSet) and not layouts.batch_shape
        single = single or (len(layouts) > 0 and np.ndim(layouts[0]) == 1)  # ty: ignore
        given: Any = [layouts] if single else layouts
        points = [trials.checked_layout(layout, self.site.dimension) for layout in given]
        shape = (() if single else (len(points),)) + np.shape(self.direction)
        parts: Any = self._dispatcher.mutex.run(self._advisor.predict, told, points)
        return Prediction(*(part.reshape(shape) for part in parts))

    def run(self, fn: Simulator, budget: int, *, progress: bool | None = None) -> Self:
        """Ask, call ``fn`` and tell until there are ``budget`` trials, pending layouts first.

        Any exception carries this study as ``.study``, which can go on. If ``fn`` had returned a
        value that is not recorded, the exception has ``.layout`` and ``.value`` too, and the
        study records them at its next `run` or `ask`.

        Args:
            fn: Takes a float64 ``[n, d]`` layout, and returns a value as `tell` takes it.
            budget: The number of trials to reach, with those that the study has already.
            progress: Whether to show a bar. The default, None, shows one on a terminal.

        Returns:
            This study.

        >>> import jaxsets as js
        >>> study = js.Study(js.sites.Box([0, 0], [1, 1], min_spacing=0.2), n=3)
        >>> len(study.run(np.sum, 2).run(np.sum, 5).trials)
        5
        """
        budget = whole("budget", budget)
        try:
            self._dispatcher.take_over()
            with progress_bar("trials", progress, total=budget, initial=len(self.trials)) as bar:
                while len(self._journal.history.trials) < budget:
                    self._dispatcher.simulate(fn)
                    if not bar.disable and _eligible(self._journal.history):
                        bar.set_postfix(best=self.best.value, refresh=False)
                    bar.update()
        except BaseException as error:
            vars(error)["study"] = self
            error.add_note(f"The study with its {len(self.trials)} trials is this error's .study.")
            raise
        return self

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
        progress: Whether to show a bar. The default, None, shows one on a terminal.
        **settings: ``kernel``, ``seed``, ``path`` and ``direction``, as for `Study`.

    Returns:
        The study, whose ``best`` has the ``layout`` and its ``value``.

    >>> import jaxsets as js
    >>> study = js.optimize(lambda layout: layout.sum(), js.sites.Box([0, 0], [1, 1], 0.2), 3, 5)
    >>> len(study.trials), study.best.layout.shape
    (5, (3, 2))
    """
    whole("budget", budget)
    return Study(site, n, **settings).run(fn, budget, progress=progress)


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(path).expanduser().absolute()


def _eligible(history: History) -> list[int]:
    """The rows of the trials that may be recommended."""
    return [row for row, t in enumerate(history.trials) if t.feasible and not t.failed]


def _eligible_or_error(history: History) -> list[int]:
    if rows := _eligible(history):
        return rows
    if all(trial.failed for trial in history.trials):
        raise ValueError(_NO_VALUE)
    low, high = history.counts
    count = low if low == high else f"{low} to {high}"
    legal = " that meets its constraints" * bool(history.limits)
    raise ValueError(
        f"No trial with a value is a feasible layout of {count} points on the site{legal}. Ask "
        "for more and tell their values. All that was told is in .trials."
    )
