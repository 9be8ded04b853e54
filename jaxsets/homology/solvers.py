"""The reductions, which ripser.py and CubicalRipser do. Both release the GIL."""

import functools
import importlib.machinery
import importlib.util
import math
from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

from jaxsets.core.extras import require
from jaxsets.ops.solvers import NOWHERE

#: For each bar: its dimension, and the ranks of its birth and of its death, or `NOWHERE`.
type Ranks = Int[np.ndarray, "3 bars"]

# Ripser works in float32. Counting its bits up from 1.0 gives each rank a value of its own.
FIRST_RANK = 0x3F800000
# It numbers simplices with so many bits, and aborts the process beyond them.
INDEX_BITS = 55


def of_all_edges(ranks: Int[np.ndarray, " pairs"], highest: int) -> Ranks:
    """Of the flag complex with these ranks in SciPy's condensed order. Vertices have none."""
    ripser = require("pyRipser", "homology")
    return _ranks(ripser.doRipsFiltrationDM(_encoded(ranks), highest, np.inf, 2, False))


def of_graph(vertices: np.ndarray, edges: np.ndarray, ranks: np.ndarray, highest: int) -> Ranks:
    """Of a flag complex, from its vertices' ranks, and its sorted ``[m, 2]`` edges with theirs."""
    check_indices(n := len(vertices), highest)
    own = np.arange(n)
    rows, columns = (np.concatenate([own, ends]).astype(np.int32) for ends in edges.T)
    values = _encoded(np.concatenate([vertices, ranks]))
    ripser = require("pyRipser", "homology")
    return _ranks(
        ripser.doRipsFiltrationDMSparse(rows, columns, values, n, highest, np.inf, 2, False)
    )


def of_vertices(ranks: np.ndarray, edges: np.ndarray, highest: int) -> Ranks:
    """`of_graph`, where an edge enters with the later of its ends."""
    return of_graph(ranks, edges, np.maximum(*ranks[edges.T]), highest)


def check_indices(vertices: int, highest: int) -> None:
    """Refuse a complex whose simplices ripser could not number."""
    if math.comb(vertices, min(highest + 2, vertices // 2)) >= 2**INDEX_BITS:
        raise ValueError(
            f"Dimension {highest} of a complex with {vertices:,} vertices is past what the solver "
            "can number. Use fewer points, or a lower dimension."
        )


def of_image(image: np.ndarray, highest: int, only_top: bool) -> Float[np.ndarray, "bars 9"]:
    """CubicalRipser's table: the dimension, the two values, and the places of their two pixels."""
    return _cubical_ripser()(image, maxdim=highest, top_dim=only_top)


@functools.cache
def _cubical_ripser() -> Callable[..., np.ndarray]:
    # The package itself takes seconds to import, for it loads POT, PyTorch and Matplotlib.
    package = importlib.util.find_spec("cripser")
    folders = (package.submodule_search_locations if package else None) or []
    spec = importlib.machinery.PathFinder.find_spec("cripser.tcripser", folders)
    if spec is None or spec.loader is None:
        return require("cripser", "homology").computePH_T
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.computePH


def _encoded(ranks: np.ndarray) -> np.ndarray:
    return (ranks.astype(np.int32) + FIRST_RANK).view(np.float32)


def _ranks(result: dict) -> Ranks:
    found = result["births_and_deaths_by_dim"]
    ends = np.concatenate([np.array(each, np.float32) for each in found]).reshape(-1, 2).T
    ranks = np.where(np.isinf(ends) | (ends == 0), NOWHERE, ends.view(np.int32) - FIRST_RANK)
    return np.vstack([np.repeat(np.arange(len(found)), [len(each) // 2 for each in found]), ranks])
