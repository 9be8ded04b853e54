"""Derivative rules that save XLA work."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array

from jaxsets.core.numerics import broadcasting


@broadcasting
def sparse_jvp(fn: Callable[..., Array], primals: Any, tangents: Any) -> tuple[Array, Array]:
    """`jax.jvp` that does no work for tangents that are None or symbolic zeros."""
    structure: Any
    leaves, structure = jax.tree.flatten(tuple(primals), is_leaf=lambda leaf: leaf is None)
    changes = structure.flatten_up_to(tuple(tangents))
    moving = [i for i, t in enumerate(changes) if not isinstance(t, SymbolicZero | None)]

    def restricted(*values: Array) -> Array:
        changed = dict(zip(moving, values, strict=True))
        return fn(*structure.unflatten(changed.get(i, old) for i, old in enumerate(leaves)))

    return jax.jvp(restricted, [leaves[i] for i in moving], [changes[i] for i in moving])


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def forward_in_scalars(
    fn: Callable[..., Array],
    backwards: Callable[..., Array] | None,
    scalars: list[Array],
    arrays: Any,
) -> Array:
    """``fn(scalars, arrays)``, differentiated forwards in each scalar even under ``grad``.

    Backwards, XLA would sum large intermediate arrays down to each scalar, which it does slowly.
    ``backwards`` is the same function in a form that suits the derivative in the arrays.
    """
    return fn(scalars, arrays)


@partial(forward_in_scalars.defjvp, symbolic_zeros=True)
@broadcasting
def _forward_in_scalars_jvp(fn: Any, backwards: Any, primals: Any, tangents: Any) -> Any:
    scalars, arrays = primals
    if backwards is None:
        value, change = sparse_jvp(partial(fn, scalars), [arrays], [tangents[1]])
    else:
        value = fn(scalars, arrays)
        change = jnp.zeros_like(value)
        if not all(isinstance(leaf, SymbolicZero) for leaf in jax.tree.leaves(tangents[1])):
            change = sparse_jvp(partial(backwards, scalars), [arrays], [tangents[1]])[1]
    for i, tangent in enumerate(tangents[0]):
        if not isinstance(tangent, SymbolicZero):
            unit = [jnp.ones_like(s) if k == i else None for k, s in enumerate(scalars)]
            change += tangent * sparse_jvp(lambda *s: fn(list(s), arrays), scalars, unit)[1]
    return value, change
