"""Feasible random layouts at any density: by dart throwing, else by repair, else from a lattice."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsets.core.limits import check_memory
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.point_set import stored
from jaxsets.sites import sampling
from jaxsets.sites.frame import Frame
from jaxsets.sites.lattices import fullest_lattice
from jaxsets.sites.room import no_room

# Jammed layouts are pushed apart a few at a time, so that a hopeless request ends early.
GROUP_PAIRS, GROUP_LAYOUTS = 2**16, 8
BYTES_PER_COORDINATE = 32

type Repair = Callable[[PointSet], tuple[PointSet, Array]]
type Outline = Callable[[], list[np.ndarray]]


class Request(NamedTuple):
    """Layouts of ``low`` to ``high`` points, on a frame in float64."""

    frame: Frame
    dtype: np.dtype
    layouts: int  #: how many
    low: int
    high: int


def on_host(
    request: Request, seed: Array, repair: Repair, outline: Outline
) -> tuple[PointSet, bool]:
    """The layouts, and whether all are known to be feasible. An exact lattice may not be."""
    _check_size(request)
    rng = np.random.default_rng(np.asarray(seed))
    mask, local, complete = _draw(request, rng)
    if not complete.all():
        _push_apart(request, repair, local, mask, complete)
    if not complete.all():
        _copy_packings(request.frame, outline, rng, local, mask, complete)
    arrays = (stored(array, request.dtype) for array in _in_world(request, mask, local))
    return PointSet.unchecked(*arrays), bool(complete.all())


def by_callback(request: Request, seed: Array) -> PointSet:
    """Dart throwing alone, for a traced seed. Jammed layouts still need a repair."""
    _check_size(request)

    # Raw words, for a callback's thread may not be in the caller's 64-bit mode.
    def draw_words(seed: Array) -> list[np.ndarray]:
        mask, local, _ = _draw(request, np.random.default_rng(np.asarray(seed)))
        return [array[..., None].view(np.uint32) for array in _in_world(request, mask, local)]

    dtype, shapes = request.dtype, [_shape(request), _shape(request)[:2]]
    words = [jax.ShapeDtypeStruct((*s, dtype.itemsize // 4), np.uint32) for s in shapes]
    raw = jax.pure_callback(draw_words, words, seed, vmap_method="sequential")
    arrays = (jnp.reshape(a.view(dtype), s) for a, s in zip(raw, shapes, strict=True))
    return PointSet.unchecked(*arrays)


def _shape(request: Request) -> tuple[int, int, int]:
    return request.layouts, max(request.high, 1), len(request.frame.origin)


def _check_size(request: Request) -> None:
    count, capacity, d = _shape(request)
    subject = f"A sample of {count:,} layouts of {request.high:,} points"
    size = BYTES_PER_COORDINATE * count * capacity * d
    check_memory(size, subject, "Draw fewer at a time.", on_host=True)


def _draw(request: Request, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mask, the local points, and which layouts found room for every point."""
    count, capacity, _ = _shape(request)
    mask = np.arange(capacity) < rng.integers(request.low, request.high + 1, (count, 1))
    return mask, *sampling.throw_darts(request.frame, rng, mask)


def _in_world(request: Request, mask: np.ndarray, local: np.ndarray) -> list[np.ndarray]:
    points = np.where(mask[..., None], request.frame.to_world(local), 0)
    return [points.astype(request.dtype), mask.astype(request.dtype)]


def _push_apart(
    request: Request, repair: Repair, local: np.ndarray, mask: np.ndarray, complete: np.ndarray
) -> None:
    """Repair jammed layouts in place, smallest first, for as long as that mostly works."""
    jammed = np.flatnonzero(~complete)
    jammed = jammed[np.argsort(mask[jammed].sum(-1), kind="stable")]
    size = int(np.clip(GROUP_PAIRS // mask.shape[1] ** 2, 1, GROUP_LAYOUTS))
    for start in range(0, len(jammed), size):
        rows = np.resize(jammed[start : start + size], size)
        repaired, found = repair(PointSet.unchecked(*_in_world(request, mask[rows], local[rows])))
        local[rows] = request.frame.to_local(np.asarray(repaired.points, np.float64))
        complete[rows] = found
        if complete[rows].mean() < 0.5:
            return


def _copy_packings(
    frame: Frame,
    outline: Outline,
    rng: np.random.Generator,
    local: np.ndarray,
    mask: np.ndarray,
    complete: np.ndarray,
) -> None:
    """Fill the remaining layouts in place, with shaken subsets of large enough packings."""
    counts, rows = mask.sum(-1), np.flatnonzero(~complete)
    wanted = counts[rows].max()
    packings = [local[row, mask[row]] for row in np.flatnonzero(complete & (counts >= wanted))]
    if not packings:
        rings = [frame.to_local(ring) for ring in outline()]
        packings = [fullest_lattice(frame, rng, rings, wanted)]
    if len(packings[0]) < wanted:
        raise ValueError(no_room(wanted, float((frame.spacing or 0) * frame.unit)))
    for row in rows:
        packing = packings[rng.integers(len(packings))]
        local[row, : counts[row]] = rng.permutation(packing)[: counts[row]]
    sampling.shake(frame, rng, local, mask & ~complete[:, None])
