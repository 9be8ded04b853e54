"""The sublevel sets of a function on pixels, or on the vertices of a complex."""

import dataclasses
import functools
import math

import numpy as np

from jaxsets.core.limits import check_memory
from jaxsets.core.numerics import Values
from jaxsets.homology import solvers
from jaxsets.homology.complexes import Complex, Flag
from jaxsets.homology.filtration import Filtration, Pairs, refuse
from jaxsets.ops.solvers import NOWHERE

#: What the solver takes for each pixel, by the number of axes, and for each face of a simplex.
PIXEL_BYTES, FACE_BYTES = {1: 100, 2: 150, 3: 400}, 400
#: CubicalRipser's longest axis, for a volume and for its quick route to the top dimension.
LONGEST_AXIS = 32_760


@dataclasses.dataclass(frozen=True)
class Cubical(Filtration):
    """An item is the image. A cell is a pixel's flat index."""

    def most_bars(self, dimension: int, *item: Values) -> int:
        shape = [side for side in item[0].shape if side > 1]
        if dimension == 0:
            # No two minima share a corner.
            return math.prod((side + 1) // 2 for side in shape)
        if dimension >= len(shape):
            return 0
        inner = math.prod(side - 2 for side in shape)
        # No two maxima share a side. A voxel that joins six neighbours closes five loops.
        return (inner + 1) // 2 if dimension == len(shape) - 1 else 5 * math.prod(shape)

    def check_size(self, highest: int, *item: Values) -> None:
        shape = item[0].shape
        request = f"The cubical complex of an image of shape {shape}"
        check_memory(
            PIXEL_BYTES[len(shape)] * math.prod(shape), request, "Downsample it.", on_host=True
        )
        if len(shape) == 3 and max(shape) > LONGEST_AXIS:
            raise ValueError(f"{request} has an axis of over {LONGEST_AXIS:,} voxels.")

    def check(self, *item: np.ndarray) -> None:
        refuse(~(item[0] > -np.inf), "Pixel", "is NaN or -inf. To leave one out, make it inf.")

    def pairs(self, dimensions: tuple[int, ...], *item: np.ndarray) -> Pairs:
        image = np.atleast_1d(item[0].squeeze())
        # The solver takes the largest float for no pixel at all.
        image = np.minimum(image, 1e300) if image.max() > 1e300 else image
        top = image.ndim - 1
        only_top = (
            0 < top <= min(dimensions) and 2 < min(image.shape) <= max(image.shape) < LONGEST_AXIS
        )
        table = solvers.of_image(image, min(max(dimensions), top), only_top)
        strides = [math.prod(image.shape[k + 1 :]) * (k < image.ndim) for k in range(3)]
        births, deaths = (table[:, 3:].reshape(-1, 3) @ strides).astype(int).reshape(-1, 2).T
        deaths[table[:, 2] > 1e300] = NOWHERE
        return Pairs(table[:, 0].astype(int), births[:, None], deaths[:, None])

    def shape_of_cells(self, data: np.ndarray) -> tuple[int, ...]:
        return data.shape


@dataclasses.dataclass(frozen=True)
class LowerStar(Filtration):
    """An item is the values and the simplices. A cell is its highest vertex."""

    def most_bars(self, dimension: int, *item: Values) -> int:
        count, size = item[1].shape
        return count * math.comb(size, dimension + 1) if dimension else len(item[0])

    def check_size(self, highest: int, *item: Values) -> None:
        count, size = item[1].shape
        faces = count * sum(math.comb(size, k) for k in range(2, highest + 3))
        request = f"A complex of {count:,} simplices with {size} vertices"
        check_memory(FACE_BYTES * faces, request, "Lower the dimension.", on_host=True)

    def check(self, *item: np.ndarray) -> None:
        values, simplices = item
        refuse(~(values > -np.inf), "Vertex", "is NaN or -inf. To leave one out, make it inf.")
        stray = ((simplices < 0) | (simplices >= len(values))).any(1)
        refuse(stray, "Simplex", f"has a vertex that is not from 0 to {len(values) - 1}.")

    def pairs(self, dimensions: tuple[int, ...], *item: np.ndarray) -> Pairs:
        values, simplices = item
        highest, order = min(max(dimensions), simplices.shape[1] - 1), values.argsort()
        cells, edges = _mesh(
            len(values), simplices.astype(int).tobytes(), simplices.shape[1], highest
        )
        found = solvers.of_vertices(
            functools.reduce(np.maximum, order.argsort()[cells.T]), edges, highest
        )
        return Pairs(found[0], *np.append(order, NOWHERE)[found[1:, :, None]])


@functools.lru_cache(maxsize=2)
def _mesh(vertices: int, simplices: bytes, width: int, highest: int) -> Flag:
    """A loop or a batch has new values on the same mesh."""
    tops = np.frombuffer(simplices, int).reshape(-1, width)
    return Complex.of(vertices, tops, highest + 1).flagged(highest)
