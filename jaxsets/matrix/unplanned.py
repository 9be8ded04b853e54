"""Concrete matrices for which a plan would only cost time: of a few small sets, or of a solver."""

import jax
import numpy as np
from jaxtyping import Array

from jaxsets.core.numerics import cropped, is_traced, on_cpu, round_up_size
from jaxsets.core.sets import PointSet
from jaxsets.matrix.evaluation import evaluate
from jaxsets.matrix.planning import make_plan
from jaxsets.matrix.solved import solved_matrix
from jaxsets.ops.caching import remembered
from jaxsets.ops.padding import NEGLIGIBLE_COST, SMALL_CAPACITY
from jaxsets.ops.programs import Program, table
from jaxsets.pairwise import Derived, Pairwise

FEW_SETS = 16


def without_plan(node: Pairwise, batches: list[PointSet], progress: bool | None) -> Array | None:
    """The matrix of checked batches, or None if it needs a plan."""
    if is_traced((node, batches)):
        return None
    if (solver := node.solver()) is not None and solver.available:
        with np.errstate(over="ignore"):
            return jax.device_put(solved_matrix(node, batches, progress).astype(batches[0].dtype))
    shape = len(batches[0]), len(batches[-1])
    count, capacity = round_up_size(max(shape)), round_up_size(max(x.capacity for x in batches))
    if count > FEW_SETS or capacity > SMALL_CAPACITY or not on_cpu():
        return None
    if not _is_light(node, count, capacity, batches[0].dimension):
        return None
    return cropped(_program(node).on_tables([table(x, capacity, count) for x in batches]), shape)


def _is_light(node: Pairwise, count: int, capacity: int, dimension: int) -> bool:
    if not node.allows_padding or node.solver() is not None or node.digester() is not None:
        return False
    if isinstance(node, Derived):
        return all(_is_light(part, count, capacity, dimension) for part in node.parts)
    return node.linear or count**2 * node.cost(capacity, capacity, dimension) <= NEGLIGIBLE_COST


@remembered
def _program(node: Pairwise) -> Program:
    return Program(f"The matrix of {type(node).__name__}", _small_matrix, node)


def _small_matrix(node: Pairwise, batches: list[PointSet], checked: bool) -> Array:
    return evaluate(make_plan(node, batches, "few"), node, batches)
