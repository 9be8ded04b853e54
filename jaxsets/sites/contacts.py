"""Project a gradient on the directions that the active constraints allow.

An optimiser that rescales coordinates, as Adam does, stalls on a constraint wherever its
distorted step points straight at it. Given this projection alone, it rests only at true optima.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.sites.frame import Frame
from jaxsets.sites.repair import pairs

SWEEPS = 8


class Multipliers(NamedTuple):
    """Lagrange multipliers. They change slowly, so each step refines those of the last."""

    walls: Float[Array, "k n"]
    pairs: Float[Array, "m n"] | None


def zero_multipliers(frame: Frame, points: Array) -> Multipliers:
    """The multipliers before the first step."""
    walls = jnp.zeros_like(frame.inner.walls(points)[0])
    shape = (len(points) + len(frame.fixed), len(points))
    return Multipliers(walls, None if frame.spacing is None else jnp.zeros(shape, points.dtype))


def project_direction(
    frame: Frame,
    points: Array,
    mask: Array,
    direction: Array,
    reach: Array,
    multipliers: Multipliers,
) -> tuple[Float[Array, "n d"], Multipliers]:
    """Project ``direction`` on the moves that close no gap smaller than ``reach``.

    ``reach`` has a length for each axis. The multipliers minimise the length of the result, by
    projected Jacobi sweeps.
    """
    reach = reach + 4 * frame.margin
    gaps, normals = frame.inner.walls(points)
    walled = mask & (jnp.maximum(gaps, 0) ** 2 < ((normals * reach) ** 2).sum(-1))

    def against_walls(net: Array, walls: Array) -> tuple[Array, Array]:
        net += (walls[..., None] * normals).sum(0)
        updated = []
        for force, normal, active in zip(walls, normals, walled, strict=True):
            updated.append(jnp.where(active, jnp.maximum(force - (net * normal).sum(-1), 0), 0))
            net += (updated[-1] - force)[:, None] * normal
        return net, jnp.stack(updated)

    if multipliers.pairs is None:
        net, walls = against_walls(direction, multipliers.walls)
        return net, Multipliers(walls, None)

    distances, offsets = pairs(frame, points, mask)
    touching = distances < frame.safe_spacing + reach.max()
    units = [jnp.where(touching, o / jnp.maximum(distances, frame.resolution), 0) for o in offsets]

    def with_fixed(values: Array) -> Array:
        return jnp.pad(values, (0, len(frame.fixed)))[:, None]

    degree = touching.sum(0).astype(points.dtype)
    rates = touching / jnp.maximum(1, (degree + 1) / 2 + with_fixed((degree + 1) / 2))

    def sweep(_: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        net, walls, between = state
        opening = sum(u * (v - with_fixed(v)) for u, v in zip(units, net.T, strict=True))
        between = jnp.where(touching, jnp.maximum(between - rates * opening, 0), 0)
        pushes = jnp.stack([(between * unit).sum(0) for unit in units], -1)
        return *against_walls(direction + pushes, walls), between

    # The first sweep, from a balanced state, only applies the old multipliers to the new direction.
    net, walls, between = jax.lax.fori_loop(
        0, SWEEPS, sweep, (jnp.zeros_like(direction), *multipliers)
    )
    return net, Multipliers(walls, between)
