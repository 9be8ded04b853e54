"""The least ``|L - R Q|^2`` over rotations Q, for semidefinite L and R in two or three dimensions.

The matrices are unrolled into scalars, so that the compiler vectorises over a batch of them.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxsets.core.numerics import safe_divide

#: Jacobi sweeps, by the float's size in bytes. Convergence is quadratic.
SWEEPS = {4: 4, 8: 5}

Column = list[Array]


def planar_misfit(left: Float[Array, "2 2"], right: Float[Array, "2 2"]) -> Float[Array, ""]:
    """The orthogonal Procrustes residual in the plane, where the angle has a closed form."""
    # Only the angle is wanted, and products of unscaled entries would soon overflow.
    (xx, xy), (yx, yy) = _products(*(_columns(_of_unit_trace(root)) for root in (left, right)))
    # Between perpendicular lines, or against a point, every angle is as good.
    turned = _rotated(_columns(right), *_angle(xx + yy, xy - yx, jnp.finfo(left.dtype).eps))
    return _squared_gap(_columns(left), turned)


def spatial_misfit(left: Float[Array, "3 3"], right: Float[Array, "3 3"]) -> Float[Array, ""]:
    """The Procrustes residual in 3-D, by Kogbetliantz's two-sided Jacobi SVD of ``L^T R``."""
    units = [safe_divide(1, jnp.trace(root)) for root in (left, right)]

    def in_one_plane(sides: Any, _: None) -> tuple[Any, None]:
        (*a, spare_a), (*b, spare_b) = sides
        scaled = ([[v * unit for v in c] for c in s] for s, unit in zip((a, b), units, strict=True))
        (xx, xy), (yx, yy) = _products(*scaled)
        cos, sin = _angle(xx + yy, xy - yx)
        # That rotation symmetrises the 2 x 2 block. Rotating both sides then diagonalises it.
        half, off = (cos * (xx - yy) + sin * (xy + yx)) / 2, cos * xy - sin * xx
        both = _angle(jnp.sqrt(half**2 + off**2) + abs(half), jnp.where(half < 0, -off, off))
        a, b = _rotated(a, *both), _rotated(_rotated(b, cos, sin), *both)
        return ([spare_a, *a], [spare_b, *b]), None

    steps = 3 * SWEEPS[left.dtype.itemsize]
    sides = jax.lax.scan(in_one_plane, (_columns(left), _columns(right)), length=steps)[0]
    return _squared_gap(*sides)


def _of_unit_trace(root: Array) -> Array:
    return safe_divide(root, jax.lax.stop_gradient(root[0, 0] + root[1, 1]))


def _columns(matrix: Array) -> list[Column]:
    return [[matrix[i, j] for i in range(len(matrix))] for j in range(len(matrix))]


def _products(left: list[Column], right: list[Column]) -> list[list[Any]]:
    return [[sum(x * y for x, y in zip(u, v, strict=True)) for v in right] for u in left]


def _angle(x: Array, y: Array, least: ArrayLike = 1e-18) -> tuple[Array, Array]:
    """The cosine and sine of a vector's angle, which is 0 if it is shorter than ``least``."""
    x = jnp.where(x**2 + y**2 < least**2, 1, x)
    length = jnp.sqrt(x**2 + y**2)
    return x / length, y / length


def _rotated(plane: list[Column], cos: Array, sin: Array) -> list[Column]:
    rows = list(zip(*plane, strict=True))
    return [[x * cos + y * sin for x, y in rows], [y * cos - x * sin for x, y in rows]]


def _squared_gap(left: list[Column], right: list[Column]) -> Array:
    entries = zip(*map(jax.tree.leaves, (left, right)), strict=True)
    return jnp.asarray(sum((x - y) ** 2 for x, y in entries))
