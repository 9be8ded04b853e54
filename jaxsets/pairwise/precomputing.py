"""The part of a kernel's work that a fit need not repeat: each `FeatureVector`'s first step."""

from collections.abc import Iterator
from functools import reduce
from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np

from jaxsets.core.numerics import jit, round_up_size
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.channels import in_channel
from jaxsets.ops.padding import with_fillers
from jaxsets.ops.structures import FeatureVector
from jaxsets.pairwise.base import Pairwise, structure_of
from jaxsets.pairwise.composite import Composite

SETS_PER_CALL = 64


def precomputing_parts(kernel: Pairwise) -> Iterator[tuple[Pairwise, tuple[int, ...]]]:
    """The parts that have such a step, from left to right, each with the channels above it."""
    structure = structure_of(kernel)
    if isinstance(structure, FeatureVector) and structure.precompute is not None:
        yield kernel, ()
    elif isinstance(structure, Composite):
        above = () if structure.channel is None else (structure.channel,)
        for part in structure.parts:
            yield from ((found, above + below) for found, below in precomputing_parts(part))


def precomputed(kernel: Pairwise, sets: PointSet) -> list[np.ndarray]:
    """For each of `precomputing_parts`, that step's result for each concrete set."""
    return [
        both_steps(part, reduce(in_channel, channels, jax.tree.map(np.asarray, sets)))[0]
        for part, channels in precomputing_parts(kernel)
    ]


def both_steps(part: Pairwise, sets: PointSet) -> tuple[np.ndarray, np.ndarray]:
    """The first step's result for each concrete set, and the features.

    One program serves any number of sets, and a set's result does not depend on the others.
    """
    sets = jax.tree.map(np.asarray, sets).resized(round_up_size(sets.capacity, fine=True))
    part, chunks = jax.tree.map(lambda leaf: np.asarray(leaf, sets.dtype), part), []
    for start in range(0, len(sets), SETS_PER_CALL):
        chunk = jax.tree.map(itemgetter(slice(start, start + SETS_PER_CALL)), sets)
        steps = _both_steps(part, with_fillers(chunk, SETS_PER_CALL), len(chunk))
        chunks.append([np.asarray(rows)[: len(chunk)] for rows in steps])
    first, features = map(np.concatenate, zip(*chunks, strict=True))
    return first, features


@jit
def _both_steps(kernel: Pairwise, sets: PointSet, count: int) -> tuple[jax.Array, jax.Array]:
    structure = structure_of(kernel)
    assert isinstance(structure, FeatureVector) and structure.precompute is not None
    precompute = structure.precompute

    @jit
    def one(row: int) -> jax.Array:
        return precompute(sets[row].cleared())

    shape = jax.eval_shape(one, count)
    blank = jnp.zeros((len(sets), *shape.shape), shape.dtype)
    first = jax.lax.fori_loop(0, count, lambda row, done: done.at[row].set(one(row)), blank)
    return first, jax.vmap(structure.features)(first)
