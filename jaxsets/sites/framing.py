"""Build a site's `Frame` on the host, with the margins that a floating type needs."""

import math
from collections.abc import Callable

import numpy as np

from jaxsets.core.numerics import USE_64_BITS, round_up_size
from jaxsets.core.sets.rounding import CAST_TOLERANCE
from jaxsets.sites import sampling
from jaxsets.sites.frame import Frame, Region

#: The share of a site's size by which a feasible layout may break a limit.
TOLERANCE = 1e-6
REFUGES = 256
# Padding among the fixed points stands this many site sizes and spacings away.
FAR = 1e6
TOO_COARSE = f"Use site.translated(-site.centre), or {USE_64_BITS}"

type Bounds = tuple[np.ndarray, np.ndarray]


def local_unit(size: float) -> float:
    """A power of two near the site's size, so that dividing by it rounds nothing."""
    return 2.0 ** round(math.log2(size))


def within_reach(fixed: np.ndarray, bounds: Bounds, min_spacing: float) -> np.ndarray:
    """The fixed points that are close enough to the region to matter."""
    (lower, upper), reach = bounds, 1.01 * min_spacing
    return fixed[((fixed > lower - reach) & (fixed < upper + reach)).all(-1)]


def build_frame(
    region: Callable[[np.ndarray, float, np.ndarray | None], Region],
    bounds: Bounds,
    centre: np.ndarray,
    size: float,
    min_spacing: float,
    fixed: np.ndarray,
    dtype: np.dtype,
) -> Frame:
    """A frame in float64, for layouts that are stored as ``dtype``."""
    lower, upper = bounds
    with np.errstate(over="ignore", invalid="ignore"):
        rounding = np.spacing(np.maximum(-lower, upper).astype(dtype)).astype(float) / 2
    if not (rounding <= CAST_TOLERANCE * (upper - lower)).all():
        raise ValueError(f"{dtype} is too coarse for a site from {lower} to {upper}. {TOO_COARSE}")
    origin, unit = centre.astype(dtype).astype(float), local_unit(size)
    half_widths = (upper - lower) / 2 / unit
    # Room for the rounding of local arithmetic, and then for that of storing the result.
    margin = max(4 * float(np.finfo(dtype).eps), 1e-11) * half_widths + rounding / unit
    resolution, spacing = float(np.linalg.norm(margin)), min_spacing / unit
    near = (within_reach(fixed, bounds, min_spacing) - origin) / unit
    # Sites share compiled code although they differ in how many fixed points are near.
    spare = min(len(fixed), round_up_size(len(near))) - len(near)
    frame = Frame(
        origin=origin,
        unit=unit,
        half_widths=half_widths,
        tolerance=TOLERANCE * size / unit,
        margin=margin,
        resolution=resolution,
        region=region(origin, unit, None),
        inner=region(origin, unit, margin),
        spacing=spacing or None,
        safe_spacing=spacing + 2 * resolution,
        fixed=np.pad(near, [(0, spare), (0, 0)], constant_values=FAR * (1 + spacing)),
        refuges=np.zeros((0, len(origin))),
    )
    return frame._replace(refuges=sampling.scatter(frame, np.random.default_rng(0), REFUGES))
