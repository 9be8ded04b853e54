"""Call a solver on the host for a pair of clouds, or once for a whole tile of pairs."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsets.sets import PointSet

#: The solvers hold a few float64 matrices of this many entries: 10,000 x 10,000 points fit.
MAX_PAIRS = 2**27


class Cloud(NamedTuple):
    """A cloud without its padding, in float64. Its largest mass is 1."""

    points: Float[np.ndarray, "n d"]
    masses: Float[np.ndarray, "n"]
    total: float
    rows: Int[np.ndarray, "n"]


#: Takes two clouds, a vector of positive parameters, and zeros into which it writes its answer.
Solver = Callable[[Cloud, Cloud, np.ndarray, np.ndarray], None]


def solve_on_host(
    solver: Solver, x: PointSet, y: PointSet, parameters: Array, shape: tuple[int, int]
) -> Float[Array, "rows columns"]:
    """The solver's answer as a constant, or zeros if a cloud is empty or any input invalid."""
    if x.capacity * y.capacity > MAX_PAIRS:
        raise ValueError(
            f"An exact solver on sets with room for {x.capacity:,} and {y.capacity:,} points is "
            f"past the limit of {MAX_PAIRS:,} pairs. Use sliced_wasserstein or mmd."
        )
    dtype = np.dtype(x.dtype)

    def solve_all(*words: Array) -> np.ndarray:
        left, right, numbers = (np.asarray(w).view(dtype).astype(np.float64) for w in words)
        batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2], numbers.shape[:-2])
        answers = np.zeros((np.prod(batch, dtype=int), *shape), dtype)
        sides = (np.broadcast_to(side, batch).flat for side in (_live(left), _live(right)))
        numbers = np.broadcast_to(numbers, (*batch, *numbers.shape[-2:])).reshape(len(answers), -1)
        valid = np.ravel((np.isfinite(numbers) & (numbers > 0)).all(1))
        for a, b, vector, usable, answer in zip(*sides, numbers, valid, answers, strict=True):
            if usable and a is not None and b is not None:
                solver(a, b, vector, answer)
        return answers.reshape(*batch, *shape).view(np.uint32)

    # As 32-bit words, because the callback's thread may not be in the caller's 64-bit mode.
    tables = [jnp.column_stack([z.points, z.weights]) for z in (x, y)]
    tables = jax.lax.stop_gradient([*tables, jnp.asarray(parameters, dtype).reshape(1, -1)])
    words = [jax.lax.bitcast_convert_type(t, jnp.uint32).reshape(len(t), -1) for t in tables]
    result = jax.ShapeDtypeStruct((shape[0], shape[1] * dtype.itemsize // 4), jnp.uint32)
    answer = jax.pure_callback(solve_all, result, *words, vmap_method="expand_dims")
    wide = dtype.itemsize == 8
    return jax.lax.bitcast_convert_type(answer.reshape(*shape, 2) if wide else answer, dtype)


def _live(tables: np.ndarray) -> np.ndarray:
    """An array of objects: a `Cloud` for each valid table, and else None."""
    clouds = np.empty(tables.shape[:-2], object)
    for index in np.ndindex(clouds.shape):
        rows = np.flatnonzero(tables[index][:, -1])
        if rows.size and np.isfinite(table := tables[index][rows]).all():
            masses = table[:, -1] / table[:, -1].max()
            clouds[index] = Cloud(table[:, :-1].copy(), masses, float(masses.sum()), rows)
    return clouds
