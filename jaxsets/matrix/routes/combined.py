"""The routes of a `Composite`: its parts' whole matrices, combined entry by entry."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import is_traced, jit, nan_where
from jaxsets.core.parameters import static
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.matrix.routes.base import Batch, Embedded, Route
from jaxsets.pairwise import Composite, Pairwise
from jaxsets.pairwise.base import structure_of


class Combined(Route):
    """A route for each part."""

    routes: tuple[Route, ...]

    @property
    def inner(self) -> tuple[Route, ...]:
        return self.routes

    def embed(self, kernel: Pairwise, batch: Batch, unplanned: bool) -> Embedded:
        composite = _composite(kernel)
        pairs = zip(self.routes, composite.parts, strict=True)
        parts = [route.embed(part, batch, unplanned) for route, part in pairs]
        return parts, self._diagonals(composite, parts) if composite.uses_diagonals else []

    def cross(self, kernel: Pairwise, a: Embedded, b: Embedded | None) -> Float[Array, "a b"]:
        values = [
            route.cross(part, a[0][i], None if b is None else b[0][i])
            for i, (route, part) in enumerate(
                zip(self.routes, _composite(kernel).parts, strict=True)
            )
        ]
        return _combine(kernel, values, a[1], (b or a)[1])

    def diagonal(self, kernel: Pairwise, a: Embedded) -> Float[Array, "a"]:
        composite = _composite(kernel)
        return composite.combine(*(a[1] or self._diagonals(composite, a[0])), *a[1], *a[1])

    def _diagonals(self, composite: Composite, parts: Sequence[Embedded]) -> list[Array]:
        triples = zip(self.routes, composite.parts, parts, strict=True)
        return [route.diagonal(part, embedded) for route, part, embedded in triples]


class Wrapper(Route):
    """A route that adds a step around another."""

    route: Route

    @property
    def inner(self) -> tuple[Route, ...]:
        return (self.route,)


class OnChannel(Wrapper):
    """Each set's points in one channel, gathered. A planned set with too many gets NaN."""

    capacity: int | None = static(None)

    def embed(self, kernel: Pairwise, batch: Batch, unplanned: bool) -> Embedded:
        size = batch.sets.capacity if unplanned or self.capacity is None else self.capacity
        sets, invalid = _gathered(kernel, batch.sets, size)
        capacities = tuple(min(capacity, size) for capacity in batch.buckets.capacities)
        inner = Batch(sets, batch.buckets.replace(capacities=capacities))
        return self.route.embed(kernel, inner, unplanned), invalid

    def cross(self, kernel: Pairwise, a: Embedded, b: Embedded | None) -> Float[Array, "a b"]:
        values = self.route.cross(kernel, a[0], None if b is None else b[0])
        return _add_to_lines(values, a[1], (b or a)[1])

    def diagonal(self, kernel: Pairwise, a: Embedded) -> Float[Array, "a"]:
        return self.route.diagonal(kernel, a[0]) + a[1]


class ZeroIfEqual(Wrapper):
    """A distance's route, with exact zeros between equal sets."""

    def embed(self, kernel: Pairwise, batch: Batch, unplanned: bool) -> Embedded:
        if is_traced(batch.sets):
            fingerprints = batch.buckets.map(fingerprint, batch.sets, lambda n: n)
        else:
            fingerprints = _fingerprints(batch.sets)
        return self.route.embed(kernel, batch, unplanned), fingerprints

    def cross(self, kernel: Pairwise, a: Embedded, b: Embedded | None) -> Float[Array, "a b"]:
        values = self.route.cross(kernel, a[0], None if b is None else b[0])
        return _zero_if_equal(values, a[1], (b or a)[1])

    def diagonal(self, kernel: Pairwise, a: Embedded) -> Float[Array, "a"]:
        return jnp.zeros(len(a[1]), jnp.float32)


def _composite(kernel: Pairwise) -> Composite:
    structure = structure_of(kernel)
    assert isinstance(structure, Composite)
    return structure


@jit
def _combine(kernel: Pairwise, values: list[Array], left: list[Array], right: list[Array]) -> Array:
    diagonals = [own[:, None] for own in left] + [own[None] for own in right]
    return _composite(kernel).combine(*values, *diagonals)


@partial(jit, static_argnums=2)
def _gathered(kernel: Pairwise, sets: PointSet, size: int) -> tuple[PointSet, Array]:
    """The channel's points in each set's first rows; and for each set 0, or NaN if it lost any."""

    def one(x: PointSet) -> tuple[PointSet, Array]:
        x = _composite(kernel).select(x)
        if size >= x.capacity:
            return x, jnp.zeros((), x.dtype)
        [rows] = jnp.nonzero(x.mask, size=size)
        weights = jnp.where(jnp.arange(size) < x.count, x.weights[rows], 0)
        invalid = nan_where(jnp.zeros((), x.dtype), x.count > size)
        return PointSet.unchecked(x.points[rows], weights), invalid

    return jax.vmap(one)(sets)


@jit
def _add_to_lines(values: Array, rows: Array, columns: Array) -> Array:
    return values + (rows[:, None] + columns)


@jit
def _zero_if_equal(values: Array, rows: Array, columns: Array) -> Array:
    return zero_if_equal(values, rows[:, None], columns[None])


_fingerprints = jit(fingerprint)
