"""The forms that a function of two sets can take. Its value and its fast routes follow from one."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from jaxtyping import Array, Float

from jaxsets.core.sets import PointSet
from jaxsets.core.sets.identity import fingerprint, zero_if_equal
from jaxsets.ops.solvers import Solver

#: What a structure makes of one set: any pytree of arrays.
type Embedding = Any


def as_it_is(x: PointSet) -> PointSet:
    """The embedding that does nothing."""
    return x


@dataclass(frozen=True, eq=False)
class Structure:
    """The work for each set, and the work for each pair. Its keywords size a matrix's tiles.

    Sets reach it one at a time, valid, and with zeros in their padding.
    """

    _: KW_ONLY
    #: About how many numbers `compare` works through, for n and m points in d dimensions.
    pair_cost: Callable[[int, int, int], int] = lambda n, m, d: n * m
    #: About how many numbers `embed` holds, for n points.
    set_cost: Callable[[int], int] = lambda n: 64 * n * n
    #: Whether tiles may run on several threads. Batched LAPACK calls would deadlock there.
    thread_safe: bool = False
    #: Whether rows of padding may be added, so that few shapes are compiled.
    allows_padding: bool = True

    def embed(self, x: PointSet) -> Embedding:
        """All the work that needs only one set."""
        raise NotImplementedError

    def compare(self, a: Embedding, b: Embedding) -> Float[Array, ""]:
        """The value for two embedded sets."""
        raise NotImplementedError

    def __call__(self, x: PointSet, y: PointSet) -> Float[Array, ""]:
        return self.compare(self.embed(x), self.embed(y))

    def embed_with_norm(self, x: PointSet) -> Embedding:
        """`embed` for `squared_distance`."""
        a = self.embed(x)
        return a, self.compare(a, a)

    def squared_distance(self, a: Embedding, b: Embedding) -> Float[Array, ""]:
        """``k(x, x) + k(y, y) - 2 k(x, y)`` for this kernel k."""
        return (a[1] + b[1]) - 2 * self.compare(a[0], b[0])


@dataclass(frozen=True, eq=False)
class Direct(Structure):
    """``pair(each(x), each(y))``, with no faster route than to compute every pair."""

    pair: Callable[[Embedding, Embedding], Array]
    each: Callable[[PointSet], Embedding] = as_it_is

    def embed(self, x: PointSet) -> Embedding:
        return self.each(x)

    def compare(self, a: Embedding, b: Embedding) -> Float[Array, ""]:
        return self.pair(a, b)


@dataclass(frozen=True, eq=False)
class HostSolver(Direct):
    """A value that the `Solver` made by ``solver()`` finds in NumPy.

    Under a trace ``pair`` takes over, and gives what ``compare`` would: the same number, or for a
    distance whose ``compare_is_squared``, its square.
    """

    _: KW_ONLY
    solver: Callable[[], Solver]
    #: Whether ``pair`` calls the solver back, rather than compute in JAX.
    calls_host: bool = True


@dataclass(frozen=True, eq=False)
class FeatureVector(Structure):
    """The inner product of ``features(x)`` and ``features(y)``. A matrix is then one product.

    Args:
        features: From one set to a vector whose length does not depend on the set.
        precompute: Optionally, a costly first step from one set to an array, which ``features``
            then gets in place of the set. No fitted hyperparameter may change it, because a fit
            computes it only once.
    """

    features: Callable[[Any], Float[Array, "f"]]
    precompute: Callable[[PointSet], Array] | None = None
    _: KW_ONLY
    pair_cost: Callable[[int, int, int], int] = lambda n, m, d: 1

    def embed(self, x: PointSet) -> Float[Array, "f"]:
        return self.features(x if self.precompute is None else self.precompute(x))

    def compare(self, a: Float[Array, "f"], b: Float[Array, "f"]) -> Float[Array, ""]:
        return (a * b).sum()

    def embed_with_norm(self, x: PointSet) -> Float[Array, "f"]:
        return self.embed(x)

    def squared_distance(self, a: Float[Array, "f"], b: Float[Array, "f"]) -> Float[Array, ""]:
        return ((a - b) ** 2).sum()


def induced_square(kernel: Structure, x: PointSet, y: PointSet) -> Float[Array, ""]:
    """The squared distance in the kernel's Hilbert space, which is exactly 0 for equal sets."""
    value = kernel.squared_distance(kernel.embed_with_norm(x), kernel.embed_with_norm(y))
    return zero_if_equal(value, fingerprint(x), fingerprint(y))
