"""Recognise equal sets, so that their distance is exactly 0 on every path."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt32

from jaxsets.numerics import vanish
from jaxsets.sets.point_set import PointSet


def fingerprint(x: PointSet) -> UInt32[Array, "*batch 2"]:
    """A 64-bit hash of the weighted points that ignores their order and the padding."""
    x = jax.lax.stop_gradient(x)
    rows = jnp.concatenate([x.points, x.weights[..., None]], -1)
    words = jax.lax.bitcast_convert_type(rows, jnp.uint32).reshape(*rows.shape[:-1], -1)
    salts = np.random.default_rng(0).integers(2**32, size=(2, words.shape[-1]), dtype=np.uint32)
    lanes = [jnp.where(x.mask, _scramble(_scramble(words + s).sum(-1, "uint32")), 0) for s in salts]
    return jnp.stack([lane.sum(-1, "uint32") for lane in lanes], -1)


def settle(distance: Array, first: UInt32[Array, "... 2"], second: UInt32[Array, "... 2"]) -> Array:
    """Exactly 0 where the fingerprints agree or rounding went below 0. NaN stays NaN."""
    same = (first[..., 0] == second[..., 0]) & (first[..., 1] == second[..., 1])
    return vanish(distance, (same & ~jnp.isnan(distance)) | (distance < 0))


def _scramble(word: Array) -> Array:
    # The constants are those of MurmurHash3's finaliser.
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        word = (word ^ (word >> shift)) * np.uint32(factor)
    return word ^ (word >> 16)
