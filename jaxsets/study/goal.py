"""What one ask maximises: drawn functions of a layout, joined into one score."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float

from jaxsets.core.numerics import Values, floating_type, namespace, product
from jaxsets.core.sets import PointSet

# The share of the objectives' mean that joins their minimum, so that each always counts.
AUGMENTATION = 0.05
# What it costs to break a limit by one of its units, in units of the objectives.
PENALTY = 30


class Function(Protocol):
    """A pytree that gives a number for each centred layout, and follows the moves of points."""

    def tally(self, layout: PointSet) -> Any: ...

    def moved(self, tally: Any, layout: PointSet, row: Values, options: PointSet) -> Any: ...

    def total(self, tally: Any, layouts: PointSet) -> Values: ...


def no_tally(*_: object, **__: object) -> None:
    """Both ``tally`` and ``moved`` of a `Function` that computes each total from scratch."""


class Draw(NamedTuple):
    """A quantity in the user's units: ``offset + shift * n`` and each function times its factor."""

    functions: list[Function]
    factors: list[float]
    offset: float
    shift: float
    #: How much it typically varies.
    unit: float

    def above(self, level: float, unit: float) -> Draw:
        """By how many of these units the quantity exceeds a level."""
        factors = [factor / unit for factor in self.factors]
        return Draw(self.functions, factors, (self.offset - level) / unit, self.shift / unit, 1.0)

    def at(self, layout: PointSet) -> float:
        """On the host."""
        totals = [function.total(function.tally(layout), layout) for function in self.functions]
        return self.offset + self.shift * layout.capacity + float(np.dot(self.factors, totals))

    def plus(self, other: Draw, sign: float) -> Draw:
        """With another quantity added or subtracted."""
        return Draw(
            self.functions + other.functions,
            self.factors + [sign * factor for factor in other.factors],
            self.offset + sign * other.offset,
            self.shift + sign * other.shift,
            max(self.unit, other.unit),
        )


class Goal(NamedTuple):
    """The least of some gains, less a penalty for each limit that is above 0."""

    functions: list[Function]
    #: Both take the functions' values, then the count's excess over ``usual``, and then 1.
    gains: Float[Values, "functions+2 gains"]
    limits: Float[Values, "functions+2 limits"]
    usual: Float[Values, ""]

    @staticmethod
    def of(gains: list[Draw], limits: list[Draw], usual: int) -> Goal:
        draws = gains + limits
        functions = [function for draw in draws for function in draw.functions]
        mix, first = np.zeros((len(functions) + 2, len(draws))), 0
        for column, draw in zip(mix.T, draws, strict=True):
            column[first : (first := first + len(draw.factors))] = draw.factors
            column[-2:] = draw.shift, draw.offset + draw.shift * usual
        mix = mix.clip(-1e20, 1e20).astype(dtype := floating_type())
        return Goal(functions, mix[:, : len(gains)], mix[:, len(gains) :], np.asarray(usual, dtype))

    @staticmethod
    def flat(limits: list[Draw]) -> Goal:
        """All layouts within the limits are equally good."""
        return Goal.of([Draw([], [], 0, 0, 1)], limits, 0)

    def unlimited(self) -> Goal:
        """Of the same shape, so that it compiles nothing."""
        return self._replace(limits=0 * self.limits)

    def tally(self, layout: PointSet) -> list[Any]:
        return [function.tally(layout) for function in self.functions]

    def moved(self, tally: Any, layout: PointSet, row: Values, options: PointSet) -> list[Any]:
        pairs = zip(self.functions, tally, strict=True)
        return [function.moved(own, layout, row, options) for function, own in pairs]

    def score(self, tallies: Any, layouts: PointSet) -> Values:
        pairs = zip(self.functions, tallies, strict=True)
        totals = [function.total(own, layouts) for function, own in pairs]
        xp, excess = namespace(totals), layouts.weights.sum(-1) - self.usual
        terms = xp.stack([*totals, excess, xp.ones_like(excess)], -1)
        gains, broken = product(terms, self.gains), xp.maximum(product(terms, self.limits), 0)
        return gains.min(-1) + AUGMENTATION * gains.mean(-1) - PENALTY * broken.sum(-1)


def score_of(layout: PointSet, goal: Goal) -> Values:
    """One layout's score, from scratch."""
    return goal.score(goal.tally(layout), layout)
