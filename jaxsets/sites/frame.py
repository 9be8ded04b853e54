"""A site as numerical code sees it: centred, of about unit size, in one floating type."""

from typing import NamedTuple, Protocol, cast

import jax
import jax.numpy as jnp
import numpy as np

from jaxsets.core.numerics import Values

#: A Python float on the host, and an array of no axes in compiled code.
type Scalar = float | Values


class Region(Protocol):
    """A shape, as a pytree of arrays. Points are ``[n, d]``."""

    def clearance(self, points: Values) -> Values:
        """How far inside each point is. It is negative outside."""

    def confine[V: Values](self, points: V) -> V:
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
    unit: Scalar
    half_widths: Values
    tolerance: Scalar
    margin: Values  #: along each axis, lengths below this are rounding error
    resolution: Scalar  #: the same, in any direction
    region: Region
    inner: Region
    spacing: Scalar | None  #: None where points may coincide
    safe_spacing: Scalar
    fixed: Values  #: those within reach of the region, and padding far from it
    refuges: Values  #: places all over the region, to which a trapped point may jump

    def to_local[V: Values](self, points: V) -> V:
        return cast(V, _sealed(points - self.origin) / self.unit)

    def to_world[V: Values](self, local: V) -> V:
        return cast(V, _sealed(local * self.unit) + self.origin)

    def moved(self, points: jax.Array, local: jax.Array, mask: jax.Array) -> jax.Array:
        """``points`` at new local positions. Padding and unmoved points keep their bits."""
        changed = mask & (local != self.to_local(points)).any(-1)
        return jnp.where(changed[:, None], self.to_world(local), points)


def _sealed(values: Values) -> Values:
    # XLA would merge the origin with other constants, and round their sum.
    return values if isinstance(values, np.ndarray) else jax.lax.optimization_barrier(values)
