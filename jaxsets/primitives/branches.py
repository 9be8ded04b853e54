"""Conditions that steer XLA."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxsets.numerics import on_cpu


@jax.custom_batching.custom_vmap
def for_whole_batch(need: Array) -> Array:
    """Under ``vmap``, the most that any needs: a batched ``cond`` would run both branches."""
    return need


@for_whole_batch.def_vmap
def _most_needed(_size: int, _batched: Any, need: Array) -> tuple[Array, bool]:
    return for_whole_batch(need.max(initial=0)), False


def unfused(fn: Callable[..., Any], *arguments: Any) -> Any:
    """``fn(*arguments)``, compiled apart from what made the arguments.

    On a CPU, XLA does not vectorise a loop into which it has fused a slice at a traced index. It
    fuses across an `optimization_barrier`, but not into a branch.
    """
    if not on_cpu():
        return fn(*arguments)

    def never(*arguments: Any) -> Any:
        return jax.tree.map(jnp.zeros_like, jax.eval_shape(fn, *arguments))

    # The checkpoint keeps a gradient's residuals from being copied out of the branch.
    always = jax.lax.optimization_barrier(jnp.array(True))
    return jax.lax.cond(always, jax.checkpoint(fn, prevent_cse=False), never, *arguments)
