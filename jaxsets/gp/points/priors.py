"""What the model of points expects before it sees data, in units of the values' spread.

Each term starts able to explain about all of that spread, and the evidence then turns it up or
down. Nothing here belongs to one kind of simulator.
"""

from typing import NamedTuple

import numpy as np

from jaxsets.gp.points.basis import (
    ANCHORS,
    LAYOUT_SCALES,
    LOCAL_WAVES,
    Basis,
    angular_orders,
    rose_orders,
)
from jaxsets.gp.points.evidence import Prior
from jaxsets.gp.points.terms import FEW_AXES, RADIAL_TERMS, SHAPE_TERMS, SHAPES, Weights

#: The deviation of the prior on the log of a term's variance.
DOUBT = 3.0


class Term(NamedTuple):
    """Some weights' prior deviations, and what hyperparameters add to their log variances."""

    deviations: np.ndarray
    effects: dict[str, np.ndarray | float]


def prior_for(basis: Basis, n: int, kinds: int) -> tuple[Prior, Weights]:
    """The prior of the weights and then of the sources of noise, and weights that are all 0."""
    d, smooth = basis.axes, basis.smoothing / np.linalg.norm(basis.smoothing)
    layouts = [Term(np.full(1, 0.1 * n**0.5), {f"layouts {s}": DOUBT}) for s in LAYOUT_SCALES]
    whole = [
        Term(np.full(1, 10.0 * n), {}),
        Term(np.ones(2), {"count": DOUBT}),
        *(Term(term.deviations.repeat(ANCHORS), term.effects) for term in layouts),
    ]
    trend = Term(np.full(d + (d if d > FEW_AXES else d * d), 0.3), {"trend": DOUBT})
    own = np.r_[3, 0.3 * smooth, trend.deviations]
    is_field = np.arange(len(own)) > 0
    shape = 0.7 / (1 + np.arange(SHAPE_TERMS))
    terms = {
        "base": [Term(np.full(1, 10.0), {})],
        "field": [_waves(basis), trend],
        "pairs": [_pairs(d)],
        "rose": [_rose(d)],
        "local": [Term(np.full(LOCAL_WAVES, 0.2 / LOCAL_WAVES**0.5), {"local": DOUBT})],
        "whole": whole,
        "kinds": [Term(np.tile(own, (kinds, 1)), {"fields of kinds": DOUBT * is_field})],
        "depth": [Term(1.5 * shape[1:], {})],
        "width": [Term(shape, {})],
        "profile": [Term(np.full(2, 0.5), {})],
        "pooling": [Term(np.ones(2), {})],
        "gain": [Term(0.1 * smooth, {"gain": 2.0})],
        "response": [Term(np.full(kinds, 0.5), {})],
        "casting": [Term(np.full((kinds, kinds), 0.3), {})],
        "breadths": [Term(np.full(kinds, 0.3), {})],
    }
    noises = [
        Term(np.full(1, 0.03), {"noise of points": 4.0}),
        # The errors of a run's points may cancel in its total, or add up.
        Term(np.full(1, 0.03), {"noise of points": 4.0, "noise of runs": DOUBT}),
        Term(np.full(1, 0.01), {"noise of odd runs": DOUBT}),
        *layouts,
    ]
    scaled = [term for name in Weights._fields if name not in SHAPES for term in terms[name]]
    scaled = [term._replace(effects=term.effects | {"all": 2.0}) for term in scaled + noises]
    shapes = [term for name in SHAPES for term in terms[name]]
    listed = scaled[: -len(noises)] + shapes + scaled[-len(noises) :]
    names = dict.fromkeys(name for term in listed for name in term.effects)
    effects = [
        np.concatenate(
            [np.broadcast_to(t.effects.get(name, 0), t.deviations.shape) for t in listed], None
        )
        for name in names
    ]
    centre = 2 * np.log(np.concatenate([term.deviations for term in listed], None))
    zeros = {k: 0 * np.concatenate([t.deviations for t in parts]) for k, parts in terms.items()}
    return Prior(centre, np.transpose(effects)), Weights(**zeros)


def _waves(basis: Basis) -> Term:
    speeds = np.linalg.norm(basis.waves[:-1], axis=0)
    rough, fine = np.log1p((speeds / speeds[0]) ** 2 / 2), (speeds / speeds[-1]) ** 2
    deviations = np.exp(-0.75 * rough - fine)
    effects = {"field": DOUBT, "roughness": rough - rough[0], "detail": 5 * fine}
    return Term(0.7 * deviations / np.linalg.norm(deviations), effects)


def _pairs(dimension: int) -> Term:
    radial, order = np.meshgrid(np.arange(RADIAL_TERMS), angular_orders(dimension))
    effects = {
        "pairs": DOUBT,
        "radial detail": 0.5 * radial,
        "bearings of pairs": DOUBT * (order > 0),
        "odd pairs": 2.0 * (order % 2),
    }
    return Term(0.5 * np.exp(-0.4 * radial) / (1 + 2 * order), effects)


def _rose(dimension: int) -> Term:
    order = rose_orders(dimension)
    effects: dict[str, np.ndarray | float] = {
        "shadows": DOUBT,
        "bearings of shadows": 1.5 * (order > 0),
        "detail of the rose": np.log(np.maximum(order, 1)),
    }
    # A simulator with a few wind directions has a rose with a few strong harmonics.
    effects |= {f"harmonic {m}": 3.0 * (order == m) for m in range(1, order.max() + 1)}
    return Term(np.where(order > 0, 10 / np.maximum(order, 1) ** 0.1, 30), effects)
