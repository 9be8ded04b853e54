"""What each family of functions accepts: an error on known input, NaN under a trace."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from jaxsets.numerics import known, poison
from jaxsets.sets import checks
from jaxsets.sets.point_set import PointSet


class Domain(NamedTuple):
    """Conditions on a set, beyond valid weights and no NaN."""

    bars: bool = False  #: (birth, death) rows
    essential: bool = False  #: deaths, or without ``bars`` any coordinate, may be infinite
    whole: bool = False  #: weights are 0 or 1
    occupied: bool = False  #: at least one point

    @property
    def noun(self) -> str:
        return "diagram" if self.bars else "set"

    @staticmethod
    def shared(domains: list["Domain"]) -> "Domain":
        """The sets that lie in all of these."""
        bars, essential, whole, occupied = zip(*domains, strict=True)
        return Domain(any(bars), all(essential), any(whole), any(occupied))

    def check(self, sets: PointSet, argument: str = "") -> None:
        """Raise an error that names the culprit, unless a trace hides the values."""
        noun = f"{argument}: {self.noun}" if argument else self.noun
        if self.bars:
            checks.check_bar_shape(sets.points.shape, noun)
        if (values := known((sets.points, sets.weights))) is None:
            return
        points, weights = values
        checks.check_values(points, weights, noun)
        if self.bars:
            checks.check_bars(points, weights, noun)
        if self.bars and not self.essential:
            checks.refuse_rows(
                (points[..., 1] == np.inf) & (weights != 0),
                noun,
                lambda _: (
                    "is an essential bar, with infinite death. Only the Wasserstein and bottleneck "
                    'distances take those: use diagrams(..., essential="drop") or a finite death.'
                ),
            )
        if not self.bars and not self.essential:
            checks.check_finite(points, weights, noun)
        if self.whole:
            checks.refuse_rows(
                (weights != 0) & (weights != 1),
                noun,
                lambda at: (
                    f"has weight {weights[at]!s}, but this function takes whole points: "
                    "weights must be 0 or 1. Repeat a point to count it twice."
                ),
            )
        if self.occupied and (empty := ~weights.any(-1)).any():
            name = checks.name_set(noun, tuple(np.argwhere(empty)[0]))
            raise ValueError(f"{name} is empty, but a cloud needs at least one point.")

    def violated(self, x: PointSet) -> Bool[Array, ""]:
        """Whether `check` would refuse this one set."""
        valid = (~jnp.isnan(x.points) if self.essential else jnp.isfinite(x.points)).all(-1)
        if self.bars:
            births, deaths = x.points[:, 0], x.points[:, 1]
            valid = (jnp.isfinite(births) if self.essential else valid) & (deaths >= births)
        valid &= (x.weights == 1) if self.whole else (x.weights > 0) & jnp.isfinite(x.weights)
        bad = (x.mask & ~valid).any()
        return bad | ~x.mask.any() if self.occupied else bad

    def admit(self, x: PointSet) -> PointSet:
        """The set with clear padding, and NaN throughout if it is outside the domain."""
        bad, x = self.violated(x), x.cleared()
        return PointSet.unchecked(poison(x.points, bad), poison(x.weights, bad))

    def substitute(self, x: PointSet) -> tuple[PointSet, Bool[Array, ""]]:
        """The set with clear padding, and whether it is outside the domain.

        A harmless set then stands in, for NaN would spread to the others in its batch.
        """
        bad, x = self.violated(x), x.cleared()
        return PointSet.unchecked(jnp.where(bad, 0, x.points), jnp.where(bad, 1, x.weights)), bad


ANYTHING = Domain(essential=True)
POINTS = Domain()
WHOLE_POINTS = Domain(whole=True)
CLOUD = Domain(occupied=True)
DIAGRAM = Domain(bars=True)
WHOLE_DIAGRAM = Domain(bars=True, whole=True)
ESSENTIAL_DIAGRAM = Domain(bars=True, whole=True, essential=True)


def check_same_space(x: PointSet, y: PointSet) -> None:
    """Refuse sets of different dimension."""
    if x.dimension != y.dimension:
        raise ValueError(
            f"The sets have different dimensions: their shapes are {x.points.shape} "
            f"and {y.points.shape}."
        )
