"""Conditions that stay cheap under ``vmap``."""

import jax
from jaxtyping import Array


@jax.custom_batching.custom_vmap
def for_whole_batch(need: Array) -> Array:
    """Under ``vmap``, the most that any needs: a batched ``cond`` would run both branches."""
    return need


for_whole_batch.def_vmap(lambda _size, _batched, need: (for_whole_batch(need.max()), False))
