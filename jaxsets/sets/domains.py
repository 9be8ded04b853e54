"""What each family of functions accepts: an error on known input, NaN under a trace."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from jaxsets.numerics import known, poison
from jaxsets.sets import checks
from jaxsets.sets.channels import check_label_column, check_labels, in_channel, mislabelled
from jaxsets.sets.point_set import PointSet


class Domain(NamedTuple):
    """Conditions on a set, beyond valid weights and no NaN."""

    bars: bool = False  #: (birth, death) rows
    essential: bool = False  #: deaths, or without ``bars`` any coordinate, may be infinite
    whole: bool = False  #: weights are 0 or 1
    occupied: bool = False  #: at least one point
    #: The last coordinate is a label, and the points with each of these lie in its domain.
    channels: tuple[tuple[int, Any], ...] = ()

    @property
    def noun(self) -> str:
        return "diagram" if self.bars else "set"

    @staticmethod
    def shared(domains: list[Domain]) -> Domain:
        """The sets that lie in all of these."""
        bars, essential, whole, occupied, channels = zip(*domains, strict=True)
        return Domain(any(bars), all(essential), any(whole), any(occupied), sum(channels, ()))

    def check(self, sets: PointSet, argument: str = "") -> None:
        """Raise an error that names the culprit, unless a trace hides the values."""
        noun = f"{argument}: {self.noun}" if argument else self.noun
        if self.bars:
            checks.check_bar_shape(sets.points.shape, noun)
        for _, inner in self.channels:
            check_label_column(sets, noun, bars=inner.bars)
        if (values := known(sets)) is None:
            return
        points, weights = np.asarray(values.points), np.asarray(values.weights)
        checks.check_values(points, weights, noun)
        if self.channels:
            check_labels(values, noun)
        for label, inner in self.channels:
            inner.check(in_channel(values, label), f"{argument} channel {label}".strip())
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
        for label, inner in self.channels:
            bad |= mislabelled(x).any() | inner.violated(in_channel(x, label))
        return bad | ~x.mask.any() if self.occupied else bad

    def admit(self, x: PointSet) -> PointSet:
        """The set with clear padding, and NaN throughout if it is outside the domain."""
        bad, x = self.violated(x), x.cleared()
        return PointSet.unchecked(poison(x.points, bad), poison(x.weights, bad))

    def substitute(self, x: PointSet, bad: Any = None) -> tuple[PointSet, Bool[Array, ""]]:
        """The set with clear padding, and whether it is outside the domain, unless ``bad`` tells.

        A harmless set then stands in, for NaN would spread to the others in its batch.
        """
        bad, x = self.violated(x) if bad is None else bad, x.cleared()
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
