"""From the forms that users hold to a filtration and its stacks of items."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from jaxsets.core import arguments
from jaxsets.core.numerics import Values, is_traced, namespace, unmasked
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.batches import gathered
from jaxsets.homology.delaunay import Alpha
from jaxsets.homology.filtration import Filtration, Item
from jaxsets.homology.sublevels import Cubical, LowerStar
from jaxsets.homology.vietoris_rips import Rips


class Input(NamedTuple):
    """Each stack has a leading axis. Between them they hold a batch of this shape."""

    filtration: Filtration
    stacks: list[Item]
    shape: tuple[int, ...]


def for_rips(x: Any, precomputed: bool, threshold: float | None) -> Input:
    """Clouds or square matrices, each with a mask."""
    unlimited = threshold is None or (not is_traced(threshold) and threshold == math.inf)
    rips = Rips(
        bool(precomputed), math.inf if unlimited else arguments.length("threshold", threshold)
    )
    if not precomputed:
        return Input(rips, *_clouds(x))
    stacks, shape = _arrays("x", x, 2)
    for matrices in stacks:
        if matrices.shape[1] != matrices.shape[2]:
            raise ValueError(f"A matrix of distances is square, but x is {matrices.shape[1:]}.")
    return Input(rips, [(each, np.ones(each.shape[:2], bool)) for each in stacks], shape)


def for_alpha(x: Any) -> Input:
    """Clouds, each with a mask."""
    stacks, shape = _clouds(x)
    if stacks and (d := stacks[0][0].shape[-1]) not in (2, 3):
        raise ValueError(f"alpha takes clouds in 2 or 3 dimensions, not {d}. rips takes any.")
    return Input(Alpha(), stacks, shape)


def for_cubical(image: Any) -> Input:
    """Only a list is a batch, for an array of three axes is a volume."""
    is_batch = isinstance(image, list | tuple) and all(_is_array(each) for each in image)
    images = [_numbers("image", each) for each in (image if is_batch else [image])]
    for each in images:
        if not 1 <= each.ndim <= 3 or not each.size:
            raise ValueError(
                f"An image has 1 to 3 axes and some pixels, not the shape {each.shape}. "
                "Pass a batch as a list, or use vmap."
            )
    return Input(Cubical(), [(each,) for each in _stacked(images)], (len(images),) * is_batch)


def for_lower_star(values: Any, simplices: Any) -> Input:
    """Functions on one complex, or on one each."""
    stacks, shape = _arrays("values", values, 1)
    if not all(each.shape[1] for each in stacks):
        raise ValueError("values must have a number for each vertex, but is empty.")
    if not (len(shape) == 1 and len(simplices) == shape[0] and _are_complexes(simplices)):
        rows = _simplices(simplices)
        spread = namespace(rows).broadcast_to
        return Input(LowerStar(), [(v, spread(rows, (len(v), *rows.shape))) for v in stacks], shape)
    pairs = zip((row for stack in stacks for row in stack), map(_simplices, simplices), strict=True)
    return Input(LowerStar(), [(row[None], rows[None]) for row, rows in pairs], shape)


def _clouds(x: Any) -> tuple[list[Item], tuple[int, ...]]:
    sets = gathered(x, "cloud")
    if not isinstance(sets, PointSet):
        # With all their digits: only differences of coordinates are stored in float32.
        dtype = np.result_type(sets.points.dtype if sets.points.dtype.kind == "f" else float, "f4")
        sets = PointSet.unchecked(*sets.padded(dtype))
    points, weights = (
        part if is_traced(part) else np.asarray(part) for part in (sets.points, sets.weights)
    )
    rows, mask = (math.prod(sets.batch_shape), max(sets.capacity, 1)), weights != 0
    if not sets.capacity:
        points, mask = np.zeros((*rows, sets.dimension), sets.dtype), np.zeros(rows, bool)
    # What padding holds must reach no gradient.
    points = namespace((points, mask)).where(mask[..., None], points, 0)
    return [(points.reshape(*rows, sets.dimension), mask.reshape(rows))], sets.batch_shape


def _arrays(name: str, given: Any, axes: int) -> tuple[list[Values], tuple[int, ...]]:
    """Stacks of arrays with so many axes. A list may be ragged, and further axes are a batch's."""
    if isinstance(given, list | tuple) and all(np.ndim(each) == axes for each in given) and given:
        return _stacked([_numbers(name, each) for each in given]), (len(given),)
    if (array := _numbers(name, given)).ndim < axes:
        raise ValueError(f"{name} must have at least {axes} axes, but has the shape {array.shape}.")
    shape = array.shape[:-axes]
    return [array.reshape(math.prod(shape), *array.shape[-axes:])], shape


def _stacked(arrays: list[Values]) -> list[Values]:
    runs = [list(run) for _, run in itertools.groupby(arrays, np.shape)]
    return [run[0][None] if len(run) == 1 else namespace(run).stack(run) for run in runs]


def _numbers(name: str, given: Any) -> Values:
    array = namespace(given).asarray(unmasked(name, given) if np.ma.isMA(given) else given)
    if array.dtype.kind not in "biufV":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}.")
    return array


def _is_array(given: Any) -> bool:
    return bool(getattr(given, "ndim", 0))


def _are_complexes(simplices: Any) -> bool:
    """Whether each entry is a list of simplices, and not one simplex."""
    return all(not len(each) or np.ndim(each[0]) for each in simplices)


def _simplices(given: Any) -> Values:
    if isinstance(given, list | tuple) and not is_traced(given):
        listed = [list(simplex) for simplex in given if len(simplex)]
        width = max(map(len, listed), default=2)
        given = [simplex + simplex[:1] * (width - len(simplex)) for simplex in listed]
    rows = namespace(given).asarray(given)
    if not rows.size:
        return np.zeros((0, 2), int)
    if rows.ndim != 2 or rows.dtype.kind not in "iu":
        raise ValueError(
            f"simplices must be rows of vertices' numbers, not {rows.dtype} of shape {rows.shape}."
        )
    return rows
