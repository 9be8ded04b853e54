"""What a Gaussian process is given, and the checks on it."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float

from jaxsets.core.limits import check_memory, gigabytes
from jaxsets.core.numerics import (
    EPSILON,
    USE_64_BITS,
    Values,
    floating_type,
    is_traced,
    known,
    namespace,
    round_up_size,
    unmasked,
)
from jaxsets.core.sets import PointSet, Sets
from jaxsets.core.sets.rounding import CAST_TOLERANCE
from jaxsets.matrix import gram
from jaxsets.matrix.interface import batches_for
from jaxsets.ops.padding import with_fillers
from jaxsets.pairwise import Kernel
from jaxsets.pairwise.base import structure_of

MAX_OBSERVATIONS = 20_000
# The number of rows is rounded up to a multiple of this, or of about a sixteenth of itself.
ROW_STEP = 16
# How many times XLA holds the Gram matrix, for a sum of two kernels.
COPIES_TO_FIT, COPIES_TO_CONDITION = 9, 3
# Beyond this deviation of y, and its reciprocal, variances leave the range of float32.
SMALLEST_SPREAD = 1e-14
# An observation whose noise is below this share of the variance of y counts as exact.
EXACT_NOISE = 1e-7


class Observations(NamedTuple):
    """Sets, a value for each, and its noise variance. Infinite noise leaves a row out."""

    sets: PointSet
    y: Float[Values, "n *outputs"]
    noise: Float[Values, "n"]

    def padded(self, kernel: Kernel) -> Observations:
        """In standard shapes, so that new data rarely compile again, unless they are traced."""
        if is_traced(self):
            return self
        sets, count = self.sets, len(self.y)
        step = max(ROW_STEP, 1 << max(count.bit_length() - 5, 0))
        spare = -count % step
        if structure_of(kernel).allows_padding:
            sets = sets.resized(round_up_size(sets.capacity, fine=True))
        y = np.pad(self.y, [(0, spare), *[(0, 0)] * (self.y.ndim - 1)])
        noise = np.pad(self.noise, (0, spare), constant_values=np.inf)
        return Observations(
            with_fillers(sets, count + spare), y.astype(sets.dtype), noise.astype(sets.dtype)
        )


def check_kernel_for_gp(kernel: object) -> None:
    """Refuse anything but a positive definite kernel."""
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"A Gaussian process needs a Kernel object, not {kernel!r}. Wrap a plain function "
            "with kernels.from_function, and a distance with kernels.RBF."
        )
    if not kernel.positive_definite:
        raise ValueError(f"A Gaussian process needs a positive definite kernel. {kernel.fault()}")


def check_count(count: int, copies: int = COPIES_TO_FIT) -> None:
    """Refuse no observations, and more than an exact Gaussian process can take."""
    if not count:
        raise ValueError("A Gaussian process needs at least one observation.")
    request = f"An exact Gaussian process on {count:,} sets"
    size = copies * count**2 * floating_type().itemsize
    advice = "Use gp.fit_sparse, a linear model on feature_map, or a subset."
    if count > MAX_OBSERVATIONS:
        raise ValueError(
            f"{request} needs about {gigabytes(size)} of memory, and is past the limit of "
            f"{MAX_OBSERVATIONS:,} sets. {advice}"
        )
    check_memory(size, request, advice)


def checked(kernel: Kernel, sets: Sets, y: ArrayLike, noise: ArrayLike) -> Observations:
    """The checked sets, with one value and one noise variance for each."""
    check_kernel_for_gp(kernel)
    if isinstance(sets, list | tuple):  # A million sets take long to pad.
        check_count(len(sets), COPIES_TO_CONDITION)
    [batch] = batches_for(kernel, sets=sets)
    check_count(len(batch), COPIES_TO_CONDITION)
    return Observations(batch, checked_values(y, len(batch)), checked_noise(noise, len(batch)))


def checked_values(y: Any, count: int) -> Any:
    """``y`` as a vector of finite numbers, in float64 where it is concrete."""
    y = _vector("y", y, count)
    if (values := known(y)) is not None and not (finite := np.isfinite(values)).all():
        row = int(np.argmin(finite))
        raise ValueError(f"y holds {values[row]} in row {row}. Leave that observation out.")
    return y


def checked_noise(noise: Any, count: int) -> Any:
    """One variance for each observation. An infinite one leaves its observation out."""
    if noise is None:
        raise ValueError("noise must be a variance, or one for each observation, not None.")
    xp = namespace(noise)
    noise = _vector("noise", xp.full(count, noise) if not np.ndim(noise) else noise, count)
    if (values := known(noise)) is not None and not (valid := values >= 0).all():
        row = int(np.argmin(valid))
        raise ValueError(f"noise is a variance and cannot be {values[row]}, as in row {row}.")
    return noise


def _vector(name: str, values: Any, count: int) -> Any:
    values = namespace(unmasked(name, values)).asarray(values, None if is_traced(values) else float)
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(f"{name} has shape {values.shape}, but there are {count} sets.")
    return values.reshape(count)


def needs_float64(y: Values, noise: Values, dtype: np.dtype) -> bool:
    """Whether predictions in ``dtype`` would blur these values, or leave its range."""
    if dtype == np.float64 or (values := known((y, noise))) is None:
        return False
    y, noise = map(np.asarray, values)
    if not (y := y[np.isfinite(noise)]).size or not np.ptp(y):
        return False
    spread = float(y.std())
    return bool(EPSILON * np.abs(y).max() > 2 * CAST_TOLERANCE * spread) or not (
        SMALLEST_SPREAD < spread < 1 / SMALLEST_SPREAD
    )


def check_residuals(residuals: Values, noise: Values, dtype: np.dtype) -> None:
    """Refuse values that stand so far from the prior mean that ``dtype`` would blur them."""
    if needs_float64(residuals, noise, dtype):
        values = np.asarray(known(residuals))
        raise ValueError(
            f"y is about {np.median(values):.3g} from the prior mean and spans "
            f"{np.ptp(values):.3g}, which {dtype} cannot resolve. Standardise it, as gp.fit does, "
            f"or {USE_64_BITS}"
        )


def check_consistent(
    kernel: Kernel, sets: PointSet, y: Values, noise: Values, rows: np.ndarray | None = None
) -> None:
    """Refuse exact observations that differ on sets which the kernel cannot tell apart.

    No function passes through both. ``rows`` are the caller's numbers for the sets.
    """
    if is_traced((kernel, sets, y, noise)):
        return
    resolution = 8 * float(np.finfo(sets.dtype).eps) ** (1 if sets.dtype == np.float32 else 0.8)
    y, noise = np.asarray(y), np.asarray(noise)
    spread = y[np.isfinite(noise)].std() if np.isfinite(noise).any() else 0
    if len(exact := np.flatnonzero(noise <= EXACT_NOISE * spread**2)) < 2 or not spread:
        return
    matrix, y = np.asarray(gram(kernel, sets[exact], progress=False)), y[exact]
    own, least_gap = matrix.diagonal(), 10 * np.sqrt(resolution) * spread
    for i, products in enumerate(matrix):
        alike = 2 * products >= (1 - resolution) * (own[i] + own)
        if (clash := alike & (abs(y - y[i]) > least_gap + 6 * np.sqrt(2 * noise[exact]))).any():
            j = clash.argmax()
            first, second = (exact if rows is None else rows[exact])[[i, j]]
            raise ValueError(
                f"Rows {first} and {second} are the same set to this kernel, but their values "
                f"{y[i]:.6g} and {y[j]:.6g} differ by more than the noise allows. Average them, "
                "give a larger noise, or let gp.fit find the noise."
            )
