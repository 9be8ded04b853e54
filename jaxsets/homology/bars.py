"""From a filtration's pairs to a diagram of a fixed shape, on the host or under a trace."""

import functools
import itertools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsets.core.arguments import whole
from jaxsets.core.numerics import Values, floating_type, is_traced, jit, known, namespace, nan_where
from jaxsets.core.sets import PointSet
from jaxsets.core.sets.batches import on_device
from jaxsets.core.sets.diagrams import is_finite_death
from jaxsets.core.sets.producers import checked_dimensions
from jaxsets.core.sets.rounding import check_rounding
from jaxsets.core.sets.rows import Rows
from jaxsets.core.threads import threaded_map
from jaxsets.homology.filtration import Filtration, Item
from jaxsets.ops.host_calls import as_words
from jaxsets.ops.solvers import NOWHERE

#: A bound serves as the default capacity up to this, or up to the size of the input.
SMALL_BOUND = 4096
#: Threads pay from so many numbers in each item.
THREADED_NUMBERS = 128
#: In a table's first column, these stand in place of a dimension.
PADDING, REFUSED = -1, -2

#: A row for each bar: its dimension, the cell of its birth, and that of its death.
type Table = Values


class Request(NamedTuple):
    """Which bars are wanted of which filtration."""

    filtration: Filtration
    dimensions: tuple[int, ...]
    #: Whether each bar's dimension is a third column.
    labelled: bool
    essential: str | float | None
    size: int | None
    longest: int | None

    @staticmethod
    def of(
        filtration: Filtration, dimension: Any, essential: Any, size: Any, longest: Any
    ) -> Request:
        """From a user's arguments, or an error that names the wrong one."""
        if is_traced((dimension, essential, size, longest)):
            raise TypeError("dimension, essential, size and longest must be static under jit.")
        essential = float(essential) if is_finite_death(essential) else essential
        dimensions = tuple(sorted(set(checked_dimensions(dimension))))
        for name, count in {"size": size, "longest": longest}.items():
            if count is not None and not whole(name, count):
                raise ValueError(f"{name} must be at least 1.")
        size = longest * len(dimensions) if size is None and longest else size
        return Request(filtration, dimensions, bool(np.ndim(dimension)), essential, size, longest)

    @np.errstate(invalid="ignore")
    def table(self, item: Sequence[Any]) -> np.ndarray:
        """Of one concrete item, or an error that says why it has none."""
        data, *others = item = np.asarray(item[0], float), *map(np.asarray, item[1:])
        self.filtration.check(*item)
        dimensions, births, deaths = self.filtration.pairs(self.dimensions, *item)
        start, end = (np.asarray(self.filtration.values(cells, data)) for cells in (births, deaths))
        # A cell of infinite value never enters.
        is_essential = (deaths[:, 0] == NOWHERE) | (end == np.inf)
        deaths[is_essential], end[is_essential] = NOWHERE, np.inf
        kept = end - start > self.filtration.resolution(data, *others)
        if self.essential == "drop":
            kept &= ~is_essential
        elif self.essential != "keep":
            for row in np.flatnonzero(is_essential & kept).tolist():
                if dimensions[row] in self.dimensions:
                    end[row] = self._death_after(start[row])
        order, marks = (start - end).argsort(), np.where(kept, dimensions, PADDING)
        rows = np.concatenate([order[marks[order] == k][: self.longest] for k in self.dimensions])
        if self.size is not None and len(rows) > self.size:
            raise ValueError(
                f"There are {len(rows):,} bars, but size={self.size}. Raise it, or pass longest=."
            )
        return np.concatenate([dimensions[:, None], births, deaths], 1, dtype=np.int32).take(
            rows, 0
        )

    def diagram(self, table: Table, data: Values) -> PointSet:
        """The values of the table's cells, which is where the gradient comes from."""
        xp, present, width = namespace((table, data)), table[:, 0] != PADDING, table.shape[1] // 2
        # Any cell with a finite gradient will do for padding.
        cells = xp.maximum(table[:, 1:], 0).reshape(-1, width)
        start, end = self.filtration.values(cells, data).reshape(-1, 2).T
        # Float32 may round a short bar the wrong way.
        end, cap = xp.where(end < start, start, end), self.essential
        end = xp.where(table[:, -1] == NOWHERE, cap if isinstance(cap, float) else np.inf, end)
        points = xp.stack([start, end, *[table[:, 0].astype(data.dtype)] * self.labelled], -1)
        return PointSet.unchecked(xp.where(present[:, None], points, 0), present.astype(data.dtype))

    def bound(self, item: Item) -> int | None:
        """A capacity that holds the bars of any item of these shapes, if that is small enough."""
        most = sum(self.filtration.most_bars(k, *item) for k in self.dimensions)
        numbers = sum(math.prod(part.shape) for part in item)
        return max(most, 1) if most <= max(SMALL_BOUND, numbers) else None

    def _death_after(self, birth: float) -> float:
        if not isinstance(self.essential, float):
            raise ValueError('A bar never dies. Choose essential="drop", "keep" or a finite death.')
        if birth > self.essential:
            raise ValueError(f"essential={self.essential:g} is before a bar's birth at {birth:g}.")
        return self.essential


def diagrams_of(request: Request, stacks: list[Item], shape: tuple[int, ...]) -> PointSet:
    """A batch of this shape. Each stack has a leading axis, over items of one shape."""
    for stack in stacks:
        request.filtration.check_size(max(request.dimensions), *_outline(stack))
    diagrams = (_traced if is_traced(stacks) else _concrete)(request, stacks, bool(shape))
    return on_device(jax.tree.map(lambda leaf: leaf.reshape(*shape, *leaf.shape[1:]), diagrams))


def _concrete(request: Request, stacks: list[Item], is_batch: bool) -> PointSet:
    """In NumPy, so nothing compiles and the values have float64's digits until they are stored."""
    items = _items(stacks)
    pairs = zip(_tables(request, items, is_batch), items, strict=True)
    bars = [request.diagram(table, np.asarray(item[0], float)).points for table, item in pairs]
    counts, none = np.array([len(each) for each in bars], int), np.zeros((0, 2 + request.labelled))
    rows = Rows(np.concatenate([none, *bars]), np.ones(counts.sum()), counts, "diagram")
    dtype = floating_type(*(stack[0].dtype for stack in stacks))
    # Input that was float32 already loses nothing more.
    if dtype == np.float32 and any(stack[0].dtype != dtype for stack in stacks):
        check_rounding([rows], bars=True)
    return PointSet.unchecked(*rows.padded(dtype, request.size or int(counts.max(initial=1))))


def _traced(request: Request, stacks: list[Item], is_batch: bool) -> PointSet:
    bounds = [request.bound(_outline(stack)) for stack in stacks]
    size = request.size or (max(filter(None, bounds)) if all(bounds) else None)
    stacks = [(jnp.asarray(data, floating_type(data.dtype)), *rest) for data, *rest in stacks]
    if (values := known(stacks)) is not None:
        # Under grad alone, errors can still be raised and the bars counted.
        found = iter(tables := _tables(request, _items(values), is_batch))
        size = size or 1 << max(1, *map(len, tables)).bit_length()
        filled = [np.stack([_filled(next(found), size) for _ in stack[0]]) for stack in values]
    elif size is None:
        raise ValueError(
            "Under jit or vmap the number of bars is not known, and any bound on it is too large. "
            "Pass size= with room for them all, or longest= for so many of the longest."
        )
    else:
        filled = [_called_back(request._replace(size=size), stack) for stack in stacks]
    parts = [
        _gathered(request, table, stack[0]) for table, stack in zip(filled, stacks, strict=True)
    ]
    return parts[0] if len(parts) == 1 else jax.tree.map(lambda *x: jnp.concatenate(x), *parts)


@functools.partial(jit, static_argnums=0)
def _gathered(request: Request, tables: Table, data: Values) -> PointSet:
    def one(table: Table, data: Values) -> PointSet:
        bars = request.diagram(table, data)
        return bars.with_points(nan_where(bars.points, table[0, 0] == REFUSED))

    return jax.vmap(one)(tables, data)


@functools.partial(jit, static_argnums=0)
def _called_back(request: Request, stack: Item) -> Table:
    """Tables for a stack. Under ``vmap`` all its stacks reach the host at once, for the threads."""
    data, *others = jax.lax.stop_gradient(stack)
    outline, dtype = _outline(stack), np.dtype(data.dtype)
    size, columns = request.size or 1, 1 + 2 * request.filtration.width(outline[0])

    def table(item: Item) -> np.ndarray:
        try:
            return _filled(request.table(item), size)
        except ValueError:
            return np.full((size, columns), REFUSED, np.int32)

    def solve(words: Values, *others: Values) -> np.ndarray:
        parts = np.ascontiguousarray(words).view(dtype)[..., 0], *map(np.asarray, others)
        batches = [p.shape[: p.ndim - own.ndim] for p, own in zip(parts, outline, strict=True)]
        batch = np.broadcast_shapes(*batches)
        parts = [
            np.broadcast_to(p, (*batch, *own.shape)) for p, own in zip(parts, outline, strict=True)
        ]
        items = [tuple(part[at] for part in parts) for at in np.ndindex(batch)]
        return np.array(_on_threads(table, items), np.int32).reshape(*batch, size, columns)

    result = jax.ShapeDtypeStruct((len(data), size, columns), jnp.int32)
    return jax.pure_callback(solve, result, as_words(data), *others, vmap_method="expand_dims")


def _outline(stack: Item) -> Item:
    """An item of the stack's shapes, which holds nothing."""
    return tuple(np.broadcast_to(0, part.shape[1:]) for part in stack)


def _items(stacks: list[Item]) -> list[Item]:
    return [item for stack in stacks for item in zip(*map(np.asarray, stack), strict=True)]


def _tables(request: Request, items: list[Item], is_batch: bool) -> list[np.ndarray]:
    def table(numbered: tuple[int, Item]) -> np.ndarray:
        try:
            return request.table(numbered[1])
        except ValueError as error:
            raise ValueError(f"In item {numbered[0]} of the batch: {error}") from None

    if not is_batch:
        return list(map(request.table, items))
    return _on_threads(table, list(enumerate(items)))


def _on_threads(fn: Callable[[Any], np.ndarray], tasks: list[Any]) -> list[np.ndarray]:
    numbers = sum(np.size(leaf) for leaf in jax.tree.leaves(tasks[:1]))
    threads = min(os.process_cpu_count() or 1, len(tasks)) if numbers >= THREADED_NUMBERS else 1
    if threads < 2:
        return list(map(fn, tasks))
    # In chunks, for a small item takes less time than to hand it to a thread.
    chunks = itertools.batched(tasks, 1 + len(tasks) // (8 * threads), strict=False)
    return list(itertools.chain(*threaded_map(lambda chunk: list(map(fn, chunk)), chunks, threads)))


def _filled(table: np.ndarray, size: int) -> np.ndarray:
    filled = np.full((size, table.shape[1]), PADDING, np.int32)
    filled[: len(table)] = table
    return filled
