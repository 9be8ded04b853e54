"""Distances between diagrams of several dimensions: the p-norm of the distance in each."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsets.core.numerics import nan_where
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.channels import GRADES, has_label
from jaxsets.ops.norms import norm, total
from jaxsets.ops.solvers import NOWHERE, Flows, Solver
from jaxsets.ops.structures import Direct, Embedding, HostSolver


def by_grade(x: PointSet) -> PointSet:
    """A batch of the bars in each dimension, from one diagram with three columns."""
    inside = has_label(x.points, np.arange(GRADES, dtype=x.dtype)[:, None])
    points = jnp.where(inside[..., None], x.points[:, :2], 0)
    return PointSet.unchecked(points, jnp.where(inside, x.weights, 0))


def graded_value(distance: Callable[..., Array], p: float, f: PointSet, g: PointSet) -> Array:
    """Of a function of two diagrams that are checked, or NaN throughout."""
    if f.dimension == 2:
        return distance(f, g)
    values = jax.lax.map(lambda pair: distance(*pair), (by_grade(f), by_grade(g)))
    return nan_where(norm(values, p), jnp.isnan(f.weights[0] + g.weights[0]))


def graded[S: Direct](plain: S, p: float) -> S:
    """The structure of a distance, for diagrams with or without a third column."""

    def each(x: PointSet) -> Embedding:
        if x.dimension == 2:
            return {"plain": plain.each(x)}
        return {"graded": jax.lax.map(plain.each, by_grade(x))}

    def pair(a: Embedding, b: Embedding) -> Array:
        if "plain" in a:
            return plain.pair(a["plain"], b["plain"])
        return norm(jax.lax.map(lambda both: plain.pair(*both), (a["graded"], b["graded"])), p)

    changes: dict[str, Any] = {"each": each, "pair": pair}
    if isinstance(plain, HostSolver):
        changes["solver"] = functools.partial(Graded.of, plain.solver, p)
    return dataclasses.replace(plain, **changes)


class Graded(Solver):
    """A solver of diagrams that also takes three columns. Those become a dict by dimension."""

    def __init__(self, inner: Solver, p: float) -> None:
        self.inner, self.p = inner, p
        for name in ("limit", "advice", "threaded_from", "bytes_per_pair", "pairs_per_run"):
            setattr(self, name, getattr(inner, name))

    @staticmethod
    def of(make: Callable[[], Solver], p: float) -> Graded:
        return Graded(make(), p)

    def accepts(self, sets: Sequence[PointSet]) -> bool:
        return self.inner.accepts(sets)

    def prepare(self, points: np.ndarray, weights: np.ndarray | None) -> Any:
        if points.shape[1] == 2:
            return self.inner.prepare(points, weights)
        rows = {k: np.flatnonzero(has_label(points, k)) for k in range(GRADES)}
        return {
            k: (self.inner.prepare(points[own, :2], None), np.append(own, NOWHERE))
            for k, own in rows.items()
        }

    def value(self, a: Any, b: Any) -> float:
        if type(a) is not dict:
            return self.inner.value(a, b)
        return total(np.array([self.inner.value(a[k][0], b[k][0]) for k in _used(a, b)]), self.p)

    def values(self, a: Any, others: list[Any]) -> Any:
        if type(a) is not dict:
            return self.inner.values(a, others)
        found = np.zeros((len(others), GRADES))
        for k in _used(a, *others):
            order = np.argsort([len(b[k][1]) for b in others])
            found[order, k] = self.inner.values(a[k][0], [others[i][k][0] for i in order])
        return [total(row, self.p) for row in found]

    def flows(self, a: Any, b: Any) -> Flows | None:
        if type(a) is not dict:
            return self.inner.flows(a, b)
        moves = [np.zeros((2, 0), int)]
        for k in _used(a, b):
            if (found := self.inner.flows(a[k][0], b[k][0])) is not None:
                moves.append(np.array([a[k][1][found.rows], b[k][1][found.columns]]))
        return Flows(*np.hstack(moves))


def _used(*diagrams: dict[int, tuple[Any, np.ndarray]]) -> list[int]:
    return [k for k in range(GRADES) if any(len(each[k][1]) > 1 for each in diagrams)]
