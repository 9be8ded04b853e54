"""A site as numerical code sees it: centred, of about unit size, in one floating type."""

from types import ModuleType
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

#: A NumPy array on the host, or a JAX array under a trace.
type Values = Any


class Region(Protocol):
    """A shape, as a pytree of arrays. Points are ``[n, d]``."""

    def clearance(self, points: Values) -> Values:
        """How far inside each point is. It is negative outside."""

    def confine(self, points: jax.Array) -> jax.Array:
        """The nearest points of the region."""

    def walls(self, points: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Gaps ``[k, n]`` and inward normals ``[k, n, d]`` of the walls nearest to each point."""

    def scatter(self, uniform: Values, normal: Values) -> Values:
        """Uniform points, from ``[n, d + 1]`` uniform and ``[n, d]`` normal numbers."""


class Frame(NamedTuple):
    """All but ``origin`` and ``unit`` is in local coordinates, ``(x - origin) / unit``.

    The origin is exact in the floating type and the unit is a power of two, so map coordinates
    lose nothing on the way in. On the way out they are rounded, and ``inner`` and
    ``safe_spacing`` leave room for that. Being arguments, not constants, the arrays let sites
    of one shape share compiled code.
    """

    origin: Values
    unit: Values
    half_widths: Values
    tolerance: Values
    margin: Values  #: along each axis, lengths below this are rounding error
    resolution: Values  #: the same, in any direction
    region: Region
    inner: Region
    spacing: Values  #: None where points may coincide
    safe_spacing: Values
    fixed: Values
    refuges: Values  #: places all over the region, to which a trapped point may jump

    def to_local(self, points: Values) -> Values:
        return _sealed(points - self.origin) / self.unit

    def to_world(self, local: Values) -> Values:
        return _sealed(local * self.unit) + self.origin

    def moved(self, points: jax.Array, local: jax.Array, mask: jax.Array) -> jax.Array:
        """``points`` at new local positions. Padding and unmoved points keep their bits."""
        changed = mask & (local != self.to_local(points)).any(-1)
        return jnp.where(changed[:, None], self.to_world(local), points)


def library(values: Values) -> ModuleType:
    """NumPy for NumPy's arrays, which may be float64 in any mode; else ``jax.numpy``."""
    return np if isinstance(values, np.ndarray) else jnp


def _sealed(values: Values) -> Values:
    # XLA would merge the origin with other constants, and round their sum.
    return values if isinstance(values, np.ndarray) else jax.lax.optimization_barrier(values)
