"""The ways to a matrix. A tree of routes mirrors the kernel's tree of parts."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import is_traced
from jaxsets.core.parameters import Module
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.matrix.buckets import Buckets
from jaxsets.pairwise import Derived, Pairwise


class Batch(NamedTuple):
    """Valid sets with clear padding, and their buckets."""

    sets: PointSet
    buckets: Buckets


class Route(Module):
    """How to get what ``node.compare`` gives, for all pairs of two batches."""

    def embed(self, node: Any, batch: Batch, foreign: bool) -> Any:
        """The work for each set. A ``foreign`` batch was not among those planned for."""
        raise NotImplementedError

    def cross(self, node: Any, a: Any, b: Any | None) -> Float[Array, "a b"]:
        """All pairs of two embedded batches, of which only ``a`` may be foreign; or of ``a``."""
        raise NotImplementedError

    def diagonal(self, node: Any, a: Any) -> Float[Array, "a"]:
        """Each set of an embedded batch against itself."""
        raise NotImplementedError

    @property
    def tiled(self) -> bool:
        """Whether some part is sure to compare the sets pair by pair."""
        return False


class Combined(Route):
    """Whole matrices of a `Derived` node's parts, combined entry by entry."""

    routes: tuple[Route, ...]

    @property
    def tiled(self) -> bool:
        return any(route.tiled for route in self.routes)

    def embed(self, node: Derived, batch: Batch, foreign: bool) -> Any:
        pairs = list(zip(self.routes, node.parts, strict=True))
        parts = [route.embed(part, batch, foreign) for route, part in pairs]
        return parts, self._diagonals(node, parts) if node.uses_diagonals else []

    def cross(self, node: Derived, a: Any, b: Any | None) -> Float[Array, "a b"]:
        values = [
            route.cross(part, a[0][i], None if b is None else b[0][i])
            for i, (route, part) in enumerate(zip(self.routes, node.parts, strict=True))
        ]
        return _combine(node, values, a[1], (b or a)[1])

    def diagonal(self, node: Derived, a: Any) -> Float[Array, "a"]:
        return node.combine(a[1] or self._diagonals(node, a[0]), a[1], a[1])

    def _diagonals(self, node: Derived, parts: list[Any]) -> list[Array]:
        triples = zip(self.routes, node.parts, parts, strict=True)
        return [route.diagonal(part, embedded) for route, part, embedded in triples]


class Settled(Route):
    """A distance's route, with exact zeros between equal sets."""

    route: Route

    @property
    def tiled(self) -> bool:
        return self.route.tiled

    def embed(self, node: Pairwise, batch: Batch, foreign: bool) -> Any:
        return self.route.embed(node, batch, foreign), _fingerprints(batch)

    def cross(self, node: Pairwise, a: Any, b: Any | None) -> Float[Array, "a b"]:
        values = self.route.cross(node, a[0], None if b is None else b[0])
        return _settle(values, a[1], (b or a)[1])

    def diagonal(self, node: Pairwise, a: Any) -> Float[Array, "a"]:
        return jnp.zeros(len(a[1]), jnp.float32)


def _fingerprints(batch: Batch) -> Array:
    if is_traced(batch.sets):
        return batch.buckets.map(fingerprint, batch.sets, lambda n: n)
    return _all_fingerprints(batch.sets)


_all_fingerprints = jax.jit(fingerprint)


@jax.jit
def _combine(node: Derived, values: list[Array], left: list[Array], right: list[Array]) -> Array:
    return node.combine(values, [own[:, None] for own in left], [own[None] for own in right])


@jax.jit
def _settle(values: Array, rows: Array, columns: Array) -> Array:
    return zero_if_equal(values, rows[:, None], columns[None])
