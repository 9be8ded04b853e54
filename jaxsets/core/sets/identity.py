"""Recognise equal sets, so that their distance is exactly 0 on every path."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt32

from jaxsets.core.numerics import zero_value
from jaxsets.core.sets.point_set import PointSet


def fingerprint(x: PointSet) -> UInt32[Array, "*batch 2"]:
    """A 64-bit hash of the weighted points that ignores their order and the padding."""
    x = jax.lax.stop_gradient(x)
    rows = jnp.concatenate([x.points.mT, x.weights[..., None, :]], -2)
    words = jax.lax.bitcast_convert_type(rows, jnp.uint32)
    if words.ndim > rows.ndim:
        words = jnp.concatenate([words[..., 0], words[..., 1]], -2)
    salts = np.random.default_rng(0).integers(2**32, size=(2, words.shape[-2], 1), dtype=np.uint32)
    mixed = _scramble(words[..., None, :, :] + salts)
    # XLA adds a few arrays far sooner than it reduces a short axis.
    few = len(salts[0]) <= 8
    sums = (
        functools.reduce(jnp.add, jnp.unstack(mixed, axis=-2)) if few else mixed.sum(-2, "uint32")
    )
    return jnp.where(x.mask[..., None, :], _scramble(sums), 0).sum(-1, "uint32")


def zero_if_equal(
    distance: Array, first: UInt32[Array, "... 2"], second: UInt32[Array, "... 2"]
) -> Array:
    """Exactly 0 where the fingerprints agree or rounding went below 0. NaN stays NaN."""
    same = (first[..., 0] == second[..., 0]) & (first[..., 1] == second[..., 1])
    return zero_value(distance, (same & ~jnp.isnan(distance)) | (distance < 0))


def _scramble(word: Array) -> Array:
    # The constants are those of MurmurHash3's finaliser.
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        word = (word ^ (word >> shift)) * np.uint32(factor)
    return word ^ (word >> 16)
