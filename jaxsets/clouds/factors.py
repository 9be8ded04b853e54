"""Factorisations of small matrices that are safe to batch.

On a CPU, jaxlib spreads a batched LAPACK call over XLA's threads and waits for them, so two such
calls at once can wait for each other for ever. None of these makes one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsets.core.numerics import on_cpu, safe_divide


def svd(matrix: Float[Array, "n d"]) -> tuple[Array, Array, Array]:
    """The thin singular value decomposition, without a gradient."""
    return _one_at_a_time(partial(jnp.linalg.svd, full_matrices=False), matrix)


def eigenvectors(matrix: Float[Array, "d d"]) -> Float[Array, "d d"]:
    """The eigenvectors as columns, by ascending eigenvalue and without a gradient."""
    if len(matrix) == 2:
        return _planar_axes(matrix[0, 0], matrix[0, 1], matrix[1, 1])[::-1].T
    return _one_at_a_time(jnp.linalg.eigh, matrix)[1]


def right_svd(matrix: Float[Array, "n d"]) -> tuple[Float[Array, "d"], Float[Array, "d d"]]:
    """The last two parts of `svd`. In the plane, one rotation gives them."""
    if matrix.shape[1] != 2:
        return svd(matrix)[1:]
    columns = jax.lax.stop_gradient(matrix).T
    unit = jnp.abs(columns).max()
    x, y = scaled = safe_divide(columns, unit)
    (xx, xy), (_, yy) = (scaled[:, None] * scaled).sum(-1)
    axes = _planar_axes(xx, xy, yy)
    wide, thin = unit * jnp.sqrt(((axes[:, :1] * x + axes[:, 1:] * y) ** 2).sum(1))
    return jnp.stack([wide, jnp.minimum(thin, wide)]), axes


def _planar_axes(xx: Array, xy: Array, yy: Array) -> Float[Array, "2 2"]:
    """A symmetric matrix's eigenvectors as rows, by descending eigenvalue, without a gradient."""
    half, xy = jax.lax.stop_gradient(((xx - yy) / 2, xy))
    larger = jnp.hypot(half, xy) + jnp.abs(half)
    larger = jnp.where(larger == 0, 1, larger)
    cos, sin = jnp.where(half < 0, xy, larger), jnp.where(half < 0, larger, xy)
    return jnp.array([[cos, sin], [-sin, cos]]) / jnp.hypot(cos, sin)


def triangle(matrix: Float[Array, "n d"]) -> Float[Array, "d d"]:
    """The upper triangular R with ``R^T R = A^T A``, by modified Gram-Schmidt at full rank."""
    index = jnp.arange(matrix.shape[1])

    def eliminate(columns: Array, k: Array) -> tuple[Array, Array]:
        unit = columns[k] / jnp.sqrt((columns[k] ** 2).sum())
        row = jnp.where(index >= k, (columns * unit).sum(1), 0)
        return columns - row[:, None] * unit, row

    return jax.lax.scan(eliminate, matrix.T, index)[1]


def _one_at_a_time(factorize: Callable[[Array], Any], matrix: Array) -> Any:
    single = jax.custom_batching.sequential_vmap(lambda matrix: tuple(factorize(matrix)))
    return (single if on_cpu() else factorize)(jax.lax.stop_gradient(matrix))
