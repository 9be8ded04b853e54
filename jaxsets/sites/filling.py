"""Feasible random layouts at any density: by darts, else by pushing, else from a lattice."""

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsets.core.limits import check_memory
from jaxsets.core.numerics import is_traced
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.point_set import stored
from jaxsets.sites import sampling
from jaxsets.sites.lattices import fullest_lattice

if TYPE_CHECKING:
    from jaxsets.sites.site import Site

# Jammed layouts are pushed apart a few at a time, so that a hopeless request ends early.
GROUP_PAIRS, GROUP_LAYOUTS = 2**16, 8
BYTES_PER_COORDINATE = 32


def sample(site: Site, key: Array, count: int, low: int, high: int, dtype: np.dtype) -> PointSet:
    """`Site.sample`, once its arguments are checked."""
    frame, capacity = site.frame(dtype, host=True), max(high, 1)
    request = f"A sample of {count:,} layouts of {high:,} points"
    size = BYTES_PER_COORDINATE * count * capacity * site.dimension
    check_memory(size, request, "Draw fewer at a time.", on_host=True)

    def begin(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mask = np.arange(capacity) < rng.integers(low, high + 1, (count, 1))
        return mask, *sampling.throw_darts(frame, rng, mask)

    def finish(mask: np.ndarray, local: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.where(mask[..., None], frame.to_world(local), 0).astype(dtype), mask.astype(dtype)

    seed = jax.random.key_data(key)
    if is_traced(seed):
        # Raw words, for a callback's thread may not be in the caller's 64-bit mode.
        def on_host(seed: Array) -> list[np.ndarray]:
            arrays = finish(*begin(np.random.default_rng(np.asarray(seed)))[:2])
            return [array[..., None].view(np.uint32) for array in arrays]

        shapes = [(count, capacity, site.dimension), (count, capacity)]
        words = [jax.ShapeDtypeStruct((*s, dtype.itemsize // 4), np.uint32) for s in shapes]
        raw = jax.pure_callback(on_host, words, seed, vmap_method="sequential")
        arrays = (jnp.reshape(a.view(dtype), s) for a, s in zip(raw, shapes, strict=True))
        return site.project(PointSet.unchecked(*arrays))

    rng = np.random.default_rng(np.asarray(seed))
    mask, local, complete = begin(rng)
    if not complete.all():
        _push_apart(site, dtype, local, mask, complete)
    if not complete.all():
        _copy_packings(site, dtype, rng, local, mask, complete)
    layouts = PointSet.unchecked(*(stored(array, dtype) for array in finish(mask, local)))
    if not complete.all() and not np.all(site.feasible(layouts)):
        raise ValueError(site.no_room(high))
    return layouts


def _push_apart(
    site: Site, dtype: np.dtype, local: np.ndarray, mask: np.ndarray, complete: np.ndarray
) -> None:
    """Repair jammed layouts in place, smallest first, for as long as that mostly works."""
    frame, n = site.frame(dtype, host=True), mask.shape[1]
    jammed = np.flatnonzero(~complete)
    jammed = jammed[np.argsort(mask[jammed].sum(-1), kind="stable")]
    size = int(np.clip(GROUP_PAIRS // n**2, 1, GROUP_LAYOUTS))
    for start in range(0, len(jammed), size):
        rows = np.resize(jammed[start : start + size], size)
        arrays = (frame.to_world(local[rows]).astype(dtype), mask[rows].astype(dtype))
        repaired, found = site.attempt(PointSet.unchecked(*arrays))
        local[rows] = frame.to_local(np.asarray(repaired.points, np.float64))
        complete[rows] = found
        if complete[rows].mean() < 0.5:
            return


def _copy_packings(
    site: Site,
    dtype: np.dtype,
    rng: np.random.Generator,
    local: np.ndarray,
    mask: np.ndarray,
    complete: np.ndarray,
) -> None:
    """Fill the remaining layouts in place, with shaken subsets of large enough packings."""
    frame, counts, rows = site.frame(dtype, host=True), mask.sum(-1), np.flatnonzero(~complete)
    wanted = counts[rows].max()
    packings = [local[row, mask[row]] for row in np.flatnonzero(complete & (counts >= wanted))]
    if not packings:
        rings = [frame.to_local(ring) for ring in site.outline()] if site.dimension == 2 else []
        packings = [fullest_lattice(frame, rng, rings, wanted)]
    if len(packings[0]) < wanted:
        raise ValueError(site.no_room(wanted))
    for row in rows:
        packing = packings[rng.integers(len(packings))]
        local[row, : counts[row]] = rng.permutation(packing)[: counts[row]]
    sampling.shake(frame, rng, local, mask & ~complete[:, None])
