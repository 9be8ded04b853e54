"""What each family of functions accepts: an error on known input, NaN under a trace."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from jaxsets.core.numerics import Values, known, namespace, nan_where
from jaxsets.core.sets.channels import GRADES, LABEL_TOLERANCE, has_label, in_channel
from jaxsets.core.sets.point_set import PointSet
from jaxsets.core.sets.rows import Fault, Rows, check_bar_shape, invalid_values, name_set

#: A hashable test of whole sets: which of a batch fail it, and what to say of one that does.
type Condition = Callable[[PointSet], Fault]


def occupied(sets: PointSet) -> Fault:
    """The `Condition` that a set has a point."""
    return ~sets.weights.any(-1), "is empty, but a cloud needs at least one point."


class Domain(NamedTuple):
    """Conditions on a set, beyond valid weights and no NaN."""

    bars: bool = False  #: (birth, death) rows
    essential: bool = False  #: coordinates may be infinite
    whole: bool = False  #: weights are 0 or 1
    conditions: tuple[Condition, ...] = ()
    #: The last coordinate is a label, and the points with each of these lie in its domain.
    channels: tuple[tuple[int, Domain], ...] = ()
    graded: bool = False  #: bars may have their dimension as a third column

    @property
    def noun(self) -> str:
        return "diagram" if self.bars else "set"

    @staticmethod
    def shared(domains: list[Domain]) -> Domain:
        """The sets that lie in all of these."""
        bars, essential, whole, *listed, graded = zip(*domains, strict=True)
        conditions, channels = (tuple(dict.fromkeys(sum(parts, ()))) for parts in listed)
        is_graded = any(bars) and all(g for g, b in zip(graded, bars, strict=True) if b)
        return Domain(any(bars), all(essential), any(whole), conditions, channels, is_graded)

    def check(self, sets: PointSet, argument: str = "") -> None:
        """Raise an error that names the culprit, unless a trace hides the values."""
        noun = f"{argument}: {self.noun}" if argument else self.noun
        self.check_shape(sets.points.shape, noun)
        if (values := known(sets)) is not None:
            self.check_rows(Rows.of_array(values.points, values.weights, noun))
        self.check_conditions(sets, noun)

    def check_shape(self, shape: tuple[int, ...], noun: str) -> None:
        """The part of `check` that a trace does not hide."""
        if self.bars and not (self.graded and len(shape) > 1 and shape[-1] == 3):
            check_bar_shape(shape, noun)
        for _, inner in self.channels:
            if shape[-1] < 2 or (inner.bars and shape[-1] != 3):
                advice = " diagrams(..., dimension=[0, 1]) gives (birth, death, dimension)."
                raise ValueError(
                    f"{noun} has shape {shape}, but a Channel needs each point's channel "
                    f"as a further, last column.{advice * inner.bars}"
                )

    def check_rows(self, rows: Rows) -> None:
        """The part of `check` for each point, which comes before the cast."""
        if self.bars:
            _refuse_superlevel(rows)
        for bad, fault in self._row_faults(rows.points, rows.weights):
            rows.refuse(bad, fault)
        for label, inner in self.channels:
            weights = rows.weights * has_label(rows.points, label)
            noun = inner._noun_in(rows.noun, label)
            inner.check_rows(Rows(rows.points[:, :-1], weights, rows.counts, noun))

    def check_conditions(self, sets: PointSet, noun: str) -> None:
        """The part of `check` for whole sets, in NumPy."""
        if (values := known(sets)) is None:
            return
        for bad, fault in (condition(values) for condition in self.conditions):
            if np.count_nonzero(bad):
                raise ValueError(f"{name_set(noun, np.argwhere(bad)[0].tolist())} {fault}")
        for label, inner in self.channels:
            inner.check_conditions(in_channel(values, label), inner._noun_in(noun, label))

    def violated(self, x: PointSet) -> Bool[Array, ""]:
        """Whether `check` would refuse this one set."""
        rows = [bad.any(1) for bad, _ in self._row_faults(x.points, x.weights)]
        bad = (jnp.array(rows).any(0) & x.mask).any()
        channels = [inner.violated(in_channel(x, label)) for label, inner in self.channels]
        failed = [condition(x)[0] for condition in self.conditions]
        return jnp.array([bad, *failed, *channels]).any()

    def admit(self, x: PointSet) -> PointSet:
        """The set with clear padding, and NaN throughout if it is outside the domain."""
        bad, x = self.violated(x), x.cleared()
        return PointSet.unchecked(nan_where(x.points, bad), nan_where(x.weights, bad))

    def substitute(self, x: PointSet, bad: Array | None = None) -> tuple[PointSet, Bool[Array, ""]]:
        """The set with clear padding, and whether it is outside the domain, unless ``bad`` tells.

        A harmless set then stands in, for NaN would spread to the others in its batch.
        """
        bad, x = self.violated(x) if bad is None else bad, x.cleared()
        return PointSet.unchecked(jnp.where(bad, 0, x.points), jnp.where(bad, 1, x.weights)), bad

    def _row_faults(self, points: Values, weights: Values) -> Iterator[Fault]:
        """Each rule once, for NumPy and for a trace."""
        xp = namespace(points)
        yield from invalid_values(points, weights)
        if self.bars:
            yield (
                points[:, 1:2] < points[:, :1],
                "has death {point[1]!s} before birth {point[0]!s}. Columns must be (birth, death).",
            )
        if not self.essential:
            yield xp.isinf(points), NOT_FINITE_BAR if self.bars else "is not finite: {point}."
        elif self.bars:
            yield (
                points[:, :2] == np.array([[np.inf, -np.inf]], points.dtype),
                "is no bar: {point}.",
            )
        if self.bars and points.shape[1] == 3:
            labels = points[:, 2:]
            yield (
                ~(xp.abs(labels - labels.round().clip(0, GRADES - 1)) <= LABEL_TOLERANCE),
                NO_GRADE,
            )
        if self.whole:
            yield (weights != 1)[:, None], NOT_WHOLE
        if self.channels:
            labels = points[:, -1:].clip(-(2**30), 2**30)
            stray = (xp.abs(labels - labels.round()) > LABEL_TOLERANCE) | (labels != points[:, -1:])
            yield stray, "ends in {last}, but that is its channel, which must be a whole number."

    def _noun_in(self, outer: str, label: int) -> str:
        """From "xs: set" to "xs: channel 1: diagram"."""
        return f"{outer.rpartition(' ')[0]} channel {label}: {self.noun}".lstrip()


NOT_FINITE_BAR = (
    "is an essential bar, {point}. Only the Wasserstein and bottleneck distances take those: "
    'use diagrams(..., essential="drop") or a finite death.'
)
NO_GRADE = (
    f"ends in {{last}}, but a third column is the bar's dimension, from 0 to {GRADES - 1}. If the "
    "diagram has a column for each bar, transpose it."
)
NOT_WHOLE = (
    "has weight {weight!s}, but this function takes whole points: weights must be 0 or 1. "
    "Repeat a point to count it twice."
)

ANYTHING = Domain(essential=True)
POINTS = Domain()
WHOLE_POINTS = Domain(whole=True)
CLOUD = Domain(conditions=(occupied,))
ANY_DIAGRAM = Domain(bars=True, essential=True)
DIAGRAM = Domain(bars=True)
WHOLE_DIAGRAM = Domain(bars=True, whole=True)
GRADED_DIAGRAM = Domain(bars=True, graded=True)
WHOLE_GRADED_DIAGRAM = Domain(bars=True, whole=True, graded=True)
ESSENTIAL_DIAGRAM = Domain(bars=True, whole=True, essential=True, graded=True)


def _refuse_superlevel(rows: Rows) -> None:
    if np.count_nonzero(falling := rows.points[:, 1] < rows.points[:, 0]):
        rising = (rows.points[:, 1] > rows.points[:, 0]) & (rows.weights != 0)
        rows.refuse(
            (falling & ~np.isin(rows.owners, rows.owners[rising]))[:, None],
            "has death {point[1]!s} before birth {point[0]!s}, as have all of this diagram's bars. "
            "Columns must be (birth, death). If it is of superlevel sets, negate it.",
        )


def check_same_space(x: PointSet, y: PointSet) -> None:
    """Refuse sets of different dimension."""
    if x.dimension != y.dimension:
        raise ValueError(
            f"The sets have different dimensions: their shapes are {x.points.shape} "
            f"and {y.points.shape}."
        )
