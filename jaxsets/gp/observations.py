"""Checks on what a Gaussian process is given."""

from typing import Any

import numpy as np

from jaxsets.limits import check_memory, gigabytes
from jaxsets.matrix.interface import checked_batches
from jaxsets.numerics import floating_type, is_traced, known, namespace
from jaxsets.pairwise import Kernel
from jaxsets.sets import PointSet, Sets

MAX_OBSERVATIONS = 20_000
# How many times XLA holds the Gram matrix, for a sum of two kernels.
COPIES_TO_FIT, COPIES_TO_CONDITION = 9, 3


def check_kernel_for_gp(kernel: Any) -> None:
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


def training_data(kernel: Kernel, sets: Sets, y: Any, noise: Any) -> tuple[PointSet, Any, Any]:
    """The checked sets, with one value and one noise variance for each."""
    check_kernel_for_gp(kernel)
    if isinstance(sets, list | tuple):  # A million sets take long to pad.
        check_count(len(sets), COPIES_TO_CONDITION)
    [batch] = checked_batches(kernel, sets=sets)
    check_count(len(batch), COPIES_TO_CONDITION)
    return batch, checked_values(y, len(batch)), checked_noise(noise, len(batch))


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
    values = namespace(values).asarray(values, None if is_traced(values) else float)
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(f"{name} has shape {values.shape}, but there are {count} sets.")
    return values.reshape(count)
