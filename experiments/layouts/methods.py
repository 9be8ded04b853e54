"""Ways to spend a budget of calls to a black box: `Study`, and what engineers do without it."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from scipy import optimize
from scipy.spatial.distance import pdist

import jaxsets as js
from experiments.layouts.objectives import Problem

# SLSQP's iterates only approach the limits, so it may overstep them by this share of the site.
LENIENCE = 1e-3
# The local methods start from the best of this share of their budget in random layouts.
OPENING = 0.05


class Spent(Exception):
    """The budget has run out."""


class BlackBox:
    """An objective that counts its calls and remembers the best value at a feasible layout."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.calls, self.best = problem, 0, -np.inf
        self._objective = _compiled(problem.objective)

    def __call__(self, points: np.ndarray) -> float:
        if self.calls == self.problem.budget:
            raise Spent
        self.calls += 1
        # In float64, so that finite differences have digits to work with.
        with jax.enable_x64():
            value = float(self._objective(js.PointSet(np.asarray(points, float))))
        site = self.problem.site
        if value > self.best and site.feasible(points, LENIENCE * site.size):
            self.best = value
        return value


_compiled = functools.cache(jax.jit)


def study(box: BlackBox, seed: int, **settings: Any) -> None:
    site, n, _, budget = box.problem
    js.optimize(box, site, n, budget, seed=seed, progress=False, **settings)


def study_with_mmd(box: BlackBox, seed: int) -> None:
    study(box, seed, kernel=js.kernels.RBF(js.distances.MMD()))


def random_search(box: BlackBox, seed: int, share: float = 1) -> tuple[np.ndarray, float]:
    site, n, _, budget = box.problem
    layouts = site.sample(jax.random.key(seed), max(round(share * budget), 1), n).unpad()
    values = [box(layout) for layout in layouts]
    return layouts[np.argmax(values)].astype(float), max(values)


def spread_out(site: js.sites.Site, n: int, seed: int) -> np.ndarray:
    """The least sum of 1 / r^2 over pairs that a study's opening finds. It needs no simulator."""
    return js.Study(site, n, seed=seed).ask()


def spreading(box: BlackBox, seed: int) -> None:
    box(spread_out(box.problem.site, box.problem.n, seed))


def evolution_strategy(box: BlackBox, seed: int) -> None:
    """One parent and one child, with Rechenberg's rule that a fifth of the steps should succeed."""
    site, rng = box.problem.site, np.random.default_rng(seed)
    (parent, value), step = random_search(box, seed, OPENING), 0.05 * site.size
    while True:
        child = site.project(parent + step * rng.normal(size=parent.shape)).unpad()
        if better := (gained := box(child)) > value:
            parent, value = child, gained
        step *= np.exp((better - 0.2) / 3)


def one_at_a_time(box: BlackBox, seed: int) -> None:
    """Move one point, near or far, and keep the move if it gains."""
    site, rng = box.problem.site, np.random.default_rng(seed)
    layout, value = random_search(box, seed, OPENING)
    while True:
        moved, step = layout.copy(), site.size * 10 ** rng.uniform(-1.5, 0)
        moved[rng.integers(len(moved))] += step * rng.normal(size=site.dimension)
        moved = site.project(moved).unpad()
        if (gained := box(moved)) > value:
            layout, value = moved, gained


def slsqp(box: BlackBox, seed: int) -> None:
    """SciPy's SLSQP with forward differences, started again whenever it converges."""
    site = box.problem.site
    frame = site.frame(np.float64, host=True)

    def limits(flat: np.ndarray) -> np.ndarray:
        local = flat.reshape(-1, site.dimension)
        return np.r_[frame.region.clearance(local), pdist(local) - frame.spacing]

    while True:
        start, value = random_search(box, seed + 1000 * box.calls, OPENING)
        # SLSQP's first step is the gradient itself, so this scale sets the step's length.
        scale = abs(value) / 5

        def loss(flat: np.ndarray, scale: float = scale) -> float:
            return -box(frame.to_world(flat.reshape(-1, site.dimension))) / scale

        constraints = {"type": "ineq", "fun": limits}
        start = frame.to_local(start).ravel()
        optimize.minimize(loss, start, method="SLSQP", constraints=constraints)


METHODS: dict[str, Callable[[BlackBox, int], Any]] = {
    "Study": study,
    "Study with MMD": study_with_mmd,
    "One at a time": one_at_a_time,
    "SLSQP": slsqp,
    "Evolution": evolution_strategy,
    "Random": random_search,
    "Spread out": spreading,
}


def best_value(method: str, problem: Problem, seed: int) -> float:
    """What a method reaches within the problem's budget."""
    box = BlackBox(problem)
    with contextlib.suppress(Spent):
        METHODS[method](box, seed)
    return box.best
