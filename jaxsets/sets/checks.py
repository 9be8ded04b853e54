"""Errors that name the set and the row at fault. All of them take NumPy arrays."""

from collections.abc import Callable

import numpy as np

# The share of the points' spread by which storing them may move them.
CAST_TOLERANCE = 1e-3


def name_set(noun: str, index: tuple[int, ...]) -> str:
    """``set 3`` within a batch, and just the noun for a single set."""
    return f"{noun} {', '.join(map(str, index))}" if index else noun


def refuse_rows(bad: np.ndarray, noun: str, fault: Callable[[tuple[int, ...]], str]) -> None:
    """Raise for the first true entry of a ``[..., n]`` array."""
    if bad.any():
        index = tuple(int(i) for i in np.argwhere(bad)[0])
        raise ValueError(f"{name_set(noun, index[:-1])}, row {index[-1]} {fault(index)}")


def check_values(points: np.ndarray, weights: np.ndarray, noun: str) -> None:
    """Weights are finite and not negative, and only padding holds NaN."""
    refuse_rows(
        ~((weights >= 0) & (weights < np.inf)),
        noun,
        lambda at: f"has weight {weights[at]}. Weights must be finite and not negative.",
    )
    if (missing := np.isnan(points)).any():
        refuse_rows(
            missing.any(-1) & (weights != 0),
            noun,
            lambda at: f"holds NaN: {points[at]}. Remove the point, or give it weight 0.",
        )


def check_finite(points: np.ndarray, weights: np.ndarray, noun: str) -> None:
    """Only padding is infinite."""
    if (infinite := np.isinf(points)).any():
        refuse_rows(
            infinite.any(-1) & (weights != 0), noun, lambda at: f"is not finite: {points[at]}."
        )


def check_bars(points: np.ndarray, weights: np.ndarray, noun: str) -> None:
    """Births are finite, and no death comes before its birth."""
    births, deaths, live = points[..., 0], points[..., 1], weights != 0
    refuse_rows(
        live & (deaths < births),
        noun,
        lambda at: (
            f"has death {deaths[at]!s} before birth {births[at]!s}. Columns must be (birth, death)."
        ),
    )
    refuse_rows(
        live & np.isinf(births), noun, lambda at: f"has birth {births[at]}. Births must be finite."
    )


def check_bar_shape(shape: tuple[int, ...], name: str) -> None:
    """A diagram has two columns."""
    if len(shape) < 2 or shape[-1] != 2:
        advice = " Transpose it." if shape[-2:-1] == (2,) else ""
        if shape[-1:] == (3,):
            advice += " For a column of dimensions, use diagrams(dimension=) or kernels.Channel."
        raise ValueError(f"{name} has shape {shape}, but a diagram is [n, 2].{advice}")


def checked_cast(
    points: np.ndarray, weights: np.ndarray, dtype: np.dtype, noun: str, *, bars: bool = False
) -> np.ndarray:
    """A copy as ``dtype``, unless that would blur a set's points into one another.

    Births and deaths lie on one axis, so with ``bars`` the spread is taken over both.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        stored = points.astype(dtype)
        if points.dtype == dtype or not points.size or _plainly_safe(stored, weights):
            return stored
        # Coordinates first: NumPy reduces a short last axis very slowly.
        values = np.moveaxis(points, -1, 0).astype(np.float64, order="C")
        live = np.isfinite(values) & (weights != 0)
        error = np.abs(values.astype(dtype) - values)
    moved = np.where(live, error, 0).max((0, -1))
    axes = (0, -1) if bars else (-1,)
    low = np.where(live, values, np.inf).min(axes, keepdims=True)[..., 0]
    high = np.where(live, values, -np.inf).max(axes, keepdims=True)[..., 0]
    spread = (high - low).max(0)
    if (spread > 0).any():
        # One tight set among ordinary ones loses nothing that matters.
        spread = np.maximum(spread, np.median(spread[spread > 0]))
    else:
        batch = tuple(range(1, high.ndim))
        overall = (high.max(batch) - low.min(batch)).max()
        spread = np.full_like(spread, overall if overall > 0 else np.finfo(dtype).max)
    if (blurred := moved > CAST_TOLERANCE * spread).any():
        at = tuple(int(i) for i in np.argwhere(blurred)[0])
        raise ValueError(
            f"Storing {name_set(noun, at)} as {dtype} would move its points by {moved[at]:.3g}, "
            f"against a spread of {spread[at]:.3g}. Subtract a common origin first, or use "
            "64-bit mode: jax.config.update('jax_enable_x64', True)."
        )
    return stored


def _plainly_safe(points: np.ndarray, weights: np.ndarray) -> bool:
    """Whether, in most sets, the first and second point alone are far enough apart."""
    if points.shape[-2] < 2:
        return False
    gaps = np.abs(points[..., 0, :] - points[..., 1, :]).sum(-1) / points.shape[-1]
    rounding = np.finfo(points.dtype).eps * np.abs(points).max()
    apart = (CAST_TOLERANCE * gaps > rounding) & (weights[..., 0] != 0) & (weights[..., 1] != 0)
    return bool(apart.mean() > 0.5)
