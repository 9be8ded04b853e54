"""Boxes and discs, in any dimension."""

import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsets.core import arguments
from jaxsets.core.numerics import TINY, Values, namespace, safe_divide, safe_sqrt
from jaxsets.core.sets import Sets
from jaxsets.sites.frame import Region, Scalar
from jaxsets.sites.site import Coordinates, Site


class Box(Site):
    """The points with ``lower <= x <= upper`` in every coordinate.

    Args:
        lower: The ``[d]`` lower corner. One number stands for every coordinate.
        upper: The upper corner, likewise. With two bare numbers the box is an interval.
        min_spacing: The least distance between two points, and from each to the fixed points.
            By default 0.
        fixed: ``[k, d]`` points that stand already, inside the region or not. By default none.

    >>> Box([0, 0], [3, 4], min_spacing=1).size
    2.5
    """

    lower: np.ndarray
    upper: np.ndarray

    def __init__(
        self,
        lower: Coordinates,
        upper: Coordinates,
        min_spacing: float = 0,
        *,
        fixed: Sets | None = None,
    ) -> None:
        low, high = arguments.position("lower", lower), arguments.position("upper", upper)
        if low.shape != high.shape and np.ndim(lower) and np.ndim(upper):
            raise ValueError(f"lower has shape {low.shape}, but upper has shape {high.shape}.")
        low, high = (arguments.position("bound", end) for end in np.broadcast_arrays(low, high))
        if not (low < high).all():
            raise ValueError(f"lower must be below upper in every coordinate: {low} and {high}.")
        self._store(len(low), min_spacing, fixed, lower=low, upper=high)

    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.lower, self.upper

    def _rings(self) -> list[np.ndarray]:
        return [np.where([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]], self.upper, self.lower)]

    def _shifted(self, offset: np.ndarray) -> dict[str, object]:
        return {"lower": self.lower + offset, "upper": self.upper + offset}

    def _region(self, origin: np.ndarray, unit: float, margin: np.ndarray | None) -> Region:
        inset = 0 if margin is None else margin
        return _Cuboid((self.lower - origin) / unit + inset, (self.upper - origin) / unit - inset)

    def _log_volume(self) -> float:
        return float(np.log(self.upper - self.lower).sum())

    def _packing_bound(self) -> float:
        sides = (self.upper - self.lower) / self.min_spacing
        if self.dimension == 2:
            return plane_packing_bound(sides.prod(), 2 * sides.sum())
        # Balls of half the spacing do not overlap, and lie in a box that is that much larger.
        return math.exp(min(np.log1p(sides).sum() - _log_ball(self.dimension, 0.5), 100))


class Disc(Site):
    """The points within ``radius`` of ``centre``: an interval, a disc or a ball.

    Args:
        centre: The ``[d]`` centre. A bare number is a point on a line.
        radius: A positive length.
        min_spacing: The least distance between two points, and from each to the fixed points.
            By default 0.
        fixed: ``[k, d]`` points that stand already, inside the region or not. By default none.

    >>> Disc((0, 0), 1300, min_spacing=260)
    Disc(centre=[0.0, 0.0], radius=1300.0, min_spacing=260.0)
    """

    radius: float

    def __init__(
        self,
        centre: Coordinates,
        radius: float,
        min_spacing: float = 0,
        *,
        fixed: Sets | None = None,
    ) -> None:
        radius = arguments.length("radius", radius, allow_zero=False)
        middle = arguments.position("centre", centre)
        self._store(len(middle), min_spacing, fixed, centre=middle, radius=radius)

    @functools.cached_property
    def size(self) -> float:
        """The radius."""
        return self.radius

    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.centre - self.radius, self.centre + self.radius

    def _rings(self) -> list[np.ndarray]:
        angles = 2 * np.pi * (np.arange(257) % 256) / 256
        return [self.centre + self.radius * np.column_stack([np.cos(angles), np.sin(angles)])]

    def _shifted(self, offset: np.ndarray) -> dict[str, object]:
        return {"centre": self.centre + offset}

    def _region(self, origin: np.ndarray, unit: float, margin: np.ndarray | None) -> Region:
        inset = 0 if margin is None else np.linalg.norm(margin)
        return _Ball((self.centre - origin) / unit, self.radius / unit - float(inset))

    def _log_volume(self) -> float:
        return _log_ball(self.dimension, self.radius)

    def _packing_bound(self) -> float:
        radius = self.radius / self.min_spacing
        if self.dimension == 2:
            return plane_packing_bound(math.pi * radius * radius, 2 * math.pi * radius)
        return math.exp(min(self.dimension * math.log1p(2 * radius), 100))


def _log_ball(dimension: int, radius: float) -> float:
    """The log of a ball's volume."""
    return dimension * math.log(math.pi**0.5 * radius) - math.lgamma(dimension / 2 + 1)


def plane_packing_bound(area: float, perimeter: float) -> float:
    """At most so many points, a unit apart, lie in a convex figure (Oler's inequality)."""
    return 2 / math.sqrt(3) * area + perimeter / 2 + 1


class _Cuboid(NamedTuple):
    lower: Values
    upper: Values

    def clearance(self, points: Values) -> Values:
        return namespace(points).minimum(points - self.lower, self.upper - points).min(-1)

    def confine[V: Values](self, points: V) -> V:
        return namespace(points).clip(points, self.lower, self.upper)

    def walls(self, points: Array) -> tuple[Array, Array]:
        above, below = (points - self.lower).T, (self.upper - points).T
        axes = jnp.eye(len(above), dtype=points.dtype)[:, None]
        return jnp.minimum(above, below), jnp.where((above < below)[..., None], axes, -axes)

    def scatter(self, uniform: Values, normal: Values) -> Values:
        return self.lower + uniform[:, 1:] * (self.upper - self.lower)


class _Ball(NamedTuple):
    centre: Values
    radius: Scalar

    def clearance(self, points: Values) -> Values:
        return self.radius - namespace(points).linalg.norm(points - self.centre, axis=-1)

    def confine[V: Values](self, points: V) -> V:
        xp = namespace(points)
        outwards = xp.subtract(points, self.centre)
        distances = xp.sqrt(xp.maximum(sum(axis * axis for axis in outwards.T), TINY))[:, None]
        nearest = self.centre + self.radius * (outwards / distances)
        return xp.where(distances > self.radius, nearest, points)

    def walls(self, points: Array) -> tuple[Array, Array]:
        inwards = jnp.subtract(self.centre, points)
        distances = safe_sqrt(sum(axis * axis for axis in inwards.T))
        gaps = jnp.subtract(self.radius, distances)
        return gaps[None], safe_divide(inwards, distances[:, None])[None]

    def scatter(self, uniform: Values, normal: Values) -> Values:
        lengths = namespace(normal).linalg.norm(normal, axis=-1, keepdims=True) + 1e-30
        return (
            self.centre + self.radius * uniform[:, :1] ** (1 / normal.shape[1]) * normal / lengths
        )
