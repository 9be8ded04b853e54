"""Sets as vectors for linear models: exact where the kernel allows, and else Nystrom's."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsets.core.limits import check_memory
from jaxsets.core.numerics import cast, cropped, dot, is_traced, jit, zero_value
from jaxsets.core.parameters import Module
from jaxsets.core.sets import PointSet, Sets, as_batch
from jaxsets.core.sets.point_set import stored
from jaxsets.matrix.blocks import SETS_PER_BLOCK, by_blocks
from jaxsets.matrix.buckets import buckets_by_size
from jaxsets.matrix.exact_features import Grids, exact_features, exact_grids, feature_count
from jaxsets.matrix.interface import batches_for, gram, rounded
from jaxsets.pairwise import Kernel

#: Unless a size is given: the most exact features, and else the number of landmarks.
MOST_EXACT, LANDMARKS = 4096, 2048
# A basis's Gram matrix, its eigenvectors and LAPACK's workspace, in float64.
BYTES_PER_PAIR = 48


class FeatureMap(Module):
    """What `feature_map` returns: a pytree, and a function from a batch to a row for each set.

    With r the `shortfall`, ``|k(x, y) - f(x) . f(y)| <= sqrt(r(x) r(y))`` for any two sets, up to
    rounding. ``error`` is the largest ``r(x) / k(x, x)`` on a sample of the sets that the map was
    made from, and ``mean_error`` the mean.
    """

    kernel: Kernel
    #: The landmarks; for exact features, one set that fixes the space and the floating type.
    sets: PointSet
    #: Either the grids of exact features, or the map from a set's kernel with the landmarks.
    grids: Grids | None
    whitening: Float[Array, "landmarks f"] | None
    error: float = np.nan
    mean_error: float = np.nan

    @property
    def exact(self) -> bool:
        """Whether the products with the sets that the map was made from are the kernel's own."""
        return self.grids is not None

    @property
    def size(self) -> int:
        """The number of features."""
        if self.whitening is not None:
            return self.whitening.shape[1]
        return feature_count(self.kernel, self.grids or (), self.sets)

    def __call__(self, sets: Sets) -> Float[Array, "sets f"]:
        batch = self.checked(sets)
        check_memory(
            len(batch) * self.size * batch.dtype.itemsize,
            f"A table of {self.size:,} features for {len(batch):,} sets",
            "Map a slice of the sets at a time, or choose a smaller size.",
        )
        if not len(batch):
            return jnp.zeros((0, self.size), batch.dtype)
        return by_blocks(self.rows, batch)

    def shortfall(self, sets: Sets) -> Float[Array, "sets"]:
        """For each set, the part of ``k(x, x)`` that its features miss."""
        if not len(batch := self.checked(sets)):
            return jnp.zeros(0, batch.dtype)
        return by_blocks(lambda block: self.missed(block, self.rows(block)), batch)

    def rows(self, block: PointSet) -> Float[Array, "sets f"]:
        """The features of a block of checked sets."""
        if self.whitening is not None:
            across = gram(self.kernel, block, self.sets, progress=False)
            return dot(across, cast(self.whitening, across.dtype))
        assert self.grids is not None
        padded = block if is_traced(self) else rounded(self.kernel, block)
        rows = exact_features(self.kernel, self.grids, padded, buckets_by_size(self.kernel, padded))
        return cropped(rows, (len(block), rows.shape[1]))

    def missed(self, block: PointSet, rows: Float[Array, "sets f"]) -> Float[Array, "sets"]:
        """`shortfall`, where the features are at hand."""
        return _missed(self.kernel(block, block), rows)

    def checked(self, sets: Sets) -> PointSet:
        """The sets as a batch in the map's space and floating type."""
        batch = batches_for(self.kernel, sets=sets, landmarks=self.sets)[0]
        if batch.dtype == self.sets.dtype:
            return batch
        return jax.tree.map(lambda leaf: stored(leaf, self.sets.dtype), batch)

    def __repr__(self) -> str:
        kind = "exact" if self.exact else "Nystrom"
        error = "" if is_traced(self) else f", error {float(self.error):.2g}"
        return f"FeatureMap({self.size} {kind} features of {self.kernel!r}{error})"


def feature_map(
    kernel: Kernel,
    sets: Sets,
    size: int | None = None,
    *,
    landmarks: Sets | None = None,
    seed: int = 0,
) -> FeatureMap:
    """A function from sets to vectors whose inner products are the kernel.

    The features are exact for linear kernels and Gaussian sums in up to three dimensions, and for
    their sums, products, multiples, channels and normalisations. For other kernels, or where exact
    ones would outnumber ``size``, they are Nystrom's (Williams and Seeger, 2001).

    Args:
        kernel: A positive definite kernel. Unset hyperparameters come from ``initialize``.
        sets: A batch of sets like those that will be mapped.
        size: The most features. By default, up to 4,096 exact ones or else 2,048 landmarks.
        landmarks: Sets to build Nystrom's features on, in place of some drawn from ``sets``.
        seed: For that draw.

    Returns:
        A `FeatureMap`.

    >>> from jaxsets.kernels import Count
    >>> features = feature_map(Count(4.0), [[[0.0, 0.0]]])
    >>> features.exact, features([[[0.0, 0.0], [1.0, 1.0]]]).tolist()
    (True, [[4.0]])
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"Features need a Kernel object, not {kernel!r}. See kernels.from_function."
        )
    if not kernel.positive_definite:
        raise ValueError(f"Only a positive definite kernel has features. {kernel.fault()}")
    if size is not None:
        check_count("size", size)
    batch = as_batch(sets, kernel.domain.noun)
    if is_traced((kernel, batch, landmarks)):
        raise ValueError("feature_map needs concrete values. The map itself works under a trace.")
    kernel = kernel.initialize(batch) if len(batch) else kernel
    batch, *given = batches_for(kernel, sets=batch, landmarks=landmarks)
    if not all(map(len, (batch, *given))):
        raise ValueError("feature_map needs at least one set, and one landmark if any are given.")

    order = np.random.default_rng(seed).permutation(len(batch))
    most, size = size or MOST_EXACT, size or LANDMARKS
    grids = None if given else exact_grids(kernel, [batch], most, open_to_others=True)
    if grids is None:
        chosen = given[0] if given else batch[order[:size]]
        features = FeatureMap(kernel, chosen, None, _whitening(kernel, chosen))
    else:
        features = FeatureMap(kernel, batch[:1], grids, None)
    # Landmarks have no error, so they would flatter the map.
    drawn = size if grids is None and not given and size < len(batch) else 0
    sample = batch[order[drawn:][:SETS_PER_BLOCK]]
    missed, own = (
        np.asarray(x, float) for x in (features.shortfall(sample), kernel(sample, sample))
    )
    shares = np.divide(missed, own, out=np.zeros_like(own), where=own != 0)
    return features.replace(error=float(shares.max()), mean_error=float(shares.mean()))


def check_count(name: str, count: Any) -> None:
    """Refuse all but a positive whole number."""
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {count!r}.")


def check_basis(size: int) -> None:
    """Refuse so many landmarks or features that their own matrix would not fit."""
    check_memory(
        BYTES_PER_PAIR * size**2, f"A basis of size {size:,}", "Use a smaller one.", on_host=True
    )


def _whitening(kernel: Kernel, landmarks: PointSet) -> Float[Array, "landmarks f"]:
    """The inverse root of the landmarks' Gram matrix, less the directions of mere rounding."""
    check_basis(count := len(landmarks))
    matrix = np.asarray(gram(kernel, landmarks), float)
    if not np.isfinite(matrix).all():
        raise ValueError(f"The Gram matrix of {kernel!r} on these sets is not finite.")
    # Errors are relative to each set's norm, so a small set counts as much as a large one.
    norms = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf))
    values, vectors = np.linalg.eigh(matrix / norms / norms[:, None])
    if values[0] < -1e-2:
        raise ValueError(f"{kernel!r} is not positive definite on these sets, as it claims to be.")
    rounding = max(-4 * values[0], np.finfo(landmarks.dtype).eps * np.sqrt(count))
    kept = np.flatnonzero(values > rounding)[::-1]
    whitening = vectors[:, kept] / np.sqrt(values[kept]) / norms[:, None]
    return stored(whitening if kept.size else np.zeros((count, 1)), landmarks.dtype)


@jit
def _missed(own: Array, rows: Array) -> Array:
    rest = own - (rows**2).sum(1)
    return zero_value(rest, rest < 0)
