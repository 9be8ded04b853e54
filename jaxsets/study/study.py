"""`Study`: the record of what was asked and told, and the loop around it."""

import json
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
from jaxtyping import ArrayLike, Float

from jaxsets.gp import Prediction
from jaxsets.pairwise import Kernel
from jaxsets.pareto import undominated
from jaxsets.progress import progress_bar
from jaxsets.sets import PointSet
from jaxsets.sites import Site, from_description
from jaxsets.sites.checks import whole
from jaxsets.study import trials
from jaxsets.study.advisor import Advisor
from jaxsets.study.journal import Journal
from jaxsets.study.trials import Trial

Layout = Float[np.ndarray, "n d"]

# A told layout answers a pending one that it matches to this share of the site's size.
MATCH = 1e-3


class Study:
    """Ask for layouts to try on a site, and tell their values.

    ``n`` is a number of points or an inclusive ``(low, high)``. ``direction`` is ``"maximize"``,
    ``"minimize"`` or a list of those for several objectives. With a ``path`` every ask and tell
    is on disk before it returns, and an existing file is resumed. What `ask` gives depends only
    on the settings and on what was asked and told before.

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
        self._trials: list[Trial] = []
        self._pending: dict[int, Layout] = {}
        self._asks = 0

        self._journal = None if path is None else Journal(path)
        settings = {
            "site": site.describe(),
            "n": self.n,
            "seed": self.seed,
            "direction": self.direction,
        }
        if self._journal is not None and self._journal.header is not None:
            self._resume(self._journal, json.loads(json.dumps(settings)))
        self._again = list(self._pending)
        self._advisor = Advisor(site, self.n, kernel, self.seed, self._signs)
        if self._journal is not None and self._journal.header is None:
            self._journal.begin(settings)

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, kernel: Kernel | None = None) -> Study:
        """Resume a study with the site and the settings that its file holds."""
        journal = Journal(path)
        if journal.header is None:
            raise FileNotFoundError(f"There is no study in {journal.path}.")
        try:
            n = trials.checked_counts(journal.header["n"])
            seed = whole("seed", journal.header["seed"])
            direction = trials.checked_direction(journal.header["direction"])
            site = from_description(journal.header["site"])
        except (KeyError, TypeError, ValueError) as error:
            raise journal.damaged(1, repr(error)) from error
        return cls(site, n, kernel=kernel, seed=seed, path=path, direction=direction)

    @property
    def trials(self) -> list[Trial]:
        """All that was told, in order."""
        return list(self._trials)

    @property
    def pending(self) -> list[Layout]:
        """The layouts that were asked for and not yet told."""
        return [layout.copy() for layout in self._pending.values()]

    @property
    def best(self) -> Trial:
        """The trial with the best value; of several objectives, the best first one."""
        return max(self._successes(), key=lambda trial: tuple(self._signs * trial.value))

    @property
    def recommended(self) -> Trial:
        """The trial that the surrogate rates best. With noisy values, `best` was partly lucky."""
        successes = self._successes()
        means = self.predict([trial.layout for trial in successes]).mean.reshape(len(successes), -1)
        return successes[np.argmax(self._signs[0] * means[:, 0])]

    @property
    def pareto(self) -> list[Trial]:
        """The trials that no other matches in every objective and beats in one."""
        successes = [trial for trial in self._trials if not trial.failed]
        front = undominated(np.array([self._signs * trial.value for trial in successes]))
        return [trial for trial, kept in zip(successes, front, strict=True) if kept]

    @overload
    def ask(self) -> Layout: ...
    @overload
    def ask(self, q: int) -> list[Layout]: ...
    def ask(self, q: int | None = None) -> Layout | list[Layout]:
        """A feasible layout to try, or a list of ``q`` to try side by side."""
        if q is not None:
            return [self.ask() for _ in range(whole("q", q))]
        if self._again:
            return self._pending[self._again.pop(0)].copy()
        layout = self._advisor.propose(self._trials, list(self._pending.values()), self._asks)
        self._record({"ask": self._asks, "layout": layout.tolist()})
        return layout

    def tell(self, layout: ArrayLike, value: ArrayLike) -> None:
        """Record the value of any layout, asked for or not. NaN records a failed run."""
        points = trials.checked_layout(layout, self.site.dimension)
        values = np.ravel(trials.checked_value(value, len(self._signs))).tolist()
        gaps = {ask: trials.separation(points, asked) for ask, asked in self._pending.items()}
        matches = [ask for ask, gap in gaps.items() if gap <= MATCH * self.site.size]
        # JSON has no numbers that are not finite.
        values = [number if math.isfinite(number) else str(number) for number in values]
        answered = min(matches, key=gaps.__getitem__, default=None)
        self._record({"tell": answered, "value": values, "layout": points.tolist()})
        if answered in self._again:
            self._again.remove(answered)

    def predict(self, layouts: Sequence[ArrayLike] | ArrayLike) -> Prediction:
        """The surrogate at one layout or a list, in float64. Several objectives add a last axis."""
        self._successes()
        single = isinstance(layouts, PointSet) and not layouts.batch_shape
        single = single or (len(layouts) > 0 and np.ndim(layouts[0]) == 1)  # type: ignore
        given: Any = [layouts] if single else layouts
        points = [trials.checked_layout(layout, self.site.dimension) for layout in given]
        shape = (() if single else (len(points),)) + np.shape(self.direction)
        parts: Any = [part.reshape(shape) for part in self._advisor.predict(self._trials, points)]
        return Prediction(*parts)

    def run(
        self, fn: Callable[[Layout], ArrayLike], budget: int, *, progress: bool | None = None
    ) -> Study:
        """Ask and tell ``fn`` until there are ``budget`` trials, pending layouts first.

        If ``fn`` raises, the exception carries this study as ``.study``, and `run` can go on.
        """
        budget, self._again = whole("budget", budget), list(self._pending)
        try:
            with progress_bar("trials", progress, total=budget, initial=len(self._trials)) as bar:
                while len(self._trials) < budget:
                    layout = self.ask()
                    self.tell(layout, fn(layout.copy()))
                    if not bar.disable and not self._trials[-1].failed:
                        bar.set_postfix(best=self.best.value, refresh=False)
                    bar.update()
        except BaseException as error:
            self._again = list(self._pending)
            vars(error)["study"] = self
            error.add_note(f"The study with its {len(self._trials)} trials is this error's .study.")
            raise
        return self

    def _successes(self) -> list[Trial]:
        if not (successes := [trial for trial in self._trials if not trial.failed]):
            raise ValueError("The study has no trial with a value yet. Tell it one first.")
        return successes

    def _record(self, record: dict[str, Any]) -> None:
        if self._journal is not None:
            self._journal.append(record)
        self._apply(record)

    def _apply(self, record: dict[str, Any]) -> None:
        layout = trials.checked_layout(record["layout"], self.site.dimension)
        if "ask" in record:
            if record["ask"] != self._asks:
                raise ValueError(f"ask {self._asks} should come next")
            self._pending[self._asks] = layout
            self._asks += 1
            return
        value = trials.checked_value([float(text) for text in record["value"]], len(self._signs))
        self._pending.pop(record["tell"], None)
        self._trials.append(Trial(layout, value))

    def _resume(self, journal: Journal, settings: dict[str, Any]) -> None:
        for name, wanted in settings.items():
            if (stored := (journal.header or {}).get(name)) != wanted:
                raise ValueError(
                    f"{journal.path} holds a study with another {name}: {stored!s:.200}, and not "
                    f"{wanted!s:.200}. The file is untouched: use Study.open, or another path."
                )
        for line, record in journal.records:
            try:
                self._apply(record)
            except (KeyError, OverflowError, TypeError, ValueError) as error:
                raise journal.damaged(line, repr(error)) from error

    def __repr__(self) -> str:
        counts = f"{len(self._trials)} trials, {len(self._pending)} pending"
        return f"Study({counts}, on {self.site!r:.100})"


def optimize(
    fn: Callable[[Layout], ArrayLike],
    site: Site,
    n: int | tuple[int, int],
    budget: int,
    *,
    progress: bool | None = None,
    **settings: Any,
) -> Study:
    """A `Study` with these settings, `run` on ``fn`` until it has ``budget`` trials.

    >>> import jaxsets as js
    >>> study = js.optimize(lambda layout: layout.sum(), js.sites.Box([0, 0], [1, 1], 0.2), 3, 5)
    >>> len(study.trials)
    5
    """
    whole("budget", budget)
    return Study(site, n, **settings).run(fn, budget, progress=progress)
