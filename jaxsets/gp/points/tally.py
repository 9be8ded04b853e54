"""A layout's total under given weights, kept up to date as single points move."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxsets.core.numerics import Values, is_traced, namespace, product, with_entries
from jaxsets.core.sets import PointSet
from jaxsets.gp.points import terms
from jaxsets.gp.points.basis import Basis
from jaxsets.gp.points.terms import Exposure, Links, Shadows, Weights
from jaxsets.ops.batching import map_in_chunks

# On the host, rows go in blocks of about so many shadows, which stay in the cache.
BLOCK = 2**16


class Tally(NamedTuple):
    """All that a move of one point changes. Rows of padding hold anything finite."""

    fields: list[Float[Values, "*batch n"]]
    exposures: Exposure
    density: Float[Values, "*batch density"]


class Surface(NamedTuple):
    """One function of a layout, such as a draw from a model. It takes centred layouts."""

    basis: Basis
    weights: Weights
    rose: Float[Values, "2 lines"]

    def tally(self, layout: PointSet) -> Tally:
        """Of one layout, from scratch."""
        layout = self.basis.local(layout)

        def received(rows: Values) -> Exposure:
            places = namespace(rows).asarray(layout.points)[rows]
            links = links_from(self.basis, self.weights, layout, rows[..., None], places)
            taken = self._exchange(links)[1]
            return jax.tree.map(lambda part: part.sum(rows.ndim), taken)

        fields, densities = self._place(layout.points)
        exposures = over_rows(received, self.basis, layout.capacity, is_traced((self, layout)))
        return Tally(fields, exposures, product(layout.weights, densities))

    def moved(self, tally: Tally, layout: PointSet, row: Values, options: PointSet) -> Tally:
        """A tally for each option for the point in this row. The first is the point as it is."""
        layout, options = self.basis.local(layout), self.basis.local(options)
        n, amounts = layout.capacity, options.weights
        # Each option comes in, and the first goes out. As a matrix product, XLA vectorises that.
        each = np.eye(len(amounts), dtype=layout.dtype)
        swaps = (each - each[0]) * amounts
        fields, densities = self._place(options.points)
        links = functools.partial(links_from, self.basis, self.weights, layout, row, options.points)
        given, taken = self._exchange(links())
        if len(self.weights.kinds):
            given = self._exchange(links(outgoing=True))[0]

        def replaced(total: Values, shares: Values) -> Values:
            return total + product(swaps, shares.reshape(len(shares), -1)).reshape(shares.shape)

        def updated(total: Values, given: Values, taken: Values) -> Values:
            return with_entries(replaced(total, given[:, :n]), (slice(None), row), taken.sum(1))

        xp = namespace(fields)
        is_own = xp.arange(n) == row
        return Tally(
            [
                xp.where(is_own, new[:, None], old)
                for new, old in zip(fields, tally.fields, strict=True)
            ],
            jax.tree.map(updated, tally.exposures, given, taken),
            replaced(tally.density, densities),
        )

    def total(self, tally: Tally, layouts: PointSet) -> Float[Values, "*batch"]:
        """The sum of the points' values, with the terms of the whole layout."""
        own, whole = self.values(tally, layouts)
        return (layouts.weights * own).sum(-1) + whole

    def values(self, tally: Tally, layouts: PointSet) -> tuple[Values, Values]:
        """What each point is worth, and what each layout is as a whole."""
        basis, weights, rose = self
        interaction = terms.interaction(weights, rose, tally.exposures)
        local = terms.local_features(basis, basis.local(layouts).points, tally.exposures)
        values = terms.worth(weights, tally.fields, interaction, local)
        whole, _ = terms.whole_features(basis, tally.density, layouts.weights.sum(-1))
        return values, product(whole, weights.whole)

    def _place(self, points: Values) -> tuple[list[Values], Values]:
        features = terms.field_features(self.basis, points)
        fields = terms.fields_of(self.weights, points, features)
        return fields, terms.density_of(self.basis, features)

    def _exchange(self, links: Links) -> tuple[Exposure, Exposure]:
        return terms.exchange(self.weights, links, Shadows.cast(self.basis, self.weights, links))


def links_from(
    basis: Basis,
    weights: Weights,
    layout: PointSet,
    row: Values,
    places: Values,
    outgoing: bool = False,
) -> Links:
    """From each place to the fixed points, and to the layout's other than that in ``row``.

    Between kinds, links hold one way: for what the places receive, or else for what goes out.
    """
    xp = namespace((basis, layout, row, places))
    others = xp.concatenate([layout.points[:, : basis.axes], basis.fixed])
    standing = xp.concatenate([layout.weights, xp.ones(len(basis.fixed), layout.dtype)])
    offsets = [theirs - places[..., k, None] for k, theirs in enumerate(others.T)]
    links = Links.to(basis, offsets, standing * (xp.arange(len(others)) != row))
    if not len(weights.kinds):
        return links
    own, theirs = (
        terms.kinds_of(weights, places)[..., None, :],
        neighbours_kinds(basis, weights, layout),
    )
    return links.between(weights, own, theirs) if outgoing else links.between(weights, theirs, own)


def neighbours_kinds(basis: Basis, weights: Weights, layout: PointSet) -> Values:
    """Of the layout's points and then the fixed ones, which are of no kind."""
    kinds = terms.kinds_of(weights, layout.points)
    return namespace(kinds).pad(kinds, [(0, len(basis.fixed)), (0, 0)])


def over_rows[R](fn: Callable[[Values], R], basis: Basis, n: int, traced: bool) -> R:
    """A function of row numbers that casts shadows, for all n rows in bounded memory."""
    size = (n + len(basis.fixed)) * basis.lines.shape[1]
    if traced:
        return map_in_chunks(fn, jax.numpy.arange(n), 8 * size)
    blocks = np.array_split(np.arange(n), max(min(n, n * size // BLOCK + 1), 1))
    return jax.tree.map(lambda *parts: np.concatenate(parts), *map(fn, blocks))
