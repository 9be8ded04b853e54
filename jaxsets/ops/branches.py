"""Conditions that stay cheap under ``vmap``."""

from typing import Any

import jax
from jaxtyping import Array


@jax.custom_batching.custom_vmap
def for_whole_batch(need: Array) -> Array:
    """Under ``vmap``, the most that any needs: a batched ``cond`` would run both branches."""
    return need


@for_whole_batch.def_vmap
def _most_needed(_size: int, _batched: Any, need: Array) -> tuple[Array, bool]:
    return for_whole_batch(need.max(initial=0)), False
